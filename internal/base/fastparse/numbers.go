// Package fastparse reads the usual spellings of numbers and times, eight bytes at a step.
//
// What a function accepts, it reads exactly as package strconv or time does. What
// it declines may still be valid, so the caller then asks those packages.
//
// The functions are fastest if the text has eight bytes of capacity past its end,
// as a part of a larger buffer does. Those bytes are loaded but have no effect. No
// other goroutine may be writing them.
package fastparse

import (
	"encoding/binary"
	"math"
	"math/bits"
)

const (
	// maxDigits always fit a uint64.
	maxDigits = 19
	// eachByte times a byte repeats that in all eight bytes of a word.
	eachByte = 0x0101010101010101
)

var powersOfTen = [maxDigits + 1]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// word returns eight bytes of text from i on, with the first lowest. Those past the end have any value.
func word(text []byte, i int) uint64 {
	if i+8 <= cap(text) {
		return binary.LittleEndian.Uint64(text[i : i+8])
	}
	var padded [8]byte
	copy(padded[:], text[i:])
	return binary.LittleEndian.Uint64(padded[:])
}

// nonDigits takes bytes from which '0' has been removed by exclusive or. It sets the top
// bit of the first that was no digit, and of none before that.
func nonDigits(w uint64) uint64 { return (w + (0x80-10)*eachByte | w) & (0x80 * eachByte) }

// value returns the number that eight digits make, with the most significant in the lowest
// byte. Each step joins neighbours: 1 2 3 4 5 6 7 8, then 12 34 56 78, then 1234 5678.
func value(w uint64) uint64 {
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return w * (10000<<32 + 1) >> 32
}

// appendDigits continues n with the digits from text[i] on, and returns where they end.
// The caller must count them to know that n has not overflowed.
func appendDigits(n uint64, text []byte, i int) (_ uint64, end int) {
	for {
		w := word(text, i) ^ '0'*eachByte
		count := min(bits.TrailingZeros64(nonDigits(w))>>3, len(text)-i)
		n = n*powersOfTen[count] + value(w<<uint(64-8*count))
		i += count
		if count < 8 {
			return n, i
		}
	}
}

func signLength(text []byte) int {
	if len(text) > 0 && text[0] == '-' {
		return 1
	}
	return 0
}

// LeadingInt reads an optional minus and all the digits that follow, from the start of
// text. It returns their length, or 0 if it declines. Leading zeros are allowed.
func LeadingInt(text []byte) (n int64, length int) {
	if len(text) >= 8 {
		w := binary.LittleEndian.Uint64(text) ^ '0'*eachByte
		if count := bits.TrailingZeros64(nonDigits(w)) >> 3; count > 0 && count < 8 {
			return int64(value(w << (uint(64-8*count) & 63))), count
		}
	}
	sign := signLength(text)
	size, end := appendDigits(0, text, sign)
	if end == sign || end-sign > maxDigits || size > math.MaxInt64 {
		return 0, 0
	}
	return int64(size) ^ -int64(sign) + int64(sign), end
}

// Int is [LeadingInt] for the whole of text.
func Int(text []byte) (n int64, ok bool) {
	if len(text) > 0 && len(text) <= 8 && cap(text) >= 8 {
		// The shift drops what follows the text, and puts zeros before it.
		w := (binary.LittleEndian.Uint64(text[:8]) ^ '0'*eachByte) << (uint(64-8*len(text)) & 63)
		if nonDigits(w) == 0 {
			return int64(value(w)), true
		}
	}
	n, length := LeadingInt(text)
	return n, length == len(text) && length > 0
}

// A Decimal is the number Digits / 10^Scale.
type Decimal struct {
	Digits   uint64
	Scale    int
	Negative bool
}

// LeadingDecimal reads an optional minus, digits, and perhaps the decimal mark and more
// digits, from the start of text. It returns their length, or 0 if it declines, as it
// does for more than 19 digits. It does not look for an exponent.
func LeadingDecimal(text []byte, mark byte) (d Decimal, length int) {
	sign := signLength(text)
	digits, end := appendDigits(0, text, sign)
	whole, scale := end-sign, 0
	if end < len(text) && text[end] == mark {
		start := end + 1
		digits, end = appendDigits(digits, text, start)
		scale = end - start
		if scale == 0 {
			return Decimal{}, 0
		}
	}
	if whole == 0 || whole+scale > maxDigits {
		return Decimal{}, 0
	}
	return Decimal{digits, scale, sign != 0}, end
}

// Float64 returns the nearest float. It declines a whole number that might be rounded.
func (d Decimal) Float64() (n float64, ok bool) {
	switch {
	case d.Digits <= 1<<53:
		// Both are exact as floats, so the quotient is rounded only once.
		n = float64(int64(d.Digits)) / float64(powersOfTen[d.Scale])
	case d.Scale == 0:
		return 0, false
	default:
		n = quotient(d.Digits, powersOfTen[d.Scale])
	}
	if d.Negative {
		n = -n
	}
	return n, true
}

// quotient returns the float nearest to a/b. It divides to at least 62 bits, and sets
// the lowest if there is a remainder, so that what is just over a half is not rounded as a tie.
func quotient(a, b uint64) float64 {
	shiftA, shiftB := bits.LeadingZeros64(a), bits.LeadingZeros64(b)
	a, b = a<<shiftA, b<<shiftB
	q, remainder := bits.Div64(a>>2, a<<62, b)
	const bias, fractionBits = 1023, 52
	return float64(int64(q|min(remainder, 1))) * math.Float64frombits(uint64(bias+shiftB-shiftA-62)<<fractionBits)
}

// Float32 returns the nearest float, or declines. It never rounds a whole number.
func (d Decimal) Float32() (n float32, ok bool) {
	// Up to these limits both operands are exact.
	if d.Digits > 1<<24 || d.Scale > 10 {
		return 0, false
	}
	n = float32(int64(d.Digits)) / float32(int64(powersOfTen[d.Scale]))
	if d.Negative {
		n = -n
	}
	return n, true
}
