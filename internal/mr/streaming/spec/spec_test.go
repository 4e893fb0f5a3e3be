package spec

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/heddle/heddle/internal/mr/streaming/pipe"
)

func parse(t *testing.T, line string) *Spec {
	t.Helper()
	args, err := ParseArgs(pipe.Split("-input in -output out "+line), nil)
	if err != nil {
		t.Fatal(err)
	}
	return New(args.Properties)
}

func TestArgumentsInAnyOrder(t *testing.T) {
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	memory, dry := own.String("memory", "", ""), own.BoolP("dry-run", "n", false, "")
	args, err := ParseArgs(pipe.Split(`streamjob -files a,b#c -input x y -n -numReduceTasks 3 -D mapred.reduce.tasks=9 -Dk=v=w `+
		`-files d -file dir/m.py -mapper 'dir/m.py -v' --memory 1G -cmdenv 'A=b c' -input z -output o`), own)
	if err != nil {
		t.Fatal(err)
	}
	got := []any{args.Inputs, args.Files, args.Env, args.Properties, *memory, *dry}
	want := []any{
		[]string{"x", "y", "z"}, []string{"a", "b#c", "d", "dir/m.py"}, []string{"A=b c"},
		Properties{Reducers: "3", "k": "v=w", mapperCommand: "m.py -v"}, "1G", true,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestUsageErrors(t *testing.T) {
	for line, want := range map[string]string{
		"-output o":                        "-input is required",
		"-input i":                         "-output is required",
		"-input i -output o -mapper wc -l": `unknown option "-l"`,
		"-input i -output o -mapper a b":   `unexpected argument "b"`,
		"-mapper -input i -output o":       "-mapper needs a value",
	} {
		if _, err := ParseArgs(pipe.Split(line), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	const compared = "-D mapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator "
	for line, want := range map[string]string{
		"-mapper com.example.MyMapper":                            "com.example.MyMapper",
		"-inputformat com.example.TextInputFormat":                "com.example.TextInputFormat",
		"-inputreader StreamXmlRecordReader,begin=a":              "StreamXmlRecordReader",
		"-io typedbytes":                                          "typedbytes",
		"-D stream.map.streamprocessor=":                          "the mapper is empty",
		"-numReduceTasks many":                                    "many",
		"-D heddle.output.trailing.separator=no":                  "true or false",
		"-outputformat com.example.ByDay":                         "For folders by key",
		"-D heddle.typo=1":                                        "heddle.typo",
		compared + "-D mapred.text.key.comparator.options=-k1,1g": "-k1,1g",
	} {
		if s := parse(t, line); len(s.Refusals) == 0 || !strings.Contains(s.Refusals[0], want) {
			t.Errorf("%s: got %q", line, s.Refusals)
		}
	}
	for _, command := range []string{"map.py", "word.count.R", "my.word.Count.py", "python3.12"} {
		if s := parse(t, "-mapper "+command); len(s.Refusals) > 0 {
			t.Errorf("%s: got %q", command, s.Refusals)
		}
	}
}

func TestSloppyLinesGetAWarning(t *testing.T) {
	const partitioned = "-numReduceTasks 2 -partitioner KeyFieldBasedPartitioner -D mapreduce.partition.keypartitioner.options="
	for line, want := range map[string]string{
		partitioned + "-n1,1":           `"-n1,1" is ignored`,
		"-output other":                 "only the first counts",
		"-cmdenv A":                     "NAME=VALUE",
		"-D mapred.output.compress=yes": "so it is false",
		"-D mapred.map.max.attempts=0":  "has no effect",
		"-io txt":                       "means text",
	} {
		args, err := ParseArgs(pipe.Split("-input in -output out "+line), nil)
		if err != nil {
			t.Fatal(err)
		}
		s := New(args.Properties)
		if warnings := slices.Concat(args.Warnings, s.Warnings); len(s.Refusals) > 0 || !strings.Contains(strings.Join(warnings, "\n"), want) {
			t.Errorf("%s: got the warnings %q and the refusals %q", line, warnings, s.Refusals)
		}
	}
}

func TestSettingsWithoutEffectAreListed(t *testing.T) {
	s := parse(t, "-D mapreduce.map.java.opts=-Xmx1g -D my.own=1 -D dfs.replication=2 -D fs.s3a.bucket.b.endpoint=e -D "+
		"io.sort.mb=10 -D mapred.text.key.comparator.options=-r")
	if want := []string{"mapreduce.map.java.opts", "mapreduce.partition.keycomparator.options"}; !slices.Equal(s.Ignored, want) {
		t.Errorf("got %q", s.Ignored)
	}
}

func TestResourcesAndPolicy(t *testing.T) {
	s := parse(t, "-D mapred.job.map.memory.mb=300 -D mapreduce.reduce.memory.mb=500 -D mapred.job.priority=HIGH -D mapred.job.queue.name=q "+
		"-D mapred.task.timeout=2000 -D mapred.map.max.attempts=2 -D mapred.max.reduce.failures.percent=10 -D mapreduce.map.speculative=false "+
		"-D mapreduce.job.running.map.limit=3 -D mapred.reduce.slowstart.completed.maps=0.5 -D io.sort.mb=7 -D io.sort.factor=4")
	u := s.Submission
	got := []any{
		u.MemoryBytes, u.Priority, u.Queue, u.ReducePolicy.GetTimeout().AsDuration(), u.MapPolicy.GetMaxAttempts(),
		u.ReducePolicy.GetToleratedFailurePercent(), u.MapPolicy.GetSpeculate(), u.MapPolicy.GetRunningLimit(),
		u.ReducePolicy.GetSlowStart(), u.Tuning.GetSortBufferBytes(), u.Tuning.GetMergeWidth(),
	}
	want := []any{int64(500 << 20), int32(1), "q", 2 * time.Second, uint32(2), uint32(10), false, uint32(3), 0.5, int64(7 << 20), uint32(4)}
	if diff := cmp.Diff(want, got); diff != "" || len(s.Ignored)+len(s.Refusals) > 0 {
		t.Error(diff, s.Ignored, s.Refusals)
	}
}

func TestEnvironment(t *testing.T) {
	props := Properties{Reducers: "2", "my-key.x": "${mapred.reduce.tasks} ${HOME}", "loop": "${loop}"}
	want := []string{"loop=${loop}", "mapreduce_job_reduces=2", "my_key_x=2 ${HOME}", "mapred_reduce_tasks=2"}
	if got := props.Environment(-1); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzArguments(f *testing.F) {
	f.Add("-input\x00i\x00-output\x00o\x00-D\x00a=${a}\x00-file\x00./m\x00-mapper\x00m\x00-inputformat\x00KeyValueTextInputFormat")
	f.Fuzz(func(t *testing.T, line string) {
		args, err := ParseArgs(strings.Split(line, "\x00"), nil)
		if err != nil {
			return
		}
		s := New(args.Properties)
		if len(s.Refusals) == 0 && s.Shuffle.Partitioner == ByFields && s.Shuffle.Fields == nil {
			t.Errorf("%q was accepted with no fields to partition by", line)
		}
		for _, entry := range args.Properties.Environment(s.Process.TruncateAt) {
			if strings.Contains(entry, "\x00") {
				t.Errorf("%q cannot be passed to a program", entry)
			}
		}
	})
}
