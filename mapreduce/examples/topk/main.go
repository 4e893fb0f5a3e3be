// Topk lists the best scores in each game. It reads and writes CSV with the
// columns game, player and points. It shows a secondary sort, with which a
// reducer holds one score at a time however many a game has.
//
//	topk [-k 3] IN... OUT
package main

import (
	"flag"
	"iter"

	"github.com/heddle/heddle/mapreduce"
)

var k = flag.Int("k", 3, "how many scores to list for each game")

// A score sorts field by field: the most points first, and ties by name.
type score struct {
	Game   string `csv:"game"`
	Points int    `csv:"points" heddle:"desc"`
	Player string `csv:"player"`
}

func byGame(_ *mapreduce.Task, scores iter.Seq[score], emit func(string, score)) error {
	for s := range scores {
		emit(s.Game, s)
	}
	return nil
}

func best(_ *mapreduce.Task, game string, scores iter.Seq[score], emit func(string, score)) error {
	listed := 0
	for s := range scores {
		listed++
		if listed > *k {
			break
		}
		emit(game, s)
	}
	return nil
}

var job = mapreduce.Job[string, score]{
	Name:       "topk",
	Source:     mapreduce.MapFrom(mapreduce.CSVRows[score](), byGame),
	SortValues: true,
	Reduce:     best,
	Output:     mapreduce.Output[string, score]{Format: mapreduce.CSV[string, score]{}},
}

func main() { mapreduce.Main(job) }
