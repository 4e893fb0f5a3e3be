package bundled

import (
	"encoding/binary"
	"flag"
	"math/bits"
	"strings"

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
					Input:   mapreduce.LineBlocks(),
					Map:     emitWords,
					Combine: mapreduce.Sum[int64],
					Output:  mapreduce.Output[[]byte, int64]{Compression: *compression},
				}, nil
			}
		},
	}
}

// stride is how many bytes one word of bits describes.
const stride = 64

// emitWords takes text that ends in white space. A branch on each byte would be
// mispredicted at every word's end, so it finds the edges as bits instead.
func emitWords(_ *mapreduce.Task, text []byte, emit func([]byte, int64)) error {
	var last [stride]byte
	start, carry := 0, uint64(1) // carry is 1 if the stride before ended in a space
	for base := 0; base < len(text); base += stride {
		next := text[base:]
		if len(next) < stride {
			next = append(append(last[:0], next...), padding[len(next):]...)
		}
		spaces := spaceBits((*[stride]byte)(next))
		afterSpace := spaces<<1 | carry
		starts, ends := afterSpace&^spaces, spaces&^afterSpace
		if carry == 0 && ends != 0 {
			emit(text[start:base+bits.TrailingZeros64(ends)], 1)
			ends &= ends - 1
		}
		for ; ends != 0; starts, ends = starts&(starts-1), ends&(ends-1) {
			emit(text[base+bits.TrailingZeros64(starts):base+bits.TrailingZeros64(ends)], 1)
		}
		if starts != 0 {
			start = base + bits.TrailingZeros64(starts)
		}
		carry = spaces >> (stride - 1)
	}
	return nil
}

var padding = strings.Repeat(" ", stride)

// spaceBits has a bit for each byte that is a space, or from tab to carriage return.
func spaceBits(text *[stride]byte) (spaces uint64) {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	for i := 0; i < stride; i += 8 {
		word := binary.LittleEndian.Uint64(text[i:])
		// With the top bits off, no sum carries into the next byte, and a top bit
		// comes on where a byte reaches a threshold.
		low := word &^ tops
		control := (low + (0x80-'\t')*ones) &^ (low + (0x7f-'\r')*ones)
		blank := ^((low ^ ' '*ones) + 0x7f*ones)
		found := (control | blank) &^ word & tops
		// The product gathers the eight top bits in its last byte.
		spaces |= found * 0x0002040810204081 >> 56 << i
	}
	return spaces
}
