package mapreduce_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"iter"
	"log"
	"regexp"

	"github.com/heddle/heddle/mapreduce"
)

func Example() {
	mapreduce.Main(mapreduce.Job[[]byte, int64]{
		Name: "wordcount",
		Map: func(t *mapreduce.Task, line []byte, emit func([]byte, int64)) error { //nolint:revive // The name shows what it is.
			for word := range bytes.FieldsSeq(line) {
				emit(word, 1)
			}
			return nil
		},
		Combine: mapreduce.Sum[int64],
	})
}

// A mapper's setup and cleanup are what comes before and after its loop.
func ExampleMapFrom() {
	mapreduce.Main(mapreduce.Job[string, int]{
		Source: mapreduce.MapFrom(mapreduce.Lines(), func(_ *mapreduce.Task, lines iter.Seq[[]byte], emit func(string, int)) error {
			longest := 0
			for line := range lines {
				longest = max(longest, len(line))
			}
			emit("longest line", longest)
			return nil
		}),
		Combine: func(a, b int) int { return max(a, b) },
	})
}

// An Input that builds on Lines can be split just as they can.
func ExampleInput() {
	type order struct {
		Country string
		Cents   int64
	}
	orders := mapreduce.Input[order]{
		Splittable: true,
		Read: func(chunk *mapreduce.Chunk, yield func(order, int64) bool) error {
			var malformed error
			err := mapreduce.Lines().Read(chunk, func(line []byte, offset int64) bool {
				var o order
				malformed = json.Unmarshal(line, &o)
				return malformed == nil && yield(o, offset)
			})
			if malformed != nil {
				return malformed
			}
			return err
		},
	}
	mapreduce.Main(mapreduce.Job[string, int64]{
		Source: mapreduce.MapFrom(orders, func(_ *mapreduce.Task, orders iter.Seq[order], emit func(string, int64)) error {
			for o := range orders {
				emit(o.Country, o.Cents)
			}
			return nil
		}),
		Combine: mapreduce.Sum[int64],
	})
}

// A Command checks its arguments before anything is submitted.
func ExampleCommand() {
	mapreduce.Main(mapreduce.Command{
		Name:      "filter",
		Arguments: []string{"PATTERN"},
		Define: func(flags *flag.FlagSet) mapreduce.Builder {
			invert := flags.Bool("invert", false, "keep the lines that do not match")
			return func(arguments []string) (mapreduce.Program, error) {
				pattern, err := regexp.Compile(arguments[0])
				return mapreduce.Job[[]byte, struct{}]{
					MapOnly: true,
					Map: func(_ *mapreduce.Task, line []byte, emit func([]byte, struct{})) error {
						if pattern.Match(line) != *invert {
							emit(line, struct{}{})
						}
						return nil
					},
				}, err
			}
		},
	})
}

func ExampleLauncher_Submit() {
	unique := mapreduce.Register(mapreduce.Job[[]byte, struct{}]{
		Name: "unique",
		Map: func(_ *mapreduce.Task, line []byte, emit func([]byte, struct{})) error {
			emit(line, struct{}{})
			return nil
		},
		Combine: func(a, _ struct{}) struct{} { return a },
	})

	ctx := context.Background()
	job, err := unique.Submit(ctx, mapreduce.Options{Inputs: []string{"logs"}, Output: "unique", Args: []string{"--reducers=4"}})
	if err != nil {
		log.Fatal(err)
	}
	defer job.Close()
	if err := job.Wait(ctx); err != nil {
		log.Print(err)
	}
}
