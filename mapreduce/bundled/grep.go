package bundled

import (
	"flag"
	"iter"
	"regexp"

	"github.com/heddle/heddle/mapreduce"
)

func grep() mapreduce.Command {
	return mapreduce.Command{
		Name:      "grep",
		Summary:   "Write the lines that match a regular expression in Go's syntax",
		Arguments: []string{"PATTERN"},
		Define: func(flags *flag.FlagSet) mapreduce.Builder {
			count := flags.Bool("count-matches", false, "write each different match once, after its count and a tab")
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

func countMatches(pattern *regexp.Regexp, compression mapreduce.Compression) mapreduce.Job[[]byte, int64] {
	return mapreduce.Job[[]byte, int64]{
		Map: func(_ *mapreduce.Task, line []byte, emit func([]byte, int64)) error {
			for _, match := range pattern.FindAll(line, -1) {
				emit(match, 1)
			}
			return nil
		},
		Combine: mapreduce.Sum[int64],
		Sink:    mapreduce.ReduceTo(mapreduce.Output[int64, []byte]{Compression: compression}, countFirst),
	}
}

func countFirst(_ *mapreduce.Task, matches iter.Seq2[[]byte, iter.Seq[int64]], emit func(int64, []byte)) error {
	for match, counts := range matches {
		var total int64
		for count := range counts {
			total += count
		}
		emit(total, match)
	}
	return nil
}
