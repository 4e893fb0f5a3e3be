// Package jsonscan finds where the parts of a JSON text end, and checks their syntax.
//
// It accepts the UTF-8 that [encoding/json.Valid] does, so a name may be repeated and an escape
// may be half a surrogate pair. It also takes NaN, Infinity and -Infinity for numbers, as Python
// and DuckDB write them. It keeps no state, and does not say what is wrong: ask a library.
//
// Each function takes an offset in the text and returns a later one, or [Invalid].
package jsonscan

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

const (
	// Invalid is the offset that stands for a fault in the syntax, or for text that is cut short.
	Invalid = -1

	// maxDepth is that of encoding/json.
	maxDepth = 10000
	// eachByte times a byte repeats that in all eight bytes of a word.
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
)

// Value returns the end of the value that starts at an offset, within depth objects and arrays.
func Value(text []byte, at, depth int) (end int) {
	if at >= len(text) {
		return Invalid
	}
	switch text[at] {
	case '"':
		end, _ = String(text, at)
		return end
	case '{', '[':
		return container(text, at, depth+1)
	case 't':
		return literal(text, at, "true")
	case 'f':
		return literal(text, at, "false")
	case 'n':
		return literal(text, at, "null")
	}
	return Number(text, at)
}

func literal(text []byte, at int, word string) (end int) {
	end = at + len(word)
	if end > len(text) || string(text[at:end]) != word {
		return Invalid
	}
	return end
}

func container(text []byte, at, depth int) (end int) {
	if depth > maxDepth {
		return Invalid
	}
	closing := text[at] + ('}' - '{')
	at, more := First(text, at)
	for more {
		if closing == '}' {
			if _, at = Name(text, at); at == Invalid {
				return Invalid
			}
		}
		if at = Value(text, at, depth); at == Invalid {
			return Invalid
		}
		at, more = Next(text, at, closing)
	}
	return at
}

// First takes the offset of an opening bracket. It returns the start of the first
// member or element, or else, with more false, the end of the object or array.
func First(text []byte, at int) (next int, more bool) {
	next = space(text, at+1)
	switch {
	case next >= len(text):
		return Invalid, false
	case text[next] == text[at]+('}'-'{'):
		return next + 1, false
	}
	return next, true
}

// Next is [First] for the end of a member or element. closing is the bracket that may follow.
func Next(text []byte, at int, closing byte) (next int, more bool) {
	at = space(text, at)
	if at < len(text) && text[at] == closing {
		return at + 1, false
	}
	next = after(text, at, ',')
	return next, next != Invalid
}

// Name takes the start of a member. It returns the end of its name, and the start of its value.
func Name(text []byte, at int) (end, value int) {
	if end, _ = String(text, at); end == Invalid {
		return Invalid, Invalid
	}
	return end, after(text, space(text, end), ':')
}

// after returns the start of what follows a separator.
func after(text []byte, at int, separator byte) int {
	if at < len(text) && text[at] == separator {
		if at = space(text, at+1); at < len(text) {
			return at
		}
	}
	return Invalid
}

func space(text []byte, at int) (end int) {
	const spaces uint64 = 1<<' ' | 1<<'\t' | 1<<'\n' | 1<<'\r'
	for at < len(text) && text[at] <= ' ' && spaces>>text[at]&1 != 0 {
		at++
	}
	return at
}

// String returns the end of a string, after its closing quote, and whether it has escapes.
func String(text []byte, at int) (end int, escaped bool) {
	if at >= len(text) || text[at] != '"' {
		return Invalid, false
	}
	// all may include a few bytes after the string, which at worst cause a needless check.
	var all uint64
	for end = at + 1; ; {
		w := word(text, end)
		all |= w
		found := unusual(w)
		if found == 0 {
			end += 8
			continue
		}
		end += bits.TrailingZeros64(found) >> 3
		if uint(end) < uint(len(text)) && text[end] == '"' {
			break
		}
		if end, escaped = escape(text, end), true; end == Invalid {
			return Invalid, false
		}
	}
	if all&topBits != 0 && !utf8.Valid(text[at:end]) {
		return Invalid, false
	}
	return end + 1, escaped
}

// word returns eight bytes from an offset, with the first lowest. Those past the end are zero.
func word(text []byte, at int) (w uint64) {
	last := len(text) - 8
	if at <= last {
		return binary.LittleEndian.Uint64(text[at : at+8])
	} else if last >= 0 {
		return binary.LittleEndian.Uint64(text[last:]) >> uint(8*(at-last))
	}
	for i, c := range text {
		w |= uint64(c) << uint(8*(i-at))
	}
	return w
}

// unusual sets the top bit of the first quote, backslash or control character in a word, and of
// no byte before that. Subtracting n from an ASCII byte sets its top bit only if it is less than n.
// An exclusive or first moves the quote to 0x20, next to the control characters, and the backslash to 0.
func unusual(w uint64) uint64 {
	quotesAndControls := (w ^ ('"'^0x20)*eachByte) - 0x21*eachByte
	backslashes := (w ^ '\\'*eachByte) - eachByte
	return (quotesAndControls | backslashes) &^ w & topBits
}

func escape(text []byte, at int) (end int) {
	if at+1 >= len(text) || text[at] != '\\' {
		return Invalid
	}
	switch text[at+1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return at + 2
	case 'u':
		if code := text[at+2:]; len(code) >= 4 && isHex[code[0]] && isHex[code[1]] && isHex[code[2]] && isHex[code[3]] {
			return at + 6
		}
	}
	return Invalid
}

var isHex = func() (is [256]bool) {
	for _, c := range "0123456789abcdefABCDEF" {
		is[c] = true
	}
	return is
}()

// Number returns the end of a number. That of 01 is after the 0.
func Number(text []byte, at int) (end int) {
	// Most are short, whole and positive.
	w := word(text, at)
	if n := leadingDigits(w); n > 0 && n < 8 && byte(w) != '0' {
		if next := byte(w >> (8 * n)); next == ',' || next == '}' || next == ']' {
			return at + n
		}
	}
	start := at
	if at < len(text) && text[at] == '-' {
		at++
	}
	if at < len(text) && text[at] == '0' {
		at++
	} else if at = digits(text, at); at == Invalid {
		return nonFinite(text, start)
	}
	if at < len(text) && text[at] == '.' {
		if at = digits(text, at+1); at == Invalid {
			return Invalid
		}
	}
	if at >= len(text) || text[at] != 'e' && text[at] != 'E' {
		return at
	}
	at++
	if at < len(text) && (text[at] == '+' || text[at] == '-') {
		at++
	}
	return digits(text, at)
}

func nonFinite(text []byte, at int) (end int) {
	return max(literal(text, at, "NaN"), literal(text, at, "Infinity"), literal(text, at, "-Infinity"))
}

// digits returns the end of one or more.
func digits(text []byte, at int) (end int) {
	end = at
	for n := 8; n == 8; end += n {
		n = leadingDigits(word(text, end))
	}
	if end == at {
		return Invalid
	}
	return end
}

func leadingDigits(w uint64) int {
	// Digits become 0 to 9, the only bytes that are below 0x80 both before and after the addition.
	w ^= '0' * eachByte
	return bits.TrailingZeros64((w+(0x80-10)*eachByte|w)&topBits) >> 3
}
