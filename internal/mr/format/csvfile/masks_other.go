//go:build !amd64

package csvfile

func classify(blocks []masks, text []byte, separator byte) (nonASCII bool) {
	return classifyByWords(blocks, text, separator)
}
