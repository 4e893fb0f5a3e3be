package streamjob

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/mr/streaming/pipe"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
)

const usage = `Run a Hadoop Streaming job: commands that read and write lines.

Usage:
  heddle mr streaming -input PATH -output DIR [options]

Example:
  heddle mr streaming -files count.py -input logs -output counts \
      -mapper 'cut -f3' -reducer 'python3 count.py'

Hadoop's options, in any order:
  -input PATH...          files, directories or globs; may be repeated
  -output DIR             must not exist, but for --overwrite, --append or --replace-partitions
  -mapper COMMAND         run without a shell (default: pass records on)
  -combiner COMMAND       run on each sorted batch of map output
  -reducer COMMAND        or NONE for no shuffle, or aggregate (default: pass records on)
  -numReduceTasks N       default 1
  -files A,B#NAME         put files or directories in each task's directory
  -file PATH...           the same
  -archives A.tgz#DIR     the same, unpacked: .zip .jar .tar .tar.gz .tgz
  -cmdenv NAME=VALUE      set a variable for the commands
  -D NAME=VALUE           set a property, by its old or new name
  -conf FILE              read properties from an XML file
  -fs URL                 where plain paths lie
  -inputformat CLASS      TextInputFormat, KeyValueTextInputFormat, NLineInputFormat,
                          CombineTextInputFormat, SequenceFileAsTextInputFormat, ...;
                          or parquet, avro or csv, whose rows arrive as JSON Lines
  -outputformat CLASS     TextOutputFormat, SequenceFileOutputFormat, NullOutputFormat;
                          MultipleValueOutputFormat, for a folder for each key;
                          or parquet, from JSON Lines, with -D heddle.output.schema='id bigint, ...'
  -partitioner CLASS      KeyFieldBasedPartitioner, TotalOrderPartitioner
  -lazyOutput             write no empty part files
  -background             submit and return
  -verbose                print the job's properties, but no value that may be secret

Heddle's flags, which win over properties:
`

// describe is the dry run. It fails if the job would be refused.
func (j *job) describe(w io.Writer) error {
	rows := [][]string{{"input format", j.Input.Class}, {"mapper", describeStep(j.Mapper)}}
	if j.Combiner.Kind != spec.Identity {
		rows = append(rows, []string{"combiner", describeStep(j.Combiner)})
	}
	if j.Reducers > 0 {
		rows = append(rows, []string{"reducer", describeStep(j.Reducer)})
	}
	rows = append(rows, []string{"reducers", strconv.Itoa(j.Reducers)})
	list := func(label string, items []string) {
		for _, item := range items {
			rows = append(rows, []string{label, item})
		}
	}
	own, site := j.ignored()
	list("no effect", own)
	list("no effect (site)", site)
	list("warning", j.Warnings)
	list("refused", j.Refusals)
	if err := cli.Table(w, rows); err != nil {
		return err
	}
	if len(j.Refusals) > 0 {
		return cli.WithCode(exitFailed, fmt.Errorf("the job would be refused for %s", cli.Count(len(j.Refusals), "reason")))
	}
	return nil
}

// describeStep shows a command as the words that it is cut into.
func describeStep(step spec.Step) string {
	switch step.Kind {
	case spec.Command:
		return strings.Trim(fmt.Sprintf("%q", pipe.Split(step.Command)), "[]")
	case spec.Aggregate:
		return "aggregate"
	default:
		return "identity"
	}
}

func (j *job) printProperties(w io.Writer) {
	for _, name := range slices.Sorted(maps.Keys(j.Properties)) {
		fmt.Fprintln(w, cli.Line(name+"="+conf.Shown(name, j.Properties.Get(name))))
	}
}
