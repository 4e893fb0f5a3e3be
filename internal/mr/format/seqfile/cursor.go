package seqfile

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/heddle/heddle/internal/hadoop/vint"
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
	v, n := vint.Decode(c.peek(vint.MaxLength))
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
