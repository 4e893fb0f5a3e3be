package spec

import (
	"math"
	"strconv"
	"strings"

	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/format/csvfile"
	"github.com/heddle/heddle/internal/mr/streaming/keyfield"
)

// Records is how a file is cut into keys and values.
type Records int

// The kinds of input record.
const (
	Lines          Records = iota // offset and line
	KeyValueLines                 // a line, cut at its first separator
	Sequence                      // a SequenceFile; BytesWritable passes as raw bytes
	SequenceAsText                // a SequenceFile; BytesWritable is spelled in hex
	RawBytes                      // no records: a whole file as it is stored
	ParquetRows
	AvroRows
	CSVRows
)

// Splitting is how files are divided among maps.
type Splitting int

// The ways to split.
const (
	BySize Splitting = iota
	ByLines
	Combined
)

// Input is how a job's files are found, split and read.
type Input struct {
	// Class is the input format's name, without its package.
	Class               string
	Recursive, SkipDirs bool

	Splitting          Splitting
	Maps, LinesPerMap  int
	MinSplit, MaxSplit int64

	Records      Records
	Text         format.TextOptions
	KeySeparator []byte
	CSV          csvfile.Options
	// CSVNull is the cell that stands for a null.
	CSVNull string
}

func readInput(r *reader) Input {
	const prefix = "mapreduce.input.fileinputformat."
	in := Input{
		Class: r.class(inputFormatClass, "input format", "TextInputFormat", "KeyValueTextInputFormat", "NLineInputFormat",
			"SequenceFileInputFormat", "SequenceFileAsTextInputFormat", "CombineTextInputFormat", "CombineSequenceFileInputFormat",
			"parquet", "avro", "csv", "raw"),
		Recursive: r.boolean(prefix+"input.dir.recursive", false),
		SkipDirs:  r.boolean(prefix+"input.dir.nonrecursive.ignore.subdirs", false),
	}
	in.readRecords(r)
	switch {
	case in.Class == "NLineInputFormat":
		in.Splitting, in.LinesPerMap = ByLines, r.integer("mapreduce.input.lineinputformat.linespermap", 1, 1)
	case strings.HasPrefix(in.Class, "Combine"):
		in.Splitting, in.MaxSplit = Combined, r.long(prefix+"split.maxsize", 0, 0, math.MaxInt64)
	default:
		in.Maps = r.integer("mapreduce.job.maps", 2, 0)
		in.MinSplit = max(in.MinSplit, r.leniently().long(prefix+"split.minsize", 0, 0, math.MaxInt64))
	}
	return in
}

func (in *Input) readRecords(r *reader) {
	const syncInterval = 100 << 10 // Hadoop cuts a SequenceFile no finer
	in.Records = map[string]Records{
		"KeyValueTextInputFormat": KeyValueLines, "SequenceFileAsTextInputFormat": SequenceAsText,
		"SequenceFileInputFormat": Sequence, "CombineSequenceFileInputFormat": Sequence,
		"raw": RawBytes, "parquet": ParquetRows, "avro": AvroRows, "csv": CSVRows,
	}[in.Class]
	switch in.Records {
	case Sequence, SequenceAsText:
		in.MinSplit = syncInterval
	case CSVRows:
		in.readCSV(r)
	case Lines, KeyValueLines:
		in.readLines(r)
	}
}

func (in *Input) readLines(r *reader) {
	switch in.Class {
	case "KeyValueTextInputFormat":
		const name = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
		in.KeySeparator = r.separator(name)
		if len(in.KeySeparator) > 1 {
			r.warnf("only the first character of %s is used, as one byte", name)
			in.KeySeparator = []byte{byte([]rune(string(in.KeySeparator))[0])}
		}
	case "TextInputFormat", "CombineTextInputFormat":
		in.Text.Delimiter = []byte(r.text("textinputformat.record.delimiter", ""))
	}
	// Hadoop's default, the largest int, says that the user has set no limit.
	if limit := r.integer("mapreduce.input.linerecordreader.line.maxlength", math.MaxInt32, 1); limit < math.MaxInt32 {
		in.Text.MaxLength, in.Text.SkipLong = limit, true
	}
}

// Partitioner is how keys are divided among reducers.
type Partitioner int

// The partitioners.
const (
	ByHash Partitioner = iota
	ByOffset
	ByFields
	ByRange
)

// Shuffle is how map output is divided and ordered.
type Shuffle struct {
	Partitioner Partitioner
	// Fields is set for ByFields.
	Fields *keyfield.Fields
	// RangeFile holds the split points for ByRange, and RangeOrder their order.
	RangeFile  string
	RangeOrder *keyfield.Fields
	// Order is nil for bytewise order.
	Order *keyfield.Fields
}

// DefaultRangeFile is where a task looks for split points among its shipped files.
const DefaultRangeFile = "_partition.lst"

func readShuffle(r *reader, offsetKeys bool, reducers int) (s Shuffle) {
	comparators := []string{"Text$Comparator", "KeyFieldBasedComparator"}
	if r.class("mapreduce.job.output.key.comparator.class", "comparator", comparators...) == comparators[1] {
		s.Order = readFields(r, "mapreduce.partition.keycomparator.options")
	} else if offsetKeys {
		s.Order, _ = keyfield.Parse("-n", "\t") // these options are valid
	}
	// Each record keeps its own key, so no command could tell how keys are grouped.
	r.class("mapreduce.job.output.group.comparator.class", "grouping comparator", comparators...)

	class := r.class(partitionerClass, "partitioner", "HashPartitioner", "KeyFieldBasedPartitioner", "TotalOrderPartitioner")
	if reducers == 1 {
		// Hadoop then makes no partitioner, so nothing is wrong with its settings.
		r.asked[partitionerOptions], r.asked[partitionFields], r.asked[PartitionFile] = true, true, true
		return s
	}
	switch class {
	case "KeyFieldBasedPartitioner":
		s.Partitioner = ByFields
		if !r.has(partitionFields) {
			s.Fields = readFields(r, partitionerOptions)
		} else if n := r.integer(partitionFields, 0, math.MinInt32); n > 0 {
			s.Fields = parseFields(r, partitionFields, "-k1,"+strconv.Itoa(n))
		} else {
			s.Fields = parseFields(r, partitionFields, "")
		}
	case "TotalOrderPartitioner":
		s.Partitioner, s.RangeFile = ByRange, r.word(PartitionFile, DefaultRangeFile)
		if !r.boolean("mapreduce.totalorderpartitioner.naturalorder", true) {
			s.RangeOrder = s.Order
		}
	default:
		if offsetKeys {
			s.Partitioner = ByOffset
		}
	}
	return s
}

func readFields(r *reader, name string) *keyfield.Fields {
	return parseFields(r, name, r.text(name, ""))
}

func parseFields(r *reader, name, options string) *keyfield.Fields {
	fields, err := keyfield.Parse(options, string(r.separator("mapreduce.map.output.key.field.separator")))
	if err != nil {
		r.refusef("%s: %v", name, err)
	} else if len(fields.Ignored) > 0 {
		r.warnf("%s: %q is ignored, as in Hadoop; the options are -n, -r and keys such as -k1,1", name, strings.Join(fields.Ignored, " "))
	}
	return fields
}
