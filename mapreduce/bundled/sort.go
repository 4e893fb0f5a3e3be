package bundled

import (
	"flag"

	"github.com/heddle/heddle/mapreduce"
)

func sortLines() mapreduce.Command {
	return mapreduce.Command{
		Name:    "sort",
		Summary: "Sort lines bytewise; the parts in name order are one sorted file",
		Define: func(flags *flag.FlagSet) mapreduce.Builder {
			compression := compressFlag(flags)
			return func([]string) (mapreduce.Program, error) {
				return mapreduce.Job[[]byte, nothing]{
					// Unlike Lines this keeps carriage returns, so no line changes.
					Input:      mapreduce.Delimited("\n"),
					Map:        keyOnly,
					TotalOrder: true,
					Output:     mapreduce.Output[[]byte, nothing]{Compression: *compression},
				}, nil
			}
		},
	}
}
