package bundled

import (
	"encoding/binary"
	"flag"
	"fmt"
	"iter"
	"math/bits"
	"strconv"

	"github.com/heddle/heddle/mapreduce"
)

func teraGen() mapreduce.Command {
	return mapreduce.Command{
		Name:      "teragen",
		Summary:   "Generate the sort benchmark's 100-byte records",
		Arguments: []string{"ROWS"},
		NoInput:   true,
		Define: func(*flag.FlagSet) mapreduce.Builder {
			return func(arguments []string) (mapreduce.Program, error) {
				rows, err := strconv.ParseUint(arguments[0], 10, 63)
				if err != nil {
					return nil, fmt.Errorf("ROWS must be a whole number from 0 up, not %q", arguments[0])
				}
				return mapreduce.Job[[]byte, nothing]{
					Source:  mapreduce.MapFrom(mapreduce.Rows(int64(rows)), generate),
					MapOnly: true,
					Output:  mapreduce.Output[[]byte, nothing]{Format: bare{}},
				}, nil
			}
		},
	}
}

func generate(_ *mapreduce.Task, rows iter.Seq[int64], emit func([]byte, nothing)) error {
	var random uint128
	var next int64
	record := make([]byte, 0, teraRecordSize)
	for row := range rows {
		if row != next {
			random = randomAfter(row)
		}
		random, next = random.times(multiplier).plus(increment), row+1
		emit(appendRecord(record, row, random), nothing{})
	}
	return nil
}

// appendRecord lays out the benchmark's binary record: the key, the row's number
// and a filler, between fixed marks.
func appendRecord(dst []byte, row int64, random uint128) []byte {
	const hexDigits = "0123456789ABCDEF"
	dst = binary.BigEndian.AppendUint64(dst, random.hi)
	dst = binary.BigEndian.AppendUint16(dst, uint16(random.lo>>48))
	dst = append(dst, "\x00\x110000000000000000"...)
	for shift := 60; shift >= 0; shift -= 4 {
		dst = append(dst, hexDigits[row>>shift&0xf])
	}
	dst = append(dst, "\x88\x99\xaa\xbb"...)
	for shift := 44; shift >= 0; shift -= 4 {
		digit := hexDigits[random.lo>>shift&0xf]
		dst = append(dst, digit, digit, digit, digit)
	}
	return append(dst, "\xcc\xdd\xee\xff"...)
}

// The benchmark's random numbers are a linear congruential sequence from zero.
var (
	multiplier = uint128{0x2360ed051fc65da4, 0x4385df649fccf645}
	increment  = uint128{0x4a696d4772617952, 0x4950202020202001}
)

// randomAfter takes so many steps by repeatedly doubling the stride.
func randomAfter(steps int64) (random uint128) {
	for a, c := multiplier, increment; steps > 0; steps >>= 1 {
		if steps&1 == 1 {
			random = random.times(a).plus(c)
		}
		a, c = a.times(a), c.times(a).plus(c)
	}
	return random
}

type uint128 struct{ hi, lo uint64 }

func (x uint128) times(y uint128) uint128 {
	hi, lo := bits.Mul64(x.lo, y.lo)
	return uint128{hi + x.hi*y.lo + x.lo*y.hi, lo}
}

func (x uint128) plus(y uint128) uint128 {
	lo, carry := bits.Add64(x.lo, y.lo, 0)
	return uint128{x.hi + y.hi + carry, lo}
}
