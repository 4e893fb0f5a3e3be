// Events prepares a log in three steps, which run as jobs or as one pipeline. It
// drops repeated events, numbers each user's in order of time, and orders them
// by page. A line is "ID USER TIME PAGE TEXT", in columns of fixed width.
package main

import (
	"bytes"
	"errors"
	"flag"
	"iter"
	"strconv"

	"github.com/heddle/heddle/mapreduce"
)

// Where the columns start.
const user, time, page, text = 17, 26, 35, 44

type (
	nothing = struct{}
	job     = mapreduce.Job[[]byte, []byte]
	groups  = iter.Seq2[[]byte, iter.Seq[[]byte]]
)

// A step sorts lines by some of their columns, and then makes new lines of them.
type step struct {
	name       string
	start, end int
	partition  func(key []byte, reducers int) int
	reduce     func(*mapreduce.Task, groups, func([]byte, nothing)) error
}

var steps = []step{
	{name: "distinct", start: 0, end: user, reduce: firstOfEach},
	{
		name: "number", start: user, end: page, reduce: number, partition: func(key []byte, reducers int) int {
			return int(key[time-user-2]) % reducers
		},
	},
	{name: "by-page", start: page, end: text, reduce: all},
}

func firstOfEach(_ *mapreduce.Task, events groups, emit func([]byte, nothing)) error {
	for _, copies := range events {
		for line := range copies {
			emit(line, nothing{})
			break
		}
	}
	return nil
}

func number(_ *mapreduce.Task, moments groups, emit func([]byte, nothing)) error {
	var numbered []byte
	var count int64
	for _, lines := range moments {
		for line := range lines {
			count++
			if numbered == nil || !bytes.Equal(line[user:time], numbered[user:time]) {
				count = 1
			}
			numbered = strconv.AppendInt(append(append(numbered[:0], line...), ' '), count, 10)
			emit(numbered, nothing{})
		}
	}
	return nil
}

func all(_ *mapreduce.Task, pages groups, emit func([]byte, nothing)) error {
	for _, lines := range pages {
		for line := range lines {
			emit(line, nothing{})
		}
	}
	return nil
}

// fromFiles and fromStage differ in nothing but where the lines come from.
func (s step) fromFiles() job {
	return job{Name: s.name, Partition: s.partition, Map: func(_ *mapreduce.Task, line []byte, emit func([]byte, []byte)) error {
		emit(line[s.start:s.end], line)
		return nil
	}}
}

func (s step) fromStage(before mapreduce.Stage[[]byte, nothing]) job {
	return job{Name: s.name, Partition: s.partition,
		Source: mapreduce.MapStage(before, func(_ *mapreduce.Task, line []byte, _ nothing, emit func([]byte, []byte)) error {
			emit(line[s.start:s.end], line)
			return nil
		})}
}

func (s step) toFiles(j job) job {
	j.Sink = mapreduce.ReduceTo(mapreduce.Output[[]byte, nothing]{}, s.reduce)
	return j
}

func build(arguments []string) (mapreduce.Program, error) {
	for _, s := range steps {
		if s.name == arguments[0] {
			return s.toFiles(s.fromFiles()), nil
		}
	}
	if arguments[0] != "all" {
		return nil, errors.New("no such step")
	}
	distinct := mapreduce.ReduceStage(steps[0].fromFiles(), steps[0].reduce)
	numbered := mapreduce.ReduceStage(steps[1].fromStage(distinct), steps[1].reduce)
	return steps[2].toFiles(steps[2].fromStage(numbered)), nil
}

func main() {
	mapreduce.Main(mapreduce.Command{
		Name: "events", Arguments: []string{"STEP"},
		Define: func(*flag.FlagSet) mapreduce.Builder { return build },
	})
}
