package runs

import (
	"encoding/binary"
	"math/bits"
)

// MaxRecordOverhead is the most that encoding adds to a key and its value.
const MaxRecordOverhead = 2 * binary.MaxVarintLen32

// PutRecord encodes a record at the start of dst, which must have room for the
// key, the value and MaxRecordOverhead, and returns the size of the encoding.
func PutRecord(dst, key, value []byte) int {
	n := 2
	if len(key)|len(value) < 0x80 {
		dst[0], dst[1] = byte(len(key)), byte(len(value))
	} else {
		n = putSizes(dst, key, value)
	}
	n += copy(dst[n:], key)
	if len(value) > 0 {
		n += copy(dst[n:], value)
	}
	return n
}

func putSizes(dst, key, value []byte) int {
	n := binary.PutUvarint(dst, uint64(len(key)))
	return n + binary.PutUvarint(dst[n:], uint64(len(value)))
}

// ParseRecord decodes the record at the start of src and returns the size of
// its encoding, which is 0 if src does not start with a whole record.
func ParseRecord(src []byte) (key, value []byte, size int) {
	if mid, end := ShortRecord(src); end > 0 {
		return src[2:mid], src[mid:end], end
	}
	return parseLongRecord(src)
}

// MaxShortSize is the longest key or value of a [ShortRecord], which has their sizes in its first two bytes.
const MaxShortSize = 0x7f

// ShortRecord is the usual case of [ParseRecord], small enough to be inlined. The
// key is src[2:mid] and the value src[mid:end], unless end is 0.
func ShortRecord(src []byte) (mid, end int) {
	if len(src) < 2 || src[0]|src[1] >= 0x80 {
		return 0, 0
	}
	mid = 2 + int(src[0])
	end = mid + int(src[1])
	if end > len(src) {
		return 0, 0
	}
	return mid, end
}

func parseLongRecord(src []byte) (key, value []byte, size int) {
	keySize, a := binary.Uvarint(src)
	if a <= 0 || keySize > MaxRecord {
		return nil, nil, 0
	}
	valueSize, b := binary.Uvarint(src[a:])
	if b <= 0 || valueSize > MaxRecord || keySize+valueSize > uint64(len(src)-a-b) {
		return nil, nil, 0
	}
	mid := a + b + int(keySize)
	end := mid + int(valueSize)
	return src[a+b : mid], src[mid:end], end
}

// PrefixBytes is how many bytes of a key its Prefix holds.
const PrefixBytes = 7

// A Prefix stands in for a key in bytewise comparisons. It holds the key's
// first seven bytes, padded with zeros, and then its length, capped at eight.
// Unequal prefixes order as their keys do; equal ones mean equal keys unless
// they are Partial.
type Prefix uint64

// PrefixOf returns the prefix of key.
func PrefixOf(key []byte) Prefix {
	if len(key) > PrefixBytes {
		return Prefix(binary.BigEndian.Uint64(key)&^0xff | (PrefixBytes + 1))
	}
	p := Prefix(len(key))
	for i, b := range key {
		p |= Prefix(b) << ((56 - 8*i) & 63)
	}
	return p
}

// Partial reports whether the key goes on beyond the prefix.
func (p Prefix) Partial() bool { return byte(p) == PrefixBytes+1 }

// CommonLength is the length of the start that a and b share.
func CommonLength(a, b []byte) int {
	n := min(len(a), len(b))
	if n < 8 {
		i := 0
		for i < n && a[i] == b[i] {
			i++
		}
		return i
	}
	// The last word overlaps the one before.
	for i := 0; ; i = min(i+8, n-8) {
		x := binary.LittleEndian.Uint64(a[i:i+8]) ^ binary.LittleEndian.Uint64(b[i:i+8])
		if x != 0 || i == n-8 {
			return i + bits.TrailingZeros64(x)/8
		}
	}
}
