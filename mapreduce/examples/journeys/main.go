// Journeys reads lines of "user TAB time page", and writes for each user the
// first pages that they visited, in order. It shows a secondary sort, a flag, a
// counter, and three different types of record.
package main

import (
	"flag"
	"iter"
	"strconv"
	"strings"

	"github.com/heddle/heddle/mapreduce"
)

var steps = flag.Int("steps", 10, "the most pages to list for a user")

// A visit sorts by its time, which comes first.
type visit struct {
	time uint64
	page string
}

func parseVisits(t *mapreduce.Task, lines iter.Seq[mapreduce.Pair[[]byte, []byte]], emit func(string, visit)) error {
	malformed := t.Counter("Journeys", "Malformed lines")
	for line := range lines {
		digits, page, found := strings.Cut(string(line.Value), " ")
		time, err := strconv.ParseUint(digits, 10, 64)
		if !found || err != nil {
			malformed.Add(1)
			continue
		}
		emit(string(line.Key), visit{time, page})
	}
	return nil
}

func listPages(_ *mapreduce.Task, users iter.Seq2[string, iter.Seq[visit]], emit func(string, []string)) error {
	for user, visits := range users {
		var journey []string
		for v := range visits {
			if len(journey) >= *steps {
				break
			}
			journey = append(journey, v.page)
		}
		emit(user, journey)
	}
	return nil
}

func main() {
	mapreduce.Main(mapreduce.Job[string, visit]{
		Name:       "journeys",
		Source:     mapreduce.MapFrom(mapreduce.KeyValues("\t"), parseVisits),
		SortValues: true,
		Sink:       mapreduce.ReduceTo(mapreduce.Output[string, []string]{}, listPages),
	})
}
