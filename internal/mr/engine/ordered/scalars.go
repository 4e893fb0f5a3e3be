package ordered

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"
)

// An integer starts with as many one bits as it has bytes, and then a zero bit:
//
//	below 1<<6    10nnnnnn
//	below 1<<13   110nnnnn nnnnnnnn
//	below 1<<48   11111110 and 6 bytes
//	the rest      11111111 and 8 bytes
//
// A negative one is the inverse of its complement. Each size covers a wide range, so that
// the keys of a table mostly have one, and their first bits serve a radix sort.
const shortIntegerBits = 48

// A window has room for any number. Sizes vary too much to branch on, so all of a
// window is loaded or stored, and the excess is ignored.
type window [windowSize]byte

const windowSize = 9

// putInteger encodes n, inverts the bits that are set in mask, which are all or none, and returns the size.
func (w *window) putInteger(n, mask uint64) int {
	if n >= 1<<shortIntegerBits {
		w[0] = ^byte(mask)
		binary.BigEndian.PutUint64(w[1:], n^mask)
		return windowSize
	}
	size := uint(bits.Len64(n)+7) / 7
	binary.BigEndian.PutUint64(w[:], n<<(-8*int(size)&63)^^(math.MaxUint64>>(size&63))^mask)
	return int(size)
}

// integer undoes putInteger.
func (w *window) integer(mask byte) (n uint64, size int) {
	n = binary.BigEndian.Uint64(w[:]) ^ uint64(int8(mask))
	negative := uint64(^int64(n) >> 63) // all bits or none
	size = bits.LeadingZeros64(^n ^ negative)
	if size >= 8 {
		return binary.BigEndian.Uint64(w[1:]) ^ uint64(int8(mask)), windowSize
	}
	return (n^negative)<<(size&63)>>(-7*size&63) ^ negative, size
}

func appendInt(dst []byte, n int64) []byte {
	dst = slices.Grow(dst, windowSize)
	end := len(dst)
	return dst[:end+(*window)(dst[end:end+windowSize]).putInteger(uint64(n^n>>63), uint64(n>>63))]
}

func invert(data []byte) {
	for i := range data {
		data[i] = ^data[i]
	}
}

// In a string, a zero byte is followed by one of these.
const (
	stringEnds   = 0x01
	stringGoesOn = 0xff
)

func appendString(dst []byte, s string) []byte {
	// A few bytes are copied sooner than two calls can search and move them.
	const few = 4
	for len(s) <= few {
		if s == "" {
			return append(dst, 0, stringEnds)
		}
		if s[0] == 0 {
			break
		}
		dst, s = append(dst, s[0]), s[1:]
	}
	for {
		zero := strings.IndexByte(s, 0)
		if zero < 0 {
			return append(append(dst, s...), 0, stringEnds)
		}
		dst, s = append(append(dst, s[:zero]...), 0, stringGoesOn), s[zero+1:]
	}
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

const signBit = 1 << 63

// floatWord returns a number that sorts as f does. Unless exact, it treats f as
// [cmp.Compare] does: the two zeros are one, and so are all NaNs, which come first.
func floatWord(f float64, exact bool) uint64 {
	switch word := math.Float64bits(f); {
	case !exact && math.IsNaN(f):
		return 0
	case !exact && f == 0:
		return signBit
	case word >= signBit:
		return ^word
	default:
		return word | signBit
	}
}

// wordFloat undoes floatWord.
func wordFloat(word uint64) float64 {
	if word < signBit {
		return math.Float64frombits(^word)
	}
	return math.Float64frombits(word &^ signBit)
}
