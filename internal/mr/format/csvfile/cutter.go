package csvfile

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/heddle/heddle/internal/mr/format"
)

// indexSize is how much is indexed at a time. The text and its index fit the processor's first cache.
const indexSize = 8 << 10

// A cutter cuts a stream into rows and cells, by indexing some rows at a time.
type cutter struct {
	index
	limit int

	r   io.Reader
	err error // what r will give after buf
	// buf has the indexed text, and what has been read beyond it. It is a part of storage, if there is any yet.
	buf, storage []byte
	base         int64 // the offset of buf[0]

	// taken counts the indexed rows up to the current one.
	taken int
	row
	// unquoted is room for the text of one cell.
	unquoted []byte
}

// A row has the cells from first to last-1 of an index.
type row struct{ first, last int32 }

func (r row) width() int { return int(r.last - r.first) }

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

// used returns the length of buf up to the next row. The last row of all may lack the terminator that the index gives it.
func (c *cutter) used() int { return min(int(c.starts[c.last]), len(c.buf)) }

// next returns the offset of the row that comes next.
func (c *cutter) next() int64 { return c.base + int64(c.used()) }

// text returns a row without its terminator.
func (c *cutter) text(r row) []byte { return c.buf[c.starts[r.first] : c.starts[r.last]-1] }

// isMisquoted reports whether the current row has text after a closing quote, or lacks one.
func (c *cutter) isMisquoted() bool {
	i, _ := slices.BinarySearch(c.misquotes, c.starts[c.first])
	return i < len(c.misquotes) && c.misquotes[i] < c.starts[c.last]
}

// hasIndexedRow reports whether the next cut will leave the earlier rows as they are.
func (c *cutter) hasIndexedRow() bool { return c.taken < len(c.rows) }

// cut moves to the next row.
func (c *cutter) cut() error {
	if !c.hasIndexedRow() {
		if err := c.indexMore(); err != nil {
			return err
		}
	}
	c.row = row{c.last, c.rows[c.taken]}
	c.taken++
	if start := int(c.starts[c.first]); c.used()-start > c.limit {
		return fmt.Errorf("%w: the row at offset %d has more than %d bytes, or a quote in it is never closed",
			format.ErrTooLong, c.base+int64(start), c.limit)
	}
	return nil
}

// cutPlain appends the next indexed rows to dst, as far as its capacity goes, while each is certain to be
// without fault: it has width cells and starts before end, and its first cell with a byte of firstBytes.
// It passes over empty rows, such as the one within each CRLF.
func (c *cutter) cutPlain(dst []row, width int, firstBytes *[256]bool, end int64) []row {
	if len(c.misquotes) > 0 || c.size > c.limit {
		return dst
	}
	buf, starts, rows := c.buf, c.starts, c.rows[c.taken:]
	end -= c.base
	first, taken := c.last, 0
	for ; taken < len(rows) && len(dst) < cap(dst); taken++ {
		r, start := row{first, rows[taken]}, starts[first]
		b := buf[start]
		if b == '"' {
			b = buf[start+1]
		}
		if r.width() == width && firstBytes[b] && int64(start) < end {
			dst = append(dst, r)
		} else if starts[r.last] > start+1 {
			break
		}
		first = r.last
	}
	c.taken, c.row = c.taken+taken, row{first, first}
	return dst
}

// indexMore indexes from the next row on, until there is at least one whole row.
func (c *cutter) indexMore() error {
	used := c.used()
	c.buf, c.base = c.buf[used:], c.base+int64(used)
	c.taken, c.row = 0, row{}
	c.reset()
	for len(c.rows) == 0 {
		switch rest := c.buf[c.size:]; {
		case c.size > c.limit:
			c.endRow()
		case len(rest) > 0:
			c.add(rest[:min(len(rest), indexSize)])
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
