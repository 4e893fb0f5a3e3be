// Journeys reads lines of "user TAB time page", and writes for each user the
// first pages that they visited, in order. It shows a secondary sort, a key with
// its own codec, a flag, a counter, and three different types of record.
package main

import (
	"cmp"
	"encoding/binary"
	"errors"
	"flag"
	"hash/crc32"
	"iter"
	"strconv"
	"strings"

	"github.com/heddle/heddle/mapreduce"
)

var steps = flag.Int("steps", 10, "the most pages to list for a user")

type visit struct {
	user string
	time uint64
}

type visitCodec struct{}

func (visitCodec) Append(dst []byte, v visit) []byte {
	return append(binary.AppendUvarint(dst, v.time), v.user...)
}

func (visitCodec) Decode(data []byte) (visit, error) {
	time, n := binary.Uvarint(data)
	if n <= 0 {
		return visit{}, errors.New("no time")
	}
	return visit{string(data[n:]), time}, nil
}

func parseVisits(t *mapreduce.Task, lines iter.Seq[mapreduce.Pair[[]byte, []byte]], emit func(visit, string)) error {
	malformed := t.Counter("Journeys", "Malformed lines")
	for line := range lines {
		digits, page, found := strings.Cut(string(line.Value), " ")
		time, err := strconv.ParseUint(digits, 10, 64)
		if !found || err != nil {
			malformed.Add(1)
			continue
		}
		emit(visit{string(line.Key), time}, page)
	}
	return nil
}

func listPages(_ *mapreduce.Task, users iter.Seq2[visit, iter.Seq[string]], emit func(string, []string)) error {
	for first, pages := range users {
		var journey []string
		for page := range pages {
			if len(journey) >= *steps {
				break
			}
			journey = append(journey, page)
		}
		emit(first.user, journey)
	}
	return nil
}

func byUser(a, b visit) int { return strings.Compare(a.user, b.user) }

func main() {
	mapreduce.Main(mapreduce.Job[visit, string]{
		Name:      "journeys",
		Source:    mapreduce.MapFrom(mapreduce.KeyValues("\t"), parseVisits),
		KeyCodec:  visitCodec{},
		Partition: func(v visit, reducers int) int { return int(crc32.ChecksumIEEE([]byte(v.user)) % uint32(reducers)) },
		Order:     func(a, b visit) int { return cmp.Or(byUser(a, b), cmp.Compare(a.time, b.time)) },
		Group:     byUser,
		Sink:      mapreduce.ReduceTo(mapreduce.Output[string, []string]{}, listPages),
	})
}
