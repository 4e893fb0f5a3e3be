package mapreduce_test

import (
	"flag"
	"fmt"
	"iter"
	"testing"

	"github.com/heddle/heddle/mapreduce"
)

func TestMistakesAreRefusedBeforeSubmission(t *testing.T) {
	type job = mapreduce.Job[[]byte, nothing]
	type output = mapreduce.Output[[]byte, nothing]
	type point struct{ X, Y any }
	source := mapreduce.MapFrom(mapreduce.Lines(), func(*mapreduce.Task, iter.Seq[[]byte], func([]byte, nothing)) error { return nil })
	sink := mapreduce.ReduceTo(output{}, func(*mapreduce.Task, iter.Seq2[[]byte, iter.Seq[nothing]], func([]byte, nothing)) error {
		return nil
	})
	anyOrder := func(_, _ []byte) int { return 0 }
	withFlag := func(name string) mapreduce.Command {
		return mapreduce.Command{Define: func(flags *flag.FlagSet) mapreduce.Builder {
			flags.Bool(name, false, "")
			return nil
		}}
	}
	for _, c := range []struct {
		want    string
		program mapreduce.Program
		args    []string
	}{
		{"needs a Map or a Source", job{}, nil},
		{"Source takes the place", job{Map: keyOnly, Source: source}, nil},
		{"Source takes the place", job{Input: mapreduce.Lines(), Source: source}, nil},
		{"Sink takes the place", job{Map: keyOnly, Sink: sink, Output: output{Lazy: true}}, nil},
		{"MapOnly leaves nothing", job{Map: keyOnly, MapOnly: true, Order: anyOrder}, nil},
		{"TotalOrder takes the place", job{Map: keyOnly, TotalOrder: true, Partition: func([]byte, int) int { return 0 }}, nil},
		{"keeps each group together", job{Map: keyOnly, Group: anyOrder}, nil},
		{"-1 Reducers", job{Map: keyOnly, Reducers: -1}, nil},
		{"has no Read", job{Map: keyOnly, Input: mapreduce.Input[[]byte]{Splittable: true}}, nil},
		{"empty delimiter", job{Map: keyOnly, Input: mapreduce.Delimited("")}, nil},
		{"records of 0 bytes", job{Map: keyOnly, Input: mapreduce.FixedLength(0)}, nil},
		{"gives a map 0 lines", job{Map: keyOnly, Input: mapreduce.NLines(0)}, nil},
		{"cannot end a file name", job{Map: keyOnly, Output: output{Suffix: "/x"}}, nil},
		{
			"compressed within", job{
				Map: keyOnly, Output: output{Format: mapreduce.SequenceFile[[]byte, nothing]{}, Compression: mapreduce.Gzip},
			}, nil,
		},
		{"point need a KeyCodec", mapreduce.Job[point, int]{Map: func(*mapreduce.Task, []byte, func(point, int)) error { return nil }}, nil},
		{"point need a ValueCodec", mapreduce.Job[int, point]{Map: func(*mapreduce.Task, []byte, func(int, point)) error { return nil }}, nil},
		{"no values to sort", job{Map: keyOnly, SortValues: true, Combine: func(a, _ nothing) nothing { return a }}, nil},
		{"--queue, which every job has", withFlag("queue"), nil},
		{"--D, which every job has", withFlag("D"), nil},
		{"no Builder", withFlag("mine"), nil},
		{"--reducers must be from 1", bundledJob("sort"), []string{"--reducers=0"}},
		{"unknown flag: --reducer", bundledJob("sort"), []string{"--reducer=1"}},
		{`"rar"`, bundledJob("sort"), []string{"--compress=rar"}},
		{"want the arguments PATTERN IN... OUT", bundledJob("grep"), nil},
		{"missing closing )", bundledJob("grep"), []string{"("}},
		{"want the arguments ROWS OUT", bundledJob("teragen"), []string{"1"}},
	} {
		_, _, err := mapreduce.Ship(c.program, mapreduce.Options{Inputs: []string{"in"}, Output: "out", Args: c.args})
		contains(t, fmt.Sprint(err), c.want)
	}
}

func TestOwnFlagsReachTheWorkerAsGiven(t *testing.T) {
	command := mapreduce.Command{
		Arguments: []string{"WORD"},
		Define: func(flags *flag.FlagSet) mapreduce.Builder {
			var tags []string
			flags.Func("tag", "", func(tag string) error {
				tags = append(tags, tag)
				return nil
			})
			loud, n := flags.Bool("loud", false, ""), flags.Int("n", 0, "")
			return func(arguments []string) (mapreduce.Program, error) {
				return mapreduce.Job[string, nothing]{Map: func(_ *mapreduce.Task, _ []byte, emit func(string, nothing)) error {
					emit(fmt.Sprintf("%q %v %d %q", tags, *loud, *n, arguments), nothing{})
					return nil
				}}, nil
			}
		},
	}
	r := mustRun(t, command, text(t, "x\n"), "-loud", "--tag", "-loud", "-tag=a=b,\xff", "-n", "3", "-D", "a=b", "--", "-tag")
	equal(t, r.output(), `["-loud" "a=b,\xff"] true 3 ["-tag"]`+"\n")
}
