// Puppet is a job whose tasks tests can watch and steer, through files in a
// control folder. Package testbed has the other end.
package main

import (
	"bytes"
	"errors"
	"flag"
	"iter"
	"math/rand/v2"

	"github.com/heddle/heddle/mapreduce"
)

type nothing = struct{}

func main() {
	mapreduce.Main(mapreduce.Command{
		Name: "puppet", Arguments: []string{"KIND"},
		Define: func(*flag.FlagSet) mapreduce.Builder { return build },
	})
}

func build(arguments []string) (mapreduce.Program, error) {
	switch arguments[0] {
	case "wordcount":
		return mapreduce.Job[[]byte, int64]{
			Source: mapLines(func(line []byte, emit func([]byte, int64)) {
				for word := range bytes.FieldsSeq(line) {
					emit(word, 1)
				}
			}),
			Combine: mapreduce.Sum[int64],
			Sink: reduceKeys(func(word []byte, counts iter.Seq[int64], emit func([]byte, int64)) {
				var sum int64
				for count := range counts {
					sum += count
				}
				emit(word, sum)
			}),
		}, nil
	case "sort":
		return mapreduce.Job[[]byte, nothing]{
			Source: mapLines(asKey), TotalOrder: true,
			Sink: reduceKeys(func(line []byte, copies iter.Seq[nothing], emit func([]byte, nothing)) {
				for range copies {
					asKey(line, emit)
				}
			}),
		}, nil
	case "scatter":
		return mapreduce.Job[int64, []byte]{
			Source: mapLines(func(line []byte, emit func(int64, []byte)) { emit(rand.Int64(), line) }),
			Sink: reduceKeys(func(_ int64, lines iter.Seq[[]byte], emit func([]byte, nothing)) {
				for line := range lines {
					asKey(line, emit)
				}
			}),
		}, nil
	case "copy":
		return mapreduce.Job[[]byte, nothing]{Source: mapLines(asKey), MapOnly: true}, nil
	case "pipeline":
		return pipeline(), nil
	case "checkpointed":
		return checkpointed(), nil
	default:
		return nil, errors.New("the kinds are wordcount, sort, scatter, copy, pipeline and checkpointed")
	}
}

func asKey(line []byte, emit func([]byte, nothing)) { emit(line, nothing{}) }

func mapLines[K, V any](mapper func(line []byte, emit func(K, V))) mapreduce.Source[K, V] {
	return mapreduce.MapFrom(mapreduce.Lines(), func(t *mapreduce.Task, lines iter.Seq[[]byte], emit func(K, V)) error {
		if err := obey(t, "map"); err != nil {
			return err
		}
		for line := range lines {
			mapper(line, emit)
		}
		return nil
	})
}

func reduceKeys[K, V, OutV any](reducer func(key K, values iter.Seq[V], emit func([]byte, OutV))) mapreduce.Sink[K, V] {
	return mapreduce.ReduceTo(mapreduce.Output[[]byte, OutV]{},
		func(t *mapreduce.Task, groups iter.Seq2[K, iter.Seq[V]], emit func([]byte, OutV)) error {
			if err := obey(t, "reduce"); err != nil {
				return err
			}
			for key, values := range groups {
				reducer(key, values, emit)
			}
			return nil
		})
}
