// Package vint has the integers of variable length that Hadoop's Writables use.
package vint

import "math/bits"

// A vint from -112 to 127 is one byte. Any other starts with a byte below -112
// that gives its sign and how many big-endian bytes follow; a negative number
// is stored complemented.
const (
	positiveBase = -112
	negativeBase = -120
)

// MaxLength is that of the longest.
const MaxLength = 9

// Append adds a number to b.
func Append(b []byte, v int64) []byte {
	if v >= positiveBase && v <= 127 {
		return append(b, byte(v))
	}
	base := positiveBase
	if v < 0 {
		v, base = ^v, negativeBase
	}
	n := (bits.Len64(uint64(v)) + 7) / 8
	b = append(b, byte(base-n))
	for n--; n >= 0; n-- {
		b = append(b, byte(v>>(8*n)))
	}
	return b
}

// Decode returns the number and its length, which is 0 if b is too short.
func Decode(b []byte) (v int64, n int) {
	if len(b) == 0 {
		return 0, 0
	}
	first := int(int8(b[0]))
	if first >= positiveBase {
		return int64(first), 1
	}
	n = positiveBase - first
	if first < negativeBase {
		n = negativeBase - first
	}
	if len(b) <= n {
		return 0, 0
	}
	for _, digit := range b[1 : 1+n] {
		v = v<<8 | int64(digit)
	}
	if first < negativeBase {
		v = ^v
	}
	return v, 1 + n
}
