// Package format cuts byte streams into records: delimited text, key-value
// text and records of one fixed length.
//
// Readers can take a range of a file. Ranges that tile a file yield each of its
// records exactly once, wherever their edges fall. Records are views of the
// reader's buffer and last until the next call.
package format

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
)

const (
	// DefaultMaxLength is the length limit of a text record unless one is set.
	DefaultMaxLength = 64 << 20

	bufferSize = 256 << 10
	utf8BOM    = "\xef\xbb\xbf"
)

// ErrTooLong marks a record that reaches the length limit.
var ErrTooLong = errors.New("record too long")

// TextOptions say how text is cut. The zero value reads ordinary lines.
type TextOptions struct {
	// Delimiter ends a record. If empty, LF, CRLF and a lone CR each do.
	Delimiter []byte
	// MaxLength is the length, terminator included, from which a record is too
	// long. It bounds the reader's memory. Zero means DefaultMaxLength.
	MaxLength int
	// SkipLong drops and counts records that are too long, instead of failing.
	SkipLong bool
	// KeepBOM leaves a leading UTF-8 byte-order mark in the first record.
	KeepBOM bool
}

// Text reads delimited records, in the manner of [bufio.Scanner].
type Text struct {
	r    io.Reader
	opts TextOptions
	end  int64 // the last offset at which a record of ours may start
	// owned, if set, has the latest word on end.
	owned func() int64

	buf  []byte
	pos  int   // buf[pos:] is unread
	cr   int   // index of the next CR, or len(buf); stale once the scan passes it
	base int64 // the offset of buf[0]
	eof  bool
	err  error

	record  []byte
	offset  int64
	skipped int64
	block   []byte
}

// NewText reads all of r.
func NewText(r io.Reader, opts TextOptions) *Text {
	return newText(r, math.MaxInt64, bufferSize, opts)
}

// NewTextRange reads the records that belong to the range from start to end. As
// in Hadoop, those begin after start and no later than end, and the record at
// offset 0 goes to the range that starts there.
//
// A delimiter that can overlap itself, such as two newlines, cannot be told
// from its neighbours in the middle of a run. There both edges move forward to
// the next delimiter that no earlier one overlaps.
func NewTextRange(r io.ReadSeeker, start, end int64, opts TextOptions) *Text {
	const slack = 4 << 10 // so that the record across the end rarely needs a second read
	t := newText(r, end, int(min(end-start, bufferSize-slack))+slack, opts)
	t.base = max(0, start-int64(t.history()))
	_, t.err = r.Seek(t.base, io.SeekStart)
	if start > 0 {
		t.skipTo(start)
	}
	return t
}

// A Part is a stream that learns where its own bytes end only by reading on
// into those of the next part.
type Part interface {
	io.Reader
	// Owned is that offset, or a greater one while it has not been passed.
	Owned() int64
}

// NewTextPart is [NewTextRange] for a part of a stream, and for lines only.
// Offsets count from the part's start.
func NewTextPart(part Part, first bool, opts TextOptions) *Text {
	t := newText(part, math.MaxInt64, bufferSize, opts)
	t.owned = part.Owned
	if !first {
		t.skipTo(0)
	}
	return t
}

func newText(r io.Reader, end int64, size int, opts TextOptions) *Text {
	opts.MaxLength = cmp.Or(opts.MaxLength, DefaultMaxLength)
	return &Text{r: r, opts: opts, end: end, buf: make([]byte, 0, size)}
}

// skipTo moves to the first certain record boundary after start.
func (t *Text) skipTo(start int64) {
	overlap := max(0, len(t.opts.Delimiter)-1)
	for t.err == nil {
		_, _, terminated := t.cut(0, true)
		if !terminated || t.Position() > start && t.atCertainBoundary() {
			return
		}
		// The scan did not begin on a boundary, so try every occurrence.
		t.pos -= overlap
	}
}

// history is how many bytes before a boundary decide whether it is certain.
func (t *Text) history() int { return 2 * len(t.opts.Delimiter) }

// atCertainBoundary reports whether the delimiter just passed would be found by
// a scan from any earlier point: that is, whether no earlier one overlaps it.
func (t *Text) atCertainBoundary() bool {
	if len(t.opts.Delimiter) < 2 {
		return true
	}
	return !bytes.Contains(t.buf[max(0, t.pos-t.history()+1):t.pos-1], t.opts.Delimiter)
}

