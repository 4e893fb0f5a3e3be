package words

import (
	"math/bits"
	"slices"

	"golang.org/x/sys/cpu"
)

// bitPositions lists the bits that are set in each byte.
var bitPositions = func() (positions [256][8]byte) { //nolint:unused // The assembly reads it.
	for b := range positions {
		for i, rest := 0, uint8(b); rest != 0; i, rest = i+1, rest&(rest-1) {
			positions[b][i] = byte(bits.TrailingZeros8(rest))
		}
	}
	return positions
}()

func appendBlocks(edges []uint32, text []byte, position int) []uint32 {
	if !cpu.X86.HasAVX2 || !cpu.X86.HasPOPCNT {
		return appendBlocksPortably(edges, text, position)
	}
	edges = slices.Grow(edges, len(text))
	return edges[:appendBlocksAVX2(edges, text, position)]
}

// appendBlocksAVX2 returns the new length of edges, which must have room for one more for each byte.
//
//go:noescape
func appendBlocksAVX2(edges []uint32, text []byte, position int) (count int)
