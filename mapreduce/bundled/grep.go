package bundled

import (
	"flag"
	"regexp"

	"github.com/heddle/heddle/mapreduce"
)

func grep() mapreduce.Command {
	return mapreduce.Command{
		Name:      "grep",
		Summary:   "Write the lines that match a regular expression in Go's syntax",
		Arguments: []string{"PATTERN"},
		Define: func(flags *flag.FlagSet) mapreduce.Builder {
			count := flags.Bool("count-matches", false, "write each different match once, after its count and a tab, commonest first")
			compression := compressFlag(flags)
			return func(arguments []string) (mapreduce.Program, error) {
				pattern, err := regexp.Compile(arguments[0])
				switch {
				case err != nil:
					return nil, err
				case *count:
					return countMatches(pattern, *compression), nil
				default:
					return matchingLines(pattern, *compression), nil
				}
			}
		},
	}
}

func matchingLines(pattern *regexp.Regexp, compression mapreduce.Compression) mapreduce.Job[[]byte, nothing] {
	return mapreduce.Job[[]byte, nothing]{
		Map: func(_ *mapreduce.Task, line []byte, emit func([]byte, nothing)) error {
			if pattern.Match(line) {
				emit(line, nothing{})
			}
			return nil
		},
		MapOnly: true,
		Output:  mapreduce.Output[[]byte, nothing]{Compression: compression},
	}
}

// A tally sorts with the commonest match first.
type tally struct {
	Count int64 `heddle:"desc"`
	Match []byte
}

func countMatches(pattern *regexp.Regexp, compression mapreduce.Compression) mapreduce.Job[tally, nothing] {
	counts := mapreduce.StageOf(mapreduce.Job[[]byte, int64]{
		Name: "count",
		Map: func(_ *mapreduce.Task, line []byte, emit func([]byte, int64)) error {
			for _, match := range pattern.FindAll(line, -1) {
				emit(match, 1)
			}
			return nil
		},
		Combine: mapreduce.Sum[int64],
	})
	return mapreduce.Job[tally, nothing]{
		Name: "sort",
		Source: mapreduce.MapStage(counts, func(_ *mapreduce.Task, match []byte, count int64, emit func(tally, nothing)) error {
			emit(tally{count, match}, nothing{})
			return nil
		}),
		Reducers: 1,
		Output:   mapreduce.Output[tally, nothing]{Compression: compression},
	}
}
