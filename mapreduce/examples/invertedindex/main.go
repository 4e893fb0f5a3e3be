// Invertedindex lists, for each word, the files that have it and how often. It
// shows a struct as key, the current file, two stages and JSON Lines.
//
//	invertedindex IN... OUT
package main

import (
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/heddle/heddle/mapreduce"
)

type occurrence struct{ word, file string }

type posting struct {
	File  string `json:"file"`
	Count int    `json:"count"`
}

type entry struct {
	Word     string    `json:"word"`
	Postings []posting `json:"postings"`
}

func findWords(t *mapreduce.Task, line []byte, emit func(occurrence, int)) error {
	file, _ := t.Position()
	for word := range strings.FieldsFuncSeq(strings.ToLower(string(line)), func(r rune) bool { return !unicode.IsLetter(r) }) {
		emit(occurrence{word, file}, 1)
	}
	return nil
}

func byWord(_ *mapreduce.Task, o occurrence, count int, emit func(string, posting)) error {
	emit(o.word, posting{o.file, count})
	return nil
}

func gather(_ *mapreduce.Task, words iter.Seq2[string, iter.Seq[posting]], emit func(string, entry)) error {
	for word, postings := range words {
		emit(word, entry{word, slices.Collect(postings)})
	}
	return nil
}

var counts = mapreduce.StageOf(mapreduce.Job[occurrence, int]{Name: "count", Map: findWords, Combine: mapreduce.Sum[int]})

var job = mapreduce.Job[string, posting]{
	Name:       "invertedindex",
	Source:     mapreduce.MapStage(counts, byWord),
	SortValues: true,
	Sink:       mapreduce.ReduceTo(mapreduce.Output[string, entry]{Format: mapreduce.JSON[string, entry]{}}, gather),
}

func main() { mapreduce.Main(job) }
