package csvfile

import "golang.org/x/sys/cpu"

// classify is [classifyByWords], with vector instructions if the processor has them.
func classify(blocks []masks, text []byte, separator byte) (nonASCII bool) {
	if !cpu.X86.HasAVX2 {
		return classifyByWords(blocks, text, separator)
	}
	return classifyAVX2(blocks, text[:len(blocks)*blockSize], separator)
}

//go:noescape
func classifyAVX2(blocks []masks, text []byte, separator byte) (nonASCII bool)
