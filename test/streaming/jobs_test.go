//go:build integration

package streaming_test

// A comparison is a job that must give the same result on Hadoop and on Heddle.
type comparison struct {
	name string
	// line holds the arguments but for -output. Only spaces and quotes are special.
	line string
	// key, if set, matches the key of an output line. Neighbours with equal keys
	// may come in any order.
	key string
	// code is the exit code, which Hadoop must confirm.
	code int
}

const (
	lib         = "org.apache.hadoop.mapred.lib."
	partitioned = " -partitioner " + lib + "KeyFieldBasedPartitioner"
	ordered     = "-D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator "
	orderedBy   = ordered + "-D stream.num.map.output.key.fields=4 -D mapreduce.partition.keycomparator.options="
	cats        = " -mapper cat -reducer cat"
	counting    = " -mapper 'awk -f split.awk' -reducer 'awk -f sum.awk'"
	mapOnly     = " -mapper cat -reducer NONE"
	firstField  = `^[^\t]*`
)

// Every command that is to succeed reads all its input. On either side, how much
// is fed to one that does not depends on when it exits.
var comparisons = []comparison{
	// The line protocol.
	{name: "cat", line: "-input words.txt" + cats},
	{name: "seven reducers", line: "-input words.txt -numReduceTasks 7" + cats},
	{name: "values", line: "-input table.tsv -numReduceTasks 2" + cats, key: firstField},
	{name: "messy text", line: "-input messy.txt -numReduceTasks 2" + cats, key: firstField},
	{name: "messy text in order", line: "-input messy.txt" + mapOnly},
	{name: "returns on stdout", line: `-input table.tsv -mapper "tr '\t' '\r'" -reducer 'uniq -c'`},
	{name: "unended output", line: `-input table.tsv -mapper "sh -c 'cat >/dev/null; printf a\\tb'" -numReduceTasks 0`},
	{name: "empty values reach the reducer with a tab", line: "-input tiny.txt -mapper cat -reducer 'od -c'"},
	{
		name: "more key fields than there are",
		line: "-D stream.num.map.output.key.fields=9 -input table.tsv -mapper cat -reducer 'sed s/.$/$/' -numReduceTasks 3",
	},
	{
		name: "map separator",
		line: "-D stream.map.output.field.separator=, -D stream.num.map.output.key.fields=3 -input table.csv -numReduceTasks 2" + cats,
	},
	{name: "long separators",
		line: "-D stream.map.output.field.separator=:: -D stream.num.map.output.key.fields=3 -D stream.reduce.input.field.separator=-> " +
			"-D stream.reduce.output.field.separator=:: -D stream.num.reduce.output.key.fields=2 -D " +
			"mapreduce.output.textoutputformat.separator=== -input colons.txt" + cats},
	{name: "output separator", line: "-D mapred.textoutputformat.separator=; -input table.tsv,numbers" + mapOnly},
	{name: "empty output separator", line: "-D mapreduce.output.textoutputformat.separator= -input table.tsv" + mapOnly},
	{
		name: "keys only", line: "-D stream.map.output=keyonlytext -D stream.reduce.input=keyonlytext -D " +
			"stream.reduce.output=keyonlytext -input table.tsv -numReduceTasks 2" + cats,
	},
	{name: "no value spelled out", line: "-D stream.map.output=keyonlytext -input lookup.txt" + cats},
	{name: "no value and no reducer", line: "-D stream.map.output=keyonlytext -input lookup.txt -mapper cat"},
	{name: "mark on stdout", line: `-input lookup.txt -mapper "sed 1s/^/\xef\xbb\xbf/" -reducer cat`},
	{name: "offsets sent", line: "-D stream.map.input.ignoreKey=false -D stream.map.input.field.separator=@ -input words.txt" + mapOnly},

	// Missing steps, and steps with nothing to do.
	{name: "no reducer", line: "-input table.tsv -mapper 'cut -f3,4' -numReduceTasks 3"},
	{name: "no mapper", line: "-input words.txt -numReduceTasks 3"},
	{name: "no mapper or reduce", line: "-input table.tsv -numReduceTasks 0"},
	{
		name: "identity classes", line: "-D mapred.output.key.class=org.apache.hadoop.io.Text -input table.tsv " +
			"-inputformat KeyValueTextInputFormat -mapper " + lib + "IdentityMapper -reducer " + lib + "IdentityReducer", key: firstField,
	},
	{name: "zero reducers ignore the command", line: "-D mapred.reduce.tasks=0 -input words.txt -mapper 'wc -l' -reducer false"},
	{name: "idle reducers", line: "-input tiny.txt -mapper cat -reducer 'wc -l' -numReduceTasks 5"},
	{name: "idle mapper", line: "-input empty.txt -mapper 'wc -l' -reducer NONE"},
	{name: "lazy output", line: "-input tiny.txt -numReduceTasks 5 -lazyOutput" + cats},
	{name: "no output", line: "-input tiny.txt -outputformat " + lib + "NullOutputFormat" + cats},

	// Combining.
	{name: "word count", line: "-files split.awk,sum.awk -input words.txt -numReduceTasks 3" + counting},
	{name: "combiner", line: "-files split.awk,sum.awk -input words.txt -numReduceTasks 3 -combiner 'awk -f sum.awk'" + counting},
	{
		name: "combiner over spills",
		line: "-files split.awk,sum.awk -D io.sort.mb=1 -D io.sort.factor=2 -input large.txt -combiner 'awk -f sum.awk'" + counting,
	},
	{
		name: "combiner with a comparator", line: "-files split.awk,sum.awk " + ordered +
			"-D mapred.text.key.comparator.options=-r -input words.txt -combiner 'awk -f sum.awk'" + counting,
	},
	{name: "aggregate", line: "-files stats.awk -input table.tsv -mapper 'awk -f stats.awk' -reducer aggregate -numReduceTasks 2"},

	// Partitioning and order.
	{name: "hash of high bytes", line: "-input bytes.txt -numReduceTasks 5" + cats},
	{
		name: "fields of invalid UTF-8",
		line: "-D mapreduce.partition.keypartitioner.options=-k1,1 -input bytes.txt -numReduceTasks 5" + cats + partitioned,
	},
	{name: "fields with no options", line: "-input words.txt -numReduceTasks 4" + cats + partitioned},
	{
		name: "secondary sort", line: "-D stream.num.map.output.key.fields=3 -D " +
			"mapreduce.partition.keypartitioner.options=-k1,1 -input table.tsv -numReduceTasks 3" + cats + partitioned,
	},
	{name: "dotted fields",
		line: "-D stream.map.output.field.separator=. -D stream.num.map.output.key.fields=4 -D map.output.key.field.separator=. " +
			"-D num.key.fields.for.partition=2 -input dotted.txt -numReduceTasks 5" + cats + partitioned},
	{
		name: "character ranges", line: "-D stream.num.map.output.key.fields=3 -D 'mapred.text.key.partitioner.options=-k2.2,2.3 " +
			"-k1.2,1.6 -k7' -input table.tsv -numReduceTasks 4" + cats + partitioned,
	},
	{
		name: "long field separator", line: "-D map.output.key.field.separator=:: -D " +
			"mapred.text.key.partitioner.options=-k2,2 -input colons.txt -numReduceTasks 4" + cats + partitioned,
	},
	{name: "numeric order", line: ordered + "-D mapreduce.partition.keycomparator.options=-n -input numbers" + cats},
	{name: "reverse order", line: ordered + "-D mapreduce.partition.keycomparator.options=-r -input words.txt -numReduceTasks 2" + cats},
	{
		name: "text then numbers reversed", line: "-D 'mapreduce.partition.keycomparator.options=-k2,2 -k3,3nr' " +
			ordered + "-D stream.num.map.output.key.fields=4 -input table.tsv" + cats,
	},
	{
		name: "decimals", line: "-D 'mapreduce.partition.keycomparator.options=-k4,4 -k3,3 -n' " +
			ordered + "-D stream.num.map.output.key.fields=4 -input table.tsv -mapper cat",
	},
	{
		name: "ordered within partitions", line: orderedBy +
			"-k3,3n -D mapreduce.partition.keypartitioner.options=-k2,2 -input table.tsv -numReduceTasks 3" + cats + partitioned,
	},
	{
		name: "total order", line: "-D mapreduce.totalorderpartitioner.path=split-points.seq -input words.txt -numReduceTasks 3 -partitioner " +
			lib + "TotalOrderPartitioner" + cats,
	},

	// Listing and splits.
	{name: "directory", line: "-input many" + mapOnly},
	{name: "globs and lists", line: "-input many/f[0-2].log many/f{4,5}.*,tiny.txt -input tiny.txt -mapper 'wc -c' -reducer NONE"},
	{name: "recursive", line: "-D mapred.input.dir.recursive=true -input tree" + cats},
	{name: "many maps", line: "-D mapreduce.job.maps=11 -input words.txt" + mapOnly},
	{name: "least split", line: "-D mapred.map.tasks=50 -D mapred.min.split.size=20000 -input words.txt" + mapOnly},
	{name: "splits of a byte", line: "-input tiny.txt" + mapOnly},
	{name: "bzip2 blocks", line: "-D mapreduce.job.maps=4 -input large.bz2" + mapOnly},
	{name: "suffix in capitals", line: "-input WORDS.GZ" + mapOnly},
	{name: "gzip members", line: "-input words.gz" + mapOnly},

	// Input formats.
	{name: "delimiter", line: "-D 'textinputformat.record.delimiter=%%\n' -D mapreduce.job.maps=5 -input stanzas" + mapOnly},
	{name: "line limit", line: "-D mapreduce.input.linerecordreader.line.maxlength=30 -input words.txt" + cats},
	{
		name: "key and value",
		line: "-D key.value.separator.in.input.line=, -input table.csv,numbers -inputformat KeyValueTextInputFormat" + mapOnly,
	},
	{name: "n lines", line: "-D mapred.line.input.format.linespermap=130 -input table.tsv -inputformat " + lib + "NLineInputFormat" + mapOnly},
	{name: "one line a map", line: "-input lookup.txt -inputformat " + lib + "NLineInputFormat" + mapOnly},
	{name: "combined files", line: "-input many -inputformat " + lib + "CombineTextInputFormat -numReduceTasks 2" + cats, key: firstField},
	{
		name: "combined files without keys", line: "-D stream.map.input.ignoreKey=true -input many -inputformat " +
			lib + "CombineTextInputFormat -mapper 'wc -l' -reducer NONE",
	},
	{
		name: "combined up to a size", line: "-D mapred.max.split.size=3000 -D stream.map.input.ignoreKey=true -input table.tsv -inputformat " +
			lib + "CombineTextInputFormat" + mapOnly,
	},
	{
		name: "sequences",
		line: "-input int-text.seq,long-double.seq,vlong-float.seq,text-bytes.seq -inputformat SequenceFileInputFormat" + mapOnly,
	},
	{
		name: "sequences as text",
		line: "-input int-text.seq,long-double.seq,text-bytes.seq,null-text.seq -inputformat SequenceFileAsTextInputFormat" + mapOnly,
	},
	{name: "sequence of null keys", line: "-input null-text.seq -inputformat SequenceFileInputFormat" + mapOnly},
	{name: "sequence of null values", line: "-input text-null.seq -inputformat SequenceFileInputFormat" + mapOnly},
	{name: "sequences with no mapper", line: "-input int-text.seq -inputformat SequenceFileAsTextInputFormat -reducer cat"},

	// The command's surroundings.
	{name: "shipped script and alias", line: "-files join.sh,lookup.txt#countries -input table.tsv -mapper join.sh"},
	{name: "old file option", line: "-input words.txt -file split.awk -file sum.awk" + counting},
	{name: "archive", line: "-archives tools.tgz#t -input words.txt -mapper t/bin/shout -reducer 'cat t/data/greeting -'"},
	{name: "shipped directory", line: "-files tree -input tiny.txt -mapper 'cat tree/a/b/low -' -reducer cat"},
	{name: "configuration file", line: "-conf job.xml -input words.txt" + cats},
	{name: "old jobconf", line: "-input words.txt -jobconf mapred.reduce.tasks=2" + cats},
	{name: "variables",
		line: "-D my.own-key=${mapreduce.job.name}! -D mapred.job.name=named -input many/f1.log -cmdenv COLOUR=red -reducer NONE -mapper " +
			`"sh -c 'cat >/dev/null; printenv COLOUR my_own_key mapreduce_job_name mapreduce_map_input_file map_input_start ` +
			`mapreduce_map_input_length mapreduce_task_partition mapred_task_is_map mapreduce_job_reduces'"`},
	{
		name: "reducer variables",
		line: `-input words.txt -numReduceTasks 2 -mapper cat -reducer "sh -c 'wc -l; ` +
			`printenv mapreduce_task_partition mapreduce_task_ismap mapreduce_job_reduces'"`,
	},
	{name: "counters", line: "-files report.awk -input table.tsv -mapper 'awk -f report.awk'"},
	{
		name: "side files",
		line: `-input many/f2.log -reducer NONE -mapper "sh -c 'mkdir -p ` +
			`${mapreduce_task_output_dir#file:}; cat >${mapreduce_task_output_dir#file:}/side-$mapreduce_task_partition'"`,
	},
	{name: "tolerated exit", line: "-D stream.non.zero.exit.is.failure=false -input many -mapper 'grep -w 47' -reducer cat"},

	// Parts with other names than one for each task.
	{name: "multiple text", line: "-input tiny.txt -numReduceTasks 5 -outputformat " + lib + "MultipleTextOutputFormat" + cats},
	{
		name: "parts named after inputs",
		line: "-D mapred.outputformat.numOfTrailingLegs=2 -D mapreduce.job.maps=1 -input many -outputformat " +
			lib + "MultipleTextOutputFormat" + mapOnly,
	},
	{name: "folders by key", line: "-input table.tsv -outputformat MultipleValueOutputFormat" + mapOnly},
	{
		name: "nested folders that keep their keys",
		line: `-input table.tsv -outputformat MultipleTextOutputFormatByKey -numReduceTasks 3 -mapper "sed 's/\t/ /g'" ` +
			`-reducer "sed 's| |/|; s| |\t|'"`,
	},
	{name: "folder of an empty key", line: "-input messy.txt -outputformat MultipleValueOutputFormat" + mapOnly, code: 1},

	// Sloppy lines.
	{
		name: "partitioner option that is no key",
		line: "-D mapreduce.partition.keypartitioner.options=-n1,1 -input words.txt -numReduceTasks 4" + cats + partitioned,
	},
	{
		name: "stray words beside a key", line: "-D stream.num.map.output.key.fields=3 " +
			"-D 'mapreduce.partition.keypartitioner.options=k1 -k2,2 -u -k' -input table.tsv -numReduceTasks 3" + cats + partitioned,
	},
	{
		name: "field zero", line: "-D stream.num.map.output.key.fields=3 " +
			"-D mapreduce.partition.keypartitioner.options=-k0,1 -input table.tsv -numReduceTasks 3" + cats + partitioned,
	},
	{name: "no fields to partition by", line: "-D num.key.fields.for.partition=0 -input words.txt -numReduceTasks 3" + cats + partitioned},
	{name: "bad key for one reducer", line: "-D mapreduce.partition.keypartitioner.options=-k1,x -input words.txt" + cats + partitioned},
	{
		name: "bad key for two reducers", code: 1,
		line: "-D mapreduce.partition.keypartitioner.options=-k1,x -input words.txt -numReduceTasks 2" + cats + partitioned,
	},
	{name: "no split points for one reducer", line: "-input words.txt -partitioner " + lib + "TotalOrderPartitioner" + cats},
	{name: "comparator option that is no key", line: ordered + "-D mapreduce.partition.keycomparator.options=-n1,1 -input numbers" + cats},
	{name: "options given twice", line: "-input numbers -numReduceTasks 2 -numReduceTasks 3" + cats + " -mapper false -reducer false"},
	{name: "quotes left in", line: `-D '"mapred.reduce.tasks=2"' -input '"numbers"' -mapper '"cut -c1"' -reducer cat`},
	{name: "two dashes", line: "--files split.awk --input words.txt --mapper 'awk -f split.awk' --numReduceTasks 2"},
	{name: "joined values", line: "-files=split.awk -Dmapred.reduce.tasks=2 -input words.txt -mapper 'awk -f split.awk'"},
	{name: "settings with no value", line: "-D mapred.reduce.tasks -input numbers -cmdenv COLOUR" + cats},
	{name: "yes for true", line: "-D mapred.output.compress=yes -input numbers" + cats},
	{name: "hexadecimal", line: "-D mapred.reduce.tasks=0x2 -input numbers" + cats},
	{name: "zero key fields", line: "-D stream.num.map.output.key.fields=0 -input table.tsv -numReduceTasks 3" + cats, key: firstField},
	{name: "tuning out of range", line: "-D mapred.map.max.attempts=0 -D mapred.reduce.slowstart.completed.maps=1.0f -input numbers" + cats},
	{name: "unknown io", line: "-input numbers -io txt" + cats},
	{name: "file shipped twice", line: "-files split.awk -input words.txt -file ./split.awk -mapper 'awk -f split.awk'"},
	{
		name: "aggregate by its class",
		line: "-files stats.awk -input table.tsv -mapper 'awk -f stats.awk' -reducer " + lib + "aggregate.ValueAggregatorReducer",
	},
	{name: "old cache files", line: "-input table.tsv -cacheFile join.sh#j lookup.txt#countries -mapper 'sh j'"},

	// Exit codes.
	{name: "unquoted command", line: "-input tiny.txt -mapper wc -l", code: 1},
	{name: "reducers in words", line: "-input tiny.txt -numReduceTasks two", code: 1},
	{name: "missing file", line: "-input tiny.txt -file nowhere.py" + cats, code: 1},
	{name: "missing program", line: "-input tiny.txt -mapper nowhere.py", code: 1},
	{name: "failing mapper", line: "-input tiny.txt -mapper false", code: 1},
	{name: "failing idle reducer", line: "-input empty.txt -mapper cat -reducer false", code: 1},
	{name: "missing input", line: "-input nowhere" + cats, code: 5},
	{name: "sub-directory", line: "-input tree" + cats, code: 5},
	{name: "no input option", line: "-mapper cat", code: 1},
	{name: "unknown class", line: "-input tiny.txt -inputformat com.example.Missing" + cats, code: 1},
}
