package seqfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
)

// A cursor reads Hadoop's primitives and counts its offset. Its first error
// sticks, and from then on it returns zero values. Bytes last until the next
// call.
type cursor struct {
	r      *bufio.Reader
	offset int64
	large  bytes.Buffer
	err    error
}

func (c *cursor) take(n int) []byte {
	if c.err == nil && (n < 0 || n > maxLength) {
		c.err = fmt.Errorf("%w: a length of %d is outside 0 to %d", ErrCorrupt, n, maxLength)
	}
	if c.err != nil {
		return nil
	}
	var b []byte
	var err error
	if n <= c.r.Size() {
		b, err = c.r.Peek(n)
		_, _ = c.r.Discard(len(b)) // buffered, so it cannot fail
	} else {
		// Memory follows the bytes that arrive, not a length that may be damaged.
		c.large.Reset()
		_, err = io.CopyN(&c.large, c.r, int64(n))
		b = c.large.Bytes()
	}
	c.err = corrupt(err)
	if err != nil {
		return nil
	}
	c.offset += int64(n)
	return b
}

// peek returns the next n bytes, or as many as the file has left.
func (c *cursor) peek(n int) []byte {
	if c.err != nil {
		return nil
	}
	b, err := c.r.Peek(n)
	if !errors.Is(err, io.EOF) {
		c.err = err
	}
	return b
}

func (c *cursor) int32() int {
	if b := c.take(4); c.err == nil {
		return int(int32(binary.BigEndian.Uint32(b)))
	}
	return 0
}

func (c *cursor) vint() int {
	v, n := decodeVInt(c.peek(maxVIntLength))
	if n == 0 && c.err == nil {
		c.err = corrupt(io.EOF)
	}
	c.take(n)
	return int(v)
}

// sized reads a vint and that many bytes.
func (c *cursor) sized() []byte { return c.take(c.vint()) }

// skipTo moves to the next occurrence of marker, or to the end of the file. It
// may give up once past limit.
func (c *cursor) skipTo(marker string, limit int64) {
	for c.err == nil && c.offset < limit {
		window := c.peek(c.r.Size())
		if i := bytes.Index(window, []byte(marker)); i >= 0 {
			c.take(i)
			return
		}
		if len(window) < c.r.Size() {
			c.take(len(window))
			return
		}
		c.take(len(window) - len(marker) + 1)
	}
}

// A vint from -112 to 127 is one byte. Any other starts with a byte below -112
// that gives its sign and how many big-endian bytes follow; a negative number
// is stored complemented.
const (
	positiveBase  = -112
	negativeBase  = -120
	maxVIntLength = 9
)

func appendVInt(b []byte, v int64) []byte {
	if v >= positiveBase && v <= 127 {
		return append(b, byte(v))
	}
	base := positiveBase
	if v < 0 {
		v, base = ^v, negativeBase
	}
	n := (bits.Len64(uint64(v)) + 7) / 8
	b = append(b, byte(base-n))
	for n--; n >= 0; n-- {
		b = append(b, byte(v>>(8*n)))
	}
	return b
}

// decodeVInt returns the number and its length, which is 0 if b is too short.
func decodeVInt(b []byte) (v int64, n int) {
	if len(b) == 0 {
		return 0, 0
	}
	first := int(int8(b[0]))
	if first >= positiveBase {
		return int64(first), 1
	}
	n = positiveBase - first
	if first < negativeBase {
		n = negativeBase - first
	}
	if len(b) <= n {
		return 0, 0
	}
	for _, digit := range b[1 : 1+n] {
		v = v<<8 | int64(digit)
	}
	if first < negativeBase {
		v = ^v
	}
	return v, 1 + n
}
