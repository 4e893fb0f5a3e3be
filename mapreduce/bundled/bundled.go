// Package bundled holds the jobs that come with Heddle. They reach it through
// package mapreduce alone, and so double as its examples.
package bundled

import (
	"flag"

	"github.com/heddle/heddle/mapreduce"
)

// Commands returns the jobs of "heddle mr".
func Commands() []mapreduce.Command {
	return []mapreduce.Command{wordCount(), grep(), sortLines(), teraGen(), teraSort(), teraValidate()}
}

type nothing = struct{}

func compressFlag(flags *flag.FlagSet) *mapreduce.Compression {
	return (*mapreduce.Compression)(
		flags.String("compress", "", "compress the output with this `codec`: gzip, bzip2, deflate, zstd, snappy or lz4"))
}

// keyOnly is the Map that makes each record a key.
func keyOnly(_ *mapreduce.Task, record []byte, emit func([]byte, nothing)) error {
	emit(record, nothing{})
	return nil
}
