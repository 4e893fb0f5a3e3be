// Package blocks allocates short strings and small values several at a time.
//
// Each result is as good as one that was allocated alone: nothing is reused, and
// the garbage collector frees a block with the last result in it. The price is
// that a result that is kept holds its block, so blocks are small. Give each
// column an allocator of its own. A program that keeps all of one column, as the
// keys of a map, then holds nothing of the others.
//
// The zero values are ready for use, each by one goroutine. They must not be
// copied after that.
package blocks

import "unsafe"

const (
	blockSize = 256
	// MaxShared is the length of the longest string that shares a block.
	MaxShared = blockSize / 4
)

// Strings makes strings.
type Strings struct {
	block *[blockSize]byte
	free  int // bytes at the end of block
}

// String returns a copy of text.
func (s *Strings) String(text []byte) string {
	if len(text) == 0 || len(text) > MaxShared {
		return string(text)
	}
	if len(text) > s.free {
		s.block, s.free = new([blockSize]byte), blockSize
	}
	room := s.block[blockSize-s.free:]
	s.free -= len(text)
	copy(room, text)
	// These bytes are never written again, which is all that a string requires.
	return unsafe.String(&room[0], len(text))
}

// Values makes variables of a small type, for fields that are pointers. A variable
// that is kept also holds what its neighbours refer to, so that must be small too.
type Values[T any] struct {
	block *[8]T
	free  int
}

// New returns a new variable that holds v.
func (s *Values[T]) New(v T) *T {
	if s.free == 0 {
		s.block = new([8]T)
		s.free = len(s.block)
	}
	s.free--
	p := &s.block[s.free]
	*p = v
	return p
}