// Next advances to the next record, and reports whether there is one.
func (t *Text) Next() bool {
	// The usual record is ours, is in the buffer, and ends in one byte.
	terminator, limit := byte('\n'), t.cr
	if len(t.opts.Delimiter) == 1 {
		terminator, limit = t.opts.Delimiter[0], len(t.buf)
	}
	if at := t.Position(); t.pos < limit && at > 0 && at <= t.end && len(t.opts.Delimiter) <= 1 && t.err == nil {
		rest := t.buf[t.pos:limit]
		if n := bytes.IndexByte(rest, terminator); n >= 0 && n+1 < t.opts.MaxLength {
			t.record, t.offset = rest[:n:n], at
			t.pos += n + 1
			return true
		}
	}
	return t.nextAny()
}

func (t *Text) nextAny() bool {
	for t.err == nil {
		t.offset = t.Position()
		if t.offset > t.end && t.atCertainBoundary() {
			return false
		}
		record, size, _ := t.cut(t.opts.MaxLength, t.opts.SkipLong)
		if t.offset == 0 && !t.opts.KeepBOM && size < int64(t.opts.MaxLength) && bytes.HasPrefix(record, []byte(utf8BOM)) {
			record, size = record[len(utf8BOM):], size-int64(len(utf8BOM))
		}
		switch {
		case size == 0:
			return false
		case size < int64(t.opts.MaxLength):
			t.record = record
			return true
		case t.opts.SkipLong:
			t.skipped++
		default:
			t.err = fmt.Errorf("%w: the one at offset %d reaches the limit of %d bytes", ErrTooLong, t.offset, t.opts.MaxLength)
		}
	}
	return false
}

// Bytes returns the current record without its terminator.
func (t *Text) Bytes() []byte { return t.record }

// Offset returns where the current record starts.
func (t *Text) Offset() int64 { return t.offset }

// Position returns the offset of the first byte not yet consumed.
func (t *Text) Position() int64 { return t.base + int64(t.pos) }

// Skipped returns how many records were dropped for their length.
func (t *Text) Skipped() int64 { return t.skipped }

// Err returns the failure that ended the reading, if any.
func (t *Text) Err() error { return t.err }

// cut consumes one record and returns it with its size in the stream. Once the
// record reaches limit, cut stops holding it, and either discards the rest or
// returns at once; only the size then has meaning.
func (t *Text) cut(limit int, discard bool) (record []byte, size int64, terminated bool) {
	for from := t.pos; t.err == nil; {
		at, width := t.findTerminator(from)
		if width == 0 && t.eof {
			at = len(t.buf)
		}
		if width > 0 || t.eof {
			record, size = t.buf[t.pos:at:at], size+int64(at+width-t.pos)
			t.pos = at + width
			return record, size, width > 0
		}
		if at-t.pos >= limit {
			size += int64(at - t.pos)
			t.pos = at
			if !discard {
				return nil, size, false
			}
		}
		scanned := at - t.pos
		t.fill()
		from = t.pos + scanned
	}
	return nil, 0, false
}

// findTerminator returns the index and width of the first terminator in
// buf[from:]. With none, the width is 0 and the index is the first at which
// more input could reveal one.
func (t *Text) findTerminator(from int) (at, width int) {
	if delimiter := t.opts.Delimiter; len(delimiter) > 0 {
		if i := bytes.Index(t.buf[from:], delimiter); i >= 0 {
			return from + i, len(delimiter)
		}
		return max(from, len(t.buf)-len(delimiter)+1), 0
	}
	cr := t.nextCR(from)
	if i := bytes.IndexByte(t.buf[from:cr], '\n'); i >= 0 {
		return from + i, 1
	}
	switch after := len(t.buf) - cr - 1; {
	case after < 0, after == 0 && !t.eof:
		return cr, 0
	case after > 0 && t.buf[cr+1] == '\n':
		return cr, 2
	}
	return cr, 1
}

// nextCR remembers its answer, so text without CRs is searched for them once a
// buffer and not once a line.
func (t *Text) nextCR(from int) int {
	if t.cr < from {
		t.cr = len(t.buf)
		if i := bytes.IndexByte(t.buf[from:], '\r'); i >= 0 {
			t.cr = from + i
		}
	}
	return t.cr
}

// fill reads once, after dropping consumed bytes or growing to make room.
func (t *Text) fill() {
	if drop := t.pos - t.history(); drop > 0 {
		t.buf = t.buf[:copy(t.buf, t.buf[drop:])]
		t.pos -= drop
		t.base += int64(drop)
	}
	if len(t.buf) == cap(t.buf) {
		t.buf = slices.Grow(t.buf, max(bufferSize, min(len(t.buf), t.opts.MaxLength-len(t.buf))))
	}
	n, err := t.r.Read(t.buf[len(t.buf):cap(t.buf)])
	t.buf, t.cr = t.buf[:len(t.buf)+n], -1
	if t.owned != nil {
		t.end = t.owned()
	}
	t.eof = err == io.EOF
	if !t.eof { // only a bare EOF is a clean end
		t.err = err
	}
}
