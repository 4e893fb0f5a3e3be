package bundled

import (
	"flag"
	"io"

	"github.com/heddle/heddle/mapreduce"
)

// A record of the sort benchmark starts with its key.
const (
	teraRecordSize = 100
	teraKeySize    = 10
)

func teraSort() mapreduce.Command {
	return mapreduce.Command{
		Name:    "terasort",
		Summary: "Sort the sort benchmark's 100-byte records",
		Define: func(*flag.FlagSet) mapreduce.Builder {
			return func([]string) (mapreduce.Program, error) {
				return mapreduce.Job[[]byte, nothing]{
					Input:      mapreduce.FixedLength(teraRecordSize),
					Map:        keyOnly,
					TotalOrder: true,
					Output:     mapreduce.Output[[]byte, nothing]{Format: bare{}},
				}, nil
			}
		},
	}
}

// bare is the format that writes keys with nothing between them.
type bare struct{ w io.Writer }

func (bare) NewWriter(w io.Writer) (mapreduce.Writer[[]byte, nothing], error) { return bare{w}, nil }

func (b bare) Write(record []byte, _ nothing) error {
	_, err := b.w.Write(record)
	return err
}

func (bare) Close() error { return nil }
