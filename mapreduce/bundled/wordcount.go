package bundled

import (
	"flag"

	"github.com/heddle/heddle/mapreduce"
)

func wordCount() mapreduce.Command {
	return mapreduce.Command{
		Name:    "wordcount",
		Summary: "Count the words, which ASCII white space separates",
		Define: func(flags *flag.FlagSet) mapreduce.Builder {
			compression := compressFlag(flags)
			return func([]string) (mapreduce.Program, error) {
				return mapreduce.Job[[]byte, int64]{
					Map:     emitWords,
					Combine: mapreduce.Sum[int64],
					Output:  mapreduce.Output[[]byte, int64]{Compression: *compression},
				}, nil
			}
		},
	}
}

func emitWords(_ *mapreduce.Task, text []byte, emit func([]byte, int64)) error {
	start := 0
	for i, b := range text {
		if b == ' ' || '\t' <= b && b <= '\r' {
			if i > start {
				emit(text[start:i], 1)
			}
			start = i + 1
		}
	}
	if start < len(text) {
		emit(text[start:], 1)
	}
	return nil
}
