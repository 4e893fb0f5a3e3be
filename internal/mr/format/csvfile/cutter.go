package csvfile

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/heddle/heddle/internal/mr/format"
)

// batchSize is how much is indexed at a time. The text and its index fit the processor's first cache.
const batchSize = 8 << 10

// A cutter cuts a stream into rows and cells, by indexing a batch of rows at a time.
type cutter struct {
	index
	limit int

	r   io.Reader
	err error // what r will give after buf
	// buf has the batch, and what has been read beyond it. It is a part of storage, if there is any yet.
	buf, storage []byte
	base         int64 // the offset of buf[0]

	// taken counts the batch's rows up to the current one, whose cells are first to last-1.
	taken, first, last int
	// unquoted has the text of the batch's cells that had escapes.
	unquoted []byte
}

func newCutter(d dialect, limit int) *cutter {
	c := &cutter{index: index{dialect: d, machine: d.machine()}, limit: limit}
	c.reset()
	return c
}

// start begins at the offset of a row. The stream is head, and then rest unless that is nil.
func (c *cutter) start(offset int64, head []byte, rest io.Reader) {
	c.base, c.buf, c.r = offset, head, rest
	if rest == nil {
		c.err = io.EOF
	}
}

// next returns the offset of the row that comes next.
func (c *cutter) next() int64 { return c.base + int64(c.starts[c.last]) }

// text returns the current row without its terminator.
func (c *cutter) text() []byte { return c.buf[c.starts[c.first] : c.starts[c.last]-1] }

// isMisquoted reports whether the current row has text after a closing quote, or lacks one.
func (c *cutter) isMisquoted() bool {
	return len(c.misquoted) > 0 && slices.Contains(c.misquoted, c.taken-1)
}

// cut moves to the next row.
func (c *cutter) cut() error {
	if c.taken == len(c.rows) {
		if err := c.nextBatch(); err != nil {
			return err
		}
	}
	c.first, c.last = c.last, int(c.rows[c.taken])
	c.taken++
	if start := int(c.starts[c.first]); min(int(c.starts[c.last]), len(c.buf))-start > c.limit {
		return fmt.Errorf("%w: the row at offset %d has more than %d bytes, or a quote in it is never closed",
			format.ErrTooLong, c.base+int64(start), c.limit)
	}
	return nil
}

// nextBatch indexes from the next row on, until there is at least one whole row.
func (c *cutter) nextBatch() error {
	used := min(int(c.starts[c.last]), len(c.buf))
	c.buf, c.base = c.buf[used:], c.base+int64(used)
	c.taken, c.first, c.last, c.unquoted = 0, 0, 0, c.unquoted[:0]
	c.reset()
	for len(c.rows) == 0 {
		switch rest := c.buf[c.size:]; {
		case c.size > c.limit:
			c.endRow()
		case len(rest) > 0:
			c.add(rest[:min(len(rest), batchSize)])
		case c.err == nil:
			c.fill()
		case c.size > 0 && errors.Is(c.err, io.EOF):
			c.endRow()
		default:
			return c.err
		}
	}
	return nil
}

// fill reads once, after moving buf to the start of storage or growing that.
func (c *cutter) fill() {
	if len(c.buf) == cap(c.buf) || c.storage == nil {
		if len(c.storage) <= 2*len(c.buf) {
			c.storage = make([]byte, max(bufferSize, 2*len(c.buf)))
		}
		c.buf = c.storage[:copy(c.storage, c.buf)]
	}
	n, err := c.r.Read(c.buf[len(c.buf):cap(c.buf)])
	c.buf, c.err = c.buf[:len(c.buf)+n], err
}
