package keyfield

import (
	"bytes"
	"encoding/binary"
	"math"
	"unicode"
)

// The first byte of an encoded field.
const (
	missing byte = iota
	negative
	present
)

const trailerSize = 4

// AppendSortKey appends an encoding of key whose bytewise order is the order
// that the options ask for. Fields are thus found once a record and not once a
// comparison, and the engine sorts on its fast path.
//
// The encoding is each field, then the key itself, then where the key starts.
// Keys that the options tie therefore stay distinct, and equal ones adjacent.
func (f *Fields) AppendSortKey(dst, key []byte) []byte {
	base := len(dst)
	dst = f.AppendFields(dst, key)
	keyStart := len(dst) - base
	return binary.BigEndian.AppendUint32(append(dst, key...), uint32(keyStart))
}

// AppendFields appends the start of a sort key, which is the same for all keys
// that the options tie.
func (f *Fields) AppendFields(dst, key []byte) []byte {
	if f.IsEmpty() {
		return appendText(dst, key)
	}
	for _, s := range f.specs {
		start := len(dst)
		switch field, ok := f.cut(key, s); {
		case !ok:
			dst = append(dst, missing)
		case s.numeric:
			dst = parseNumber(field).append(dst)
		default:
			dst = appendText(dst, field)
		}
		if s.reverse {
			invert(dst[start:])
		}
	}
	return dst
}

// Original returns the key within a sort key.
func Original(sortKey []byte) []byte {
	end := len(sortKey) - trailerSize
	return sortKey[binary.BigEndian.Uint32(sortKey[end:]):end]
}

// Spell is [Original] for a sort key that may have been cut short. It then
// returns the text among what is left.
func Spell(sortKey []byte) []byte {
	end := len(sortKey) - trailerSize
	if end >= 0 && int(binary.BigEndian.Uint32(sortKey[end:])) <= end {
		return Original(sortKey)
	}
	return bytes.TrimFunc(bytes.ToValidUTF8(sortKey, nil), unicode.IsControl)
}

// appendText ends the field with a zero byte, and so escapes bytes 0 and 1.
func appendText(dst, field []byte) []byte {
	dst = append(dst, present)
	for _, c := range field {
		if c <= 1 {
			dst, c = append(dst, 1), c+1
		}
		dst = append(dst, c)
	}
	return append(dst, 0)
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// A number is a decimal of any precision, without its idle zeros.
type number struct {
	negative        bool
	whole, fraction []byte
	// tie orders equal values as Hadoop does: by the byte after the digits, or
	// else by the first. So 007 precedes 7, and words go by their first letter.
	tie byte
}

func parseNumber(field []byte) (n number) {
	if len(field) == 0 {
		return n
	}
	rest, negative := bytes.CutPrefix(field, []byte("-"))
	n.whole, rest = cutDigits(bytes.TrimLeft(rest, "0"))
	after, dotted := bytes.CutPrefix(rest, []byte("."))
	if dotted {
		n.fraction, _ = cutDigits(after)
		n.fraction = bytes.TrimRight(n.fraction, "0")
	}
	n.negative = negative && len(n.whole)+len(n.fraction) > 0
	switch {
	case len(rest) > 0 && !dotted:
		n.tie = rest[0]
	case n.negative:
		n.tie = '-'
	case len(n.whole) == 0:
		n.tie = '0'
	case dotted:
		n.tie = n.whole[0]
	default:
		n.tie = field[0]
	}
	return n
}

func cutDigits(b []byte) (digits, rest []byte) {
	i := 0
	for i < len(b) && '0' <= b[i] && b[i] <= '9' {
		i++
	}
	return b[:i], b[i:]
}

func (n number) append(dst []byte) []byte {
	start := len(dst)
	dst = append(dst, present, byte(min(len(n.whole), math.MaxUint8)))
	if len(n.whole) >= math.MaxUint8 {
		dst = binary.BigEndian.AppendUint32(dst, uint32(len(n.whole)))
	}
	const signBit = 0x80 // Java's bytes are signed
	dst = append(append(append(dst, n.whole...), n.fraction...), 0, n.tie^signBit)
	if n.negative {
		invert(dst[start:])
		dst[start] = negative
	}
	return dst
}
