// Package words finds the words that ASCII white space separates. A branch on each
// byte would be mispredicted at every word's end, so it works on a bit for each byte.
package words

import (
	"encoding/binary"
	"math/bits"
)

// BlockSize is how many bytes one word of bits describes.
const BlockSize = 64

// AppendEdges appends the position at which each word of text starts, and the one after
// its end. Text begins at position, and within a word if edges has an odd length. It must
// be whole blocks, or else end in white space.
//
//	text   "to be  or "
//	edges  0 2 3 5 7 9
func AppendEdges(edges []uint32, text []byte, position int) []uint32 {
	whole := len(text) &^ (BlockSize - 1)
	edges = appendBlocks(edges, text[:whole], position)
	if whole == len(text) {
		return edges
	}
	var last [BlockSize]byte
	for i := copy(last[:], text[whole:]); i < BlockSize; i++ {
		last[i] = ' '
	}
	return appendBlocks(edges, last[:], position+whole)
}

// appendBlocksPortably is AppendEdges for whole blocks.
func appendBlocksPortably(edges []uint32, text []byte, position int) []uint32 {
	afterSpace := uint64(^len(edges) & 1)
	for ; len(text) >= BlockSize; text = text[BlockSize:] {
		var spaces uint64
		for i := 0; i < BlockSize; i += 8 {
			spaces = spaces>>8 | spaceBits(binary.LittleEndian.Uint64(text[i:]))
		}
		for changes := spaces ^ (spaces<<1 | afterSpace); changes != 0; changes &= changes - 1 {
			edges = append(edges, uint32(position+bits.TrailingZeros64(changes)))
		}
		afterSpace = spaces >> (BlockSize - 1)
		position += BlockSize
	}
	return edges
}

// spaceBits has a bit in its highest byte for each byte that is a space, or from tab to carriage return.
func spaceBits(eight uint64) uint64 {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	// With the top bits off, no sum carries into the next byte, and a top bit
	// comes on where a byte reaches a threshold.
	low := eight &^ tops
	control := (low + (0x80-'\t')*ones) &^ (low + (0x7f-'\r')*ones)
	blank := ^((low ^ ' '*ones) + 0x7f*ones)
	// The product gathers the eight top bits.
	return (control | blank) &^ eight & tops * 0x0002040810204081 & (0xff << 56)
}
