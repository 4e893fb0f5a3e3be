package bundled

import (
	"bytes"
	"flag"
	"fmt"
	"hash/crc32"
	"iter"
	"math/big"
	"strings"

	"github.com/heddle/heddle/mapreduce"
)

func teraValidate() mapreduce.Command {
	return mapreduce.Command{
		Name:    "teravalidate",
		Summary: "Fail unless 100-byte records are in order, and write their checksum",
		Define: func(*flag.FlagSet) mapreduce.Builder {
			return func([]string) (mapreduce.Program, error) {
				return mapreduce.Job[string, stretch]{
					Source:   mapreduce.MapFrom(mapreduce.FixedLength(teraRecordSize), checkStretches),
					Reducers: 1,
					Sink:     mapreduce.ReduceTo(mapreduce.Output[string, string]{}, checkJoints),
				}, nil
			}
		},
	}
}

// A stretch is neighbouring records of one file that are in order. Its key is
// the file's path, a zero byte and the offset, so stretches sort as they lie.
type stretch struct {
	First, Last [teraKeySize]byte
	Offset, End int64
	// Checksum is the sum of the records' CRC-32s.
	Checksum uint64
}

// maxStretchBytes keeps a stretch's checksum from overflowing.
const maxStretchBytes = 1 << 30

func checkStretches(t *mapreduce.Task, records iter.Seq[[]byte], emit func(string, stretch)) error {
	var file string
	var s stretch
	flush := func() {
		if file != "" {
			emit(fmt.Sprintf("%s\x00%016x", file, s.Offset), s)
		}
	}
	for record := range records {
		key := [teraKeySize]byte(record)
		if path, offset := t.Position(); path != file || offset != s.End || s.End-s.Offset >= maxStretchBytes {
			flush()
			file, s = path, stretch{First: key, Offset: offset, End: offset}
		}
		if bytes.Compare(key[:], s.Last[:]) < 0 {
			return fmt.Errorf("the key %x is out of order: it follows %x", key, s.Last)
		}
		s.Last, s.End = key, s.End+teraRecordSize
		s.Checksum += uint64(crc32.ChecksumIEEE(record))
	}
	flush()
	return nil
}

func checkJoints(_ *mapreduce.Task, places iter.Seq2[string, iter.Seq[stretch]], emit func(string, string)) error {
	var last [teraKeySize]byte
	checksum := new(big.Int)
	for place, stretches := range places {
		for s := range stretches {
			if bytes.Compare(s.First[:], last[:]) < 0 {
				file, _, _ := strings.Cut(place, "\x00")
				return fmt.Errorf("the key %x at offset %d of %s is out of order: it follows %x", s.First, s.Offset, file, last)
			}
			last = s.Last
			checksum.Add(checksum, new(big.Int).SetUint64(s.Checksum))
		}
	}
	emit("checksum", checksum.Text(16))
	return nil
}
