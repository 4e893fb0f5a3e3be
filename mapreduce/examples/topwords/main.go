// Topwords ranks words by their count. It shows a program that runs two jobs,
// passes a SequenceFile from one to the other, and reads their counters.
//
//	topwords IN COUNTS RANKING
package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log"
	"os"
	"strings"

	"github.com/heddle/heddle/mapreduce"
)

var count = mapreduce.Job[string, int64]{
	Name: "count",
	Map: func(_ *mapreduce.Task, line []byte, emit func(string, int64)) error {
		for word := range strings.FieldsSeq(string(line)) {
			emit(word, 1)
		}
		return nil
	},
	Combine: mapreduce.Sum[int64],
	Output:  mapreduce.Output[string, int64]{Format: mapreduce.SequenceFile[string, int64]{Compression: mapreduce.Zstd}},
}

// rank negates the counts on their way, which sorts faster than an Order would.
var rank = mapreduce.Job[int64, string]{
	Name: "rank",
	Source: mapreduce.MapFrom(mapreduce.SequenceFiles[string, int64](),
		func(_ *mapreduce.Task, counts iter.Seq[mapreduce.Pair[string, int64]], emit func(int64, string)) error {
			for pair := range counts {
				emit(-pair.Value, pair.Key)
			}
			return nil
		}),
	TotalOrder: true,
	Reduce: func(_ *mapreduce.Task, negated int64, words iter.Seq[string], emit func(int64, string)) error {
		for word := range words {
			emit(-negated, word)
		}
		return nil
	},
}

func main() {
	counter, ranker := mapreduce.Register(count), mapreduce.Register(rank)
	if len(os.Args) != 4 {
		log.Fatal("usage: topwords IN COUNTS RANKING")
	}
	for i, job := range []*mapreduce.Launcher{counter, ranker} {
		if err := run(context.Background(), job, os.Args[i+1], os.Args[i+2]); err != nil {
			log.Fatal(err)
		}
	}
}

func run(ctx context.Context, job *mapreduce.Launcher, input, output string) (err error) {
	handle, err := job.Submit(ctx, mapreduce.Options{Inputs: []string{input}, Output: output})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, handle.Close()) }()
	if err := handle.Wait(ctx); err != nil {
		return err
	}
	counters, err := handle.Counters(ctx)
	if err == nil {
		fmt.Println("read", counters["Map-Reduce Framework"]["Map input records"], "records")
	}
	return err
}
