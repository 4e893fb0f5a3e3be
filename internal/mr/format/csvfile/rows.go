package csvfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/heddle/heddle/internal/mr/format"
)

// A state is what must be known at a byte to tell where its row ends.
type state uint8

const (
	cellStart state = iota
	bare            // in a cell that did not start with a quote, where a quote is text
	quoted
	closing // after a quote in a quoted cell: its end, or half of an escaped quote
	escaped // after the escape in a quoted cell
	rowEnd  // goes on as cellStart does
	states
)

// A dialect is a way to write cells.
type dialect struct {
	separator byte
	// escape, unless it is zero, keeps the next quote or escape in a quoted cell as text.
	escape byte
	// padded says that spaces may follow the separator, and are no part of a cell.
	padded bool
}

// A machine gives the state after each byte. CR and LF each end a row, so CRLF
// ends a row and then an empty one.
type machine [states][256]state

func (d dialect) machine() *machine {
	m := new(machine)
	for s := range m {
		for b := range m[s] {
			m[s][b] = bare
		}
		m[s][d.separator], m[s]['\r'], m[s]['\n'] = cellStart, rowEnd, rowEnd
	}
	m[cellStart]['"'], m[closing]['"'] = quoted, quoted
	if d.padded {
		m[cellStart][' '] = cellStart
	}
	for b := range m[quoted] {
		m[quoted][b] = quoted
	}
	m[escaped] = m[quoted]
	m[quoted]['"'] = closing
	if d.escape != 0 {
		m[quoted][d.escape] = escaped
	}
	m[rowEnd] = m[cellStart]
	return m
}

// A cutter cuts a stream into rows.
type cutter struct {
	*machine
	r     *bufio.Reader
	limit int
	// next is the offset of the row that comes next.
	next int64

	row []byte
	// misquoted says that the row has text after a closing quote, or lacks one.
	misquoted bool
}

// cut reads the next row, without its terminator.
func (c *cutter) cut() error {
	c.row, c.misquoted = c.row[:0], false
	for s := cellStart; ; {
		if _, err := c.r.Peek(1); errors.Is(err, io.EOF) && len(c.row) > 0 {
			c.misquoted = c.misquoted || s == quoted || s == escaped
			c.next += int64(len(c.row))
			return nil
		} else if err != nil {
			return err
		}
		buffered, _ := c.r.Peek(c.r.Buffered())
		n := 0
		for ; n < len(buffered) && s != rowEnd; n++ {
			after := c.machine[s][buffered[n]]
			if s == closing && after == bare {
				c.misquoted = true
			}
			s = after
		}
		c.row = append(c.row, buffered[:n]...)
		_, _ = c.r.Discard(n)
		if len(c.row) > c.limit {
			return fmt.Errorf("%w: the row at offset %d has more than %d bytes, or a quote in it is never closed",
				format.ErrTooLong, c.next, c.limit)
		}
		if s == rowEnd {
			c.next += int64(len(c.row))
			c.row = c.row[:len(c.row)-1]
			return nil
		}
	}
}

// never is the boundary of a file whose rest cannot be cut.
const never = math.MaxInt64

// boundary returns the first offset after from at which a row starts, whatever
// came before. r is at from.
//
// It follows the text from every state at once until all end a row together,
// which the first quoted cell usually brings about. One whose row passes the
// limit is dropped: were it the true one, the reader of that row would fail.
// What is possible from an earlier offset is also possible from a later one, so
// boundaries never cross, and the ranges between them tile the file.
func (m *machine) boundary(r io.ByteReader, from int64, limit int) (int64, error) {
	type guess struct {
		state
		rowStart int64
	}
	guesses := []guess{{cellStart, from}, {bare, from}, {quoted, from}, {closing, from}}
	if slices.Contains(m[quoted][:], escaped) {
		guesses = append(guesses, guess{escaped, from})
	}
	for offset := from + 1; len(guesses) > 0; offset++ {
		b, err := r.ReadByte()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, err
		}
		kept, together, ended := guesses[:0], true, false
		for _, g := range guesses {
			if offset-g.rowStart > int64(limit) {
				continue
			}
			g.state = m[g.state][b]
			switch {
			case g.state != rowEnd:
				together = false
			case ended:
				continue // it has merged with another
			default:
				g.rowStart, ended = offset, true
			}
			kept = append(kept, g)
		}
		guesses = kept
		if together && ended {
			return offset, nil
		}
	}
	return never, nil
}
