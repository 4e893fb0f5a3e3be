package ordered

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strings"
)

// An integer below oneByteLimit takes one byte, from zeroByte up. A greater one
// has a byte beyond those, which counts the bytes that follow. A negative one is
// the inverse of its complement:
//
//	-257  06 fe ff      0  80        120  f8 78
//	  -1  7f          119  f7        256  f9 01 00
const (
	zeroByte     = 0x80
	oneByteLimit = 0x100 - zeroByte - 8
	lastOneByte  = zeroByte + oneByteLimit - 1
)

// A window has room for any number. Sizes vary too much to branch on, so all of a
// window is loaded or stored, and the excess is ignored.
type window [windowSize]byte

const windowSize = 9

// putInteger encodes n, inverts the bits that are set in mask, which are all or none, and returns the size.
func (w *window) putInteger(n, mask uint64) int {
	if n < oneByteLimit {
		w[0] = (zeroByte + byte(n)) ^ byte(mask)
		return 1
	}
	size := uint(bits.Len64(n)+7) / 8
	w[0] = (lastOneByte + byte(size)) ^ byte(mask)
	binary.BigEndian.PutUint64(w[1:], (n^mask)<<(-8*int(size)&63))
	return 1 + int(size)
}

// integer undoes putInteger.
func (w *window) integer(mask byte) (n uint64, size int) {
	negative := uint64(^(int8(w[0]^mask) >> 7)) // all bits or none
	mask ^= byte(negative)
	size = int(w[0]^mask) - lastOneByte
	if size <= 0 {
		return uint64(size+oneByteLimit-1) ^ negative, 1
	}
	return (binary.BigEndian.Uint64(w[1:])^uint64(int8(mask)))>>(-8*size&63) ^ negative, 1 + size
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
