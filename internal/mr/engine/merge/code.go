package merge

import (
	"encoding/binary"
	"math/bits"
)

// A code stands for a source's current key in the tree. It is an offset-value
// code: it says how the key differs from a base, which is a key that is no greater.
//
// Keys are cut into columns of 11 bytes. A column has a size, which is 12 if the
// key goes on. The offset counts the leading columns in which key and base are
// equal and go on, and the value is the key's next column. With columns of 3
// bytes and the base "abcdefg":
//
//	key         offset  value
//	abcdefx     2       "x", size 1
//	abcdxyzz    1       "dxy", size 4
//	abx         0       "abx", size 3
//
// Of two keys with one base, the one with the greater offset is less, and else the
// one with the lesser value. The greater key's code is then also right with the
// lesser key as its base. So only keys with equal codes have to be read, however
// long a start they all share.
//
// From the highest bit, a code has lastOffset minus the offset (8 bits), the
// column's bytes (88) and size (4), and the number of the source (28). Codes
// therefore compare as numbers, and the earlier source wins a tie.
type code struct{ hi, lo uint64 }

const (
	columnBytes = 11
	// lastOffset stands for any greater offset too.
	lastOffset = 254
	sourceBits = 28
	// goesOn is the size of a column that is not its key's last, in its place in lo.
	goesOn = (columnBytes + 1) << sourceBits
	// exhausted is the hi of a source with no more keys, and above any other.
	exhausted = (lastOffset + 1) << 56
)

// columnMasks[size] keeps the bytes of a column of that size.
var columnMasks = func() (masks [columnBytes + 2]code) {
	for size := range masks {
		bytes := min(size, columnBytes)
		masks[size] = code{^(^uint64(0) >> (8 * bytes)) >> 8, ^(^uint64(0) >> (8 * max(0, bytes-7)))}
	}
	return masks
}()

func codeOf(key []byte, offset int, source uint64) code {
	column := key[offset*columnBytes:]
	size := min(len(column), columnBytes+1)
	// Sizes vary too much to branch on, so spare capacity is loaded and masked.
	if cap(column) < columnBytes {
		column = append(make([]byte, 0, columnBytes), column...)
	}
	return code{
		uint64(lastOffset-offset)<<56 | binary.BigEndian.Uint64(column[:8])>>8&columnMasks[size].hi,
		uint64(binary.BigEndian.Uint32(column[7:columnBytes]))<<32&columnMasks[size].lo | uint64(size)<<sourceBits | source,
	}
}

// offsetOf is the offset of one key from another, given the length of the start that they share.
func offsetOf(a, b []byte, common int) int {
	return int(min(uint(max(0, min(common, len(a)-1, len(b)-1)))/columnBytes, lastOffset))
}

func (c code) source() uint64 { return c.lo & (1<<sourceBits - 1) }

func (c code) offset() int { return lastOffset - int(c.hi>>56) }

// tied reports whether the keys of two codes have to be read to find their order.
func (c code) tied(other code) bool {
	const size = 15 << sourceBits
	return (c.hi^other.hi)|(c.lo^other.lo)>>sourceBits|(c.lo&size^goesOn) == 0
}

// sorted returns the lesser of two codes first. A branch on which that is would
// often be mispredicted, so they change places by arithmetic.
func sorted(a, b code) (lesser, greater code) {
	_, swap := bits.Sub64(b.lo, a.lo, 0)
	_, swap = bits.Sub64(b.hi, a.hi, swap)
	hi, lo := (a.hi^b.hi)&-swap, (a.lo^b.lo)&-swap
	return code{a.hi ^ hi, a.lo ^ lo}, code{b.hi ^ hi, b.lo ^ lo}
}
