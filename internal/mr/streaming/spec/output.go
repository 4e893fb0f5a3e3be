package spec

import (
	"maps"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/format/seqfile"
	"github.com/heddle/heddle/internal/mr/format/table"
)

// Container is the kind of a part file.
type Container int

// The kinds of part file.
const (
	TextFile Container = iota
	SequenceFile
	NoFile
	ParquetFile
)

// Output is how part files are written.
type Output struct {
	Container Container
	// Lazy leaves out the part files that would be empty.
	Lazy bool
	// KeyFolders puts each record in the folder that its key names. ValueOnly
	// then leaves the key out of the line.
	KeyFolders, ValueOnly bool
	// InputNames, if not zero, is how many names from the end of a map's input
	// path make the name of its part.
	InputNames int
	// Codec is nil for no compression.
	Codec *codec.Codec
	// Compression is for a SequenceFile, and the rest for text.
	Compression       seqfile.Compression
	Separator         []byte
	TrailingSeparator bool
	// Schema is for Parquet.
	Schema *table.Type
}

// outputFormats has Hadoop's own, and the two with folders by key that the
// libraries nicknack and oddjob add to them.
func outputFormats() map[string]Output {
	return map[string]Output{
		"TextOutputFormat":                 {Container: TextFile},
		"SequenceFileOutputFormat":         {Container: SequenceFile},
		"NullOutputFormat":                 {Container: NoFile},
		"parquet":                          {Container: ParquetFile},
		"MultipleTextOutputFormat":         {Container: TextFile, Lazy: true},
		"MultipleSequenceFileOutputFormat": {Container: SequenceFile, Lazy: true},
		"MultipleTextOutputFormatByKey":    {Container: TextFile, Lazy: true, KeyFolders: true},
		"MultipleValueOutputFormat":        {Container: TextFile, Lazy: true, KeyFolders: true, ValueOnly: true},
	}
}

func readOutputFormat(r *reader) Output {
	class, formats := r.word(outputFormatClass, "TextOutputFormat"), outputFormats()
	short := strings.TrimPrefix(strings.TrimPrefix(hadoopClass(class), "nicknack."), "oddjob.")
	out, known := formats[short]
	if !known {
		r.refusef("the output format %q is a Java class that Heddle has no equal for; it has %s. "+
			"For folders by key, use MultipleValueOutputFormat, or MultipleTextOutputFormatByKey to keep the key in each line",
			class, strings.Join(slices.Sorted(maps.Keys(formats)), ", "))
	}
	if strings.HasPrefix(short, "Multiple") && !out.KeyFolders {
		out.InputNames = r.leniently().integer(trailingLegs, 0, 0)
	}
	return out
}

func readOutput(r *reader) Output {
	const compress = "mapreduce.output.fileoutputformat.compress"
	out := readOutputFormat(r)
	out.Lazy = r.boolean(lazyOutput, false) || out.Lazy
	out.Separator = r.separator("mapreduce.output.textoutputformat.separator")
	out.TrailingSeparator = r.boolean(TrailingSeparator, true)
	if out.Container == ParquetFile {
		out.Schema = readSchema(r)
		return out
	}
	if !r.boolean(compress, false) {
		return out
	}
	var err error
	if out.Codec, err = codec.ByName(r.word(compress+".codec", "DefaultCodec")); err != nil {
		r.refusef("%v", err)
	}
	kinds := []string{seqfile.None: "NONE", seqfile.Record: "RECORD", seqfile.Block: "BLOCK"}
	if kind := r.word(compress+".type", "RECORD"); slices.Contains(kinds, kind) {
		out.Compression = seqfile.Compression(slices.Index(kinds, kind))
	} else if out.Container == SequenceFile {
		r.refusef("%s.type=%q: want NONE, RECORD or BLOCK", compress, kind)
	}
	return out
}
