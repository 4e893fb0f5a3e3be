package csvfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"
	"slices"
)

// A state is what must be known at a byte to tell where its row ends. The machine
// and the index rely on bare being zero, and on cellStart being next.
type state uint8

const (
	bare state = iota // in a cell that did not start with a quote, where a quote is text
	cellStart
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

// never is the boundary of a file whose rest cannot be cut.
const never = math.MaxInt64

// A guess is a state that the text may be in.
type guess struct {
	state
	rowStart int64
}

// boundary returns the first offset after from at which a row starts, whatever
// came before. r is at from.
//
// It follows the text from every state at once until all end a row together,
// which the first quoted cell usually brings about. One whose row passes the
// limit is dropped: were it the true one, the reader of that row would fail.
// What is possible from an earlier offset is also possible from a later one, so
// boundaries never cross, and the ranges between them tile the file.
func (m *machine) boundary(r *bufio.Reader, from int64, limit int) (int64, error) {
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
		} else if ended {
			offset = skipUnquotedRows(r, guesses, offset, limit)
		}
	}
	return never, nil
}

// skipUnquotedRows starts after a line break, where one guess has ended a row and the
// others are within quotes. So it is again after each line break, until a quote comes
// or a guess is dropped. It moves to the last such point in r's buffer, and returns its offset.
func skipUnquotedRows(r *bufio.Reader, guesses []guess, offset int64, limit int) int64 {
	size := r.Buffered()
	for _, g := range guesses {
		size = min(size, limit-int(offset-g.rowStart))
	}
	text, _ := r.Peek(size)
	text, _, _ = bytes.Cut(text, []byte{'"'})
	skipped, _ := r.Discard(bytes.LastIndexAny(text, "\r\n") + 1)
	offset += int64(skipped)
	guesses[slices.IndexFunc(guesses, func(g guess) bool { return g.state == rowEnd })].rowStart = offset
	return offset
}
