package mapreduce_test

import (
	"bytes"

	"github.com/heddle/heddle/mapreduce"
)

// This pipeline counts words, and then how many words have each count.
func ExamplePipeline() {
	counts := mapreduce.StageOf(mapreduce.Job[[]byte, int64]{
		Name: "counts",
		Map: func(_ *mapreduce.Task, line []byte, emit func([]byte, int64)) error {
			for word := range bytes.FieldsSeq(line) {
				emit(word, 1)
			}
			return nil
		},
		Combine: mapreduce.Sum[int64],
	})
	histogram := mapreduce.Job[int64, int64]{
		Source: mapreduce.MapStage(counts, func(_ *mapreduce.Task, _ []byte, count int64, emit func(int64, int64)) error {
			emit(count, 1)
			return nil
		}),
		Combine: mapreduce.Sum[int64],
	}
	mapreduce.Main(mapreduce.Pipeline{Name: "words", Outputs: map[string]mapreduce.AnyJob{
		"counts":    counts.To(mapreduce.Output[[]byte, int64]{}),
		"histogram": histogram,
	}})
}
