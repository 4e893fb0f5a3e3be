// Tfidf weighs each word of each file: its count there, times the logarithm of
// how rare it is among the files. It shows a pipeline that forks, joins again
// and has two outputs.
//
//	count ─┬→ documents ─┬→ idf ─┬→ OUT/idf
//	       ├→ spread ────┘       │
//	       └─────────────────────┴→ OUT/weights
//
//	tfidf IN... OUT
package main

import (
	"iter"
	"math"
	"strings"

	"github.com/heddle/heddle/mapreduce"
)

type (
	nothing = struct{}
	// A term is a word in a document.
	term struct{ Document, Word string }
	// A tally is how often a word, or a word in a document, was seen.
	tally = mapreduce.Pair[string, int64]
)

var count = mapreduce.StageOf(mapreduce.Job[term, int64]{
	Name: "count",
	Map: func(t *mapreduce.Task, line []byte, emit func(term, int64)) error {
		document, _ := t.Position()
		for word := range strings.FieldsSeq(strings.ToLower(string(line))) {
			emit(term{document, word}, 1)
		}
		return nil
	},
	Combine: mapreduce.Sum[int64],
})

// distinct counts the terms that share a part.
func distinct(name string, part func(term) string) mapreduce.Stage[string, int64] {
	return mapreduce.StageOf(mapreduce.Job[string, int64]{
		Name: name,
		Source: mapreduce.MapStage(count, func(_ *mapreduce.Task, t term, _ int64, emit func(string, int64)) error {
			emit(part(t), 1)
			return nil
		}),
		Combine: mapreduce.Sum[int64],
	})
}

var (
	documents = distinct("documents", func(t term) string { return t.Document })
	// spread has the number of documents that hold each word.
	spread = distinct("spread", func(t term) string { return t.Word })
)

// idf joins under a single key, since every word needs the number of documents.
var idf = mapreduce.ReduceStage(
	mapreduce.Job[nothing, mapreduce.Either[nothing, tally]]{
		Name: "idf",
		Source: mapreduce.Join(
			mapreduce.MapStage(documents, func(_ *mapreduce.Task, _ string, _ int64, emit func(nothing, nothing)) error {
				emit(nothing{}, nothing{})
				return nil
			}),
			mapreduce.MapStage(spread, func(_ *mapreduce.Task, word string, holders int64, emit func(nothing, tally)) error {
				emit(nothing{}, tally{Key: word, Value: holders})
				return nil
			}),
		),
		Reducers: 1,
	},
	func(_ *mapreduce.Task, groups iter.Seq2[nothing, iter.Seq[mapreduce.Either[nothing, tally]]], emit func(string, float64)) error {
		for _, values := range groups {
			documents, words := mapreduce.Sides(values)
			for word := range words {
				emit(word.Key, math.Log(float64(len(documents))/float64(word.Value)))
			}
		}
		return nil
	})

var weights = mapreduce.Job[string, mapreduce.Either[float64, tally]]{
	Source: mapreduce.Join(idf.Pairs(), mapreduce.MapStage(count, func(_ *mapreduce.Task, t term, n int64, emit func(string, tally)) error {
		emit(t.Word, tally{Key: t.Document, Value: n})
		return nil
	})),
	Sink: mapreduce.ReduceTo(mapreduce.Output[term, float64]{},
		func(_ *mapreduce.Task, words iter.Seq2[string, iter.Seq[mapreduce.Either[float64, tally]]], emit func(term, float64)) error {
			for word, values := range words {
				rarity, uses := mapreduce.Sides(values)
				for use := range uses {
					emit(term{use.Key, word}, float64(use.Value)*rarity[0])
				}
			}
			return nil
		}),
}

func main() {
	mapreduce.Main(mapreduce.Pipeline{Name: "tfidf", Outputs: map[string]mapreduce.AnyJob{
		"weights": weights,
		"idf":     idf.To(mapreduce.Output[string, float64]{}),
	}})
}
