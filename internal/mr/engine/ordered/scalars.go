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

// appendInteger encodes n, and inverts the bits that are set in mask: all or none.
func appendInteger(dst []byte, n, mask uint64) []byte {
	if n < oneByteLimit {
		return append(dst, (zeroByte+byte(n))^byte(mask))
	}
	// Sizes vary too much to branch on, so all 8 bytes are stored and the excess is cut.
	size := (bits.Len64(n) + 7) >> 3
	dst = append(dst, (lastOneByte+byte(size))^byte(mask))
	return binary.BigEndian.AppendUint64(dst, (n^mask)<<((64-8*size)&63))[:len(dst)+size]
}

func appendInt(dst []byte, n int64) []byte { return appendInteger(dst, uint64(n^n>>63), uint64(n>>63)) }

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
