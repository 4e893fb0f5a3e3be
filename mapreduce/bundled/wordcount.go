package bundled

import (
	"flag"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/bundled/internal/words"
)

func wordCount() mapreduce.Command {
	return mapreduce.Command{
		Name:    "wordcount",
		Summary: "Count the words, which ASCII white space separates",
		Define: func(flags *flag.FlagSet) mapreduce.Builder {
			compression := compressFlag(flags)
			return func([]string) (mapreduce.Program, error) {
				return mapreduce.Job[[]byte, int64]{
					Input:   mapreduce.LineBlocks(),
					Map:     emitWords,
					Combine: mapreduce.Sum[int64],
					Output:  mapreduce.Output[[]byte, int64]{Compression: *compression},
				}, nil
			}
		},
	}
}

// pieceSize is so small that a piece's edges stay in the processor's first cache.
const pieceSize = 32 * words.BlockSize

// emitWords takes text that ends in white space.
func emitWords(_ *mapreduce.Task, text []byte, emit func([]byte, int64)) error {
	edges := make([]uint32, 0, 1+pieceSize)
	for at := 0; at < len(text); at += pieceSize {
		edges = words.AppendEdges(edges, text[at:min(len(text), at+pieceSize)], at)
		for i := 1; i < len(edges); i += 2 {
			emit(text[edges[i-1]:edges[i]], 1)
		}
		// The last word may go on in the next piece.
		edges = append(edges[:0], edges[len(edges)&^1:]...)
	}
	return nil
}
