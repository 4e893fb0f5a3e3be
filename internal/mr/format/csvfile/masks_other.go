//go:build !amd64

package csvfile

func classify(blocks []masks, text []byte, separator byte) (nonASCII bool) {
	return classifyByWords(blocks, text, separator)
}

func appendEnds(starts, rows []int32, blocks []masks, position int) (_, _ []int32) {
	return appendEndsByBits(starts, rows, blocks, position)
}
