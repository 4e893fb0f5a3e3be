package ordered

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
)

// An integer below oneByteLimit takes one byte, from zeroByte up. A greater one
// has a byte beyond those, which counts the bytes that follow. A negative one is
// the inverse of its complement.
const (
	zeroByte     = 0x80
	oneByteLimit = 0x100 - zeroByte - 8
	lastOneByte  = zeroByte + oneByteLimit - 1
)

func appendUint(dst []byte, n uint64) []byte {
	if n < oneByteLimit {
		return append(dst, zeroByte+byte(n))
	}
	size := (bits.Len64(n) + 7) / 8
	var word [8]byte
	binary.BigEndian.PutUint64(word[:], n)
	return append(append(dst, lastOneByte+byte(size)), word[8-size:]...)
}

func appendInt(dst []byte, n int64) []byte {
	if n >= 0 {
		return appendUint(dst, uint64(n))
	}
	start := len(dst)
	dst = appendUint(dst, uint64(^n))
	invert(dst[start:])
	return dst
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
	for {
		before, after, found := strings.Cut(s, "\x00")
		if !found {
			return append(append(dst, s...), 0, stringEnds)
		}
		dst, s = append(append(dst, before...), 0, stringGoesOn), after
	}
}

func appendBool(dst []byte, b bool) []byte {
	if b {
		return append(dst, 1)
	}
	return append(dst, 0)
}

const signBit = 1 << 63

// FloatWord returns a number that sorts as f does. Unless exact, it treats f as
// [cmp.Compare] does: the two zeros are one, and so are all NaNs, which come first.
func FloatWord(f float64, exact bool) uint64 {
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

// WordFloat undoes [FloatWord].
func WordFloat(word uint64) float64 {
	if word < signBit {
		return math.Float64frombits(^word)
	}
	return math.Float64frombits(word &^ signBit)
}
