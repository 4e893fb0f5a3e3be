package csvfile

import (
	"encoding/binary"
	"math/bits"
)

const (
	blockSize = 64
	topBit    = blockSize - 1
)

// masks have a bit for each byte of a block, with the first byte lowest. Breaks are CR and LF.
type masks struct{ separators, breaks, quotes uint64 }

// classifyByWords fills blocks from the start of text, and reports whether those bytes have any that is not ASCII.
func classifyByWords(blocks []masks, text []byte, separator byte) (nonASCII bool) {
	const eachByte, topBits = 0x0101010101010101, 0x8080808080808080
	// equal sets the top bit of each byte of w that is the ASCII character b.
	equal := func(w uint64, b byte) uint64 {
		return ^((w&^topBits ^ uint64(b)*eachByte) + 0x7f*eachByte | w) & topBits
	}
	// gather moves the eight top bits into the highest byte.
	gather := func(w uint64) uint64 { return w * 0x0002040810204081 & (0xff << 56) }
	var all uint64
	for i := range blocks {
		var m masks
		for block := text[i*blockSize:][:blockSize]; len(block) >= 8; block = block[8:] {
			w := binary.LittleEndian.Uint64(block)
			all |= w
			m.separators = m.separators>>8 | gather(equal(w, separator))
			m.breaks = m.breaks>>8 | gather(equal(w, '\n')|equal(w, '\r'))
			m.quotes = m.quotes>>8 | gather(equal(w, '"'))
		}
		blocks[i] = m
	}
	return all&topBits != 0
}

// appendEndsByBits takes blocks that begin at position. For each separator or break it appends the
// next position to starts, and for each break it appends the index of that start to rows.
func appendEndsByBits(starts, rows []int32, blocks []masks, position int) (_, _ []int32) {
	for _, m := range blocks {
		ends := m.separators | m.breaks
		for breaks := m.breaks; breaks != 0; breaks &= breaks - 1 {
			rows = append(rows, int32(len(starts)+bits.OnesCount64(ends&(breaks&-breaks-1))))
		}
		for ; ends != 0; ends &= ends - 1 {
			starts = append(starts, int32(position+bits.TrailingZeros64(ends)+1))
		}
		position += blockSize
	}
	return starts, rows
}
