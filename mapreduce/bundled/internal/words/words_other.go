//go:build !amd64

package words

func appendBlocks(edges []uint32, text []byte, position int) []uint32 {
	return appendBlocksPortably(edges, text, position)
}
