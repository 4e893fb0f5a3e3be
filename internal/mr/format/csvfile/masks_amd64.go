package csvfile

import (
	"slices"

	"golang.org/x/sys/cpu"
)

// classify is [classifyByWords], with vector instructions if the processor has them.
func classify(blocks []masks, text []byte, separator byte) (nonASCII bool) {
	if !cpu.X86.HasAVX2 {
		return classifyByWords(blocks, text, separator)
	}
	return classifyAVX2(blocks, text[:len(blocks)*blockSize], separator)
}

//go:noescape
func classifyAVX2(blocks []masks, text []byte, separator byte) (nonASCII bool)

// appendEnds is [appendEndsByBits], with the instructions for bits if the processor has them.
func appendEnds(starts, rows []int32, blocks []masks, position int) (_, _ []int32) {
	if !cpu.X86.HasBMI1 || !cpu.X86.HasPOPCNT {
		return appendEndsByBits(starts, rows, blocks, position)
	}
	starts, rows = slices.Grow(starts, len(blocks)*blockSize), slices.Grow(rows, len(blocks)*blockSize)
	startCount, rowCount := appendEndsBMI(starts, rows, blocks, position)
	return starts[:startCount], rows[:rowCount]
}

// appendEndsBMI returns the new lengths. Each slice must have room for blockSize more for each block.
//
//go:noescape
func appendEndsBMI(starts, rows []int32, blocks []masks, position int) (startCount, rowCount int)
