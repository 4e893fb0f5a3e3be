// Package csvfile reads chosen columns of CSV with a header, as spreadsheets save
// it. Ranges that tile a file yield each of its rows exactly once, wherever their
// edges fall, even within a quoted line break.
//
// It finds the header and the ends of rows. [encoding/csv] takes each row apart.
package csvfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// MaxRowBytes is the length limit of a row, with its terminator. It is also how
// far text that has no quotes must be read to know that it is not inside one.
const MaxRowBytes = 1 << 20

const bufferSize = 256 << 10

// ErrMalformed marks a fault that is not confined to one row.
var ErrMalformed = errors.New("unreadable CSV")

// A Reader reads rows. It passes over empty ones, and repeats of the header.
type Reader struct {
	header header
	rows   cutter
	cells  *splitter
	end    int64
	chosen []string
}

// A Row lasts until the next one is read.
type Row struct {
	Offset int64
	Text   []byte
	// Cells has one for each column that was asked for, unless there is a Fault.
	Cells []string
	Fault error
}

// NewReader reads all of r. It returns io.EOF if r has no rows, not even a header.
func NewReader(r io.Reader, columns []string) (*Reader, error) {
	reader, head, err := open(r, columns, MaxRowBytes)
	if err == nil {
		reader.start(io.MultiReader(bytes.NewReader(head[reader.header.end:]), r), reader.header.end)
	}
	return reader, err
}

// NewRangeReader is [NewReader] for the rows that belong to a range of a file.
func NewRangeReader(file io.ReadSeeker, start, end int64, columns []string) (*Reader, error) {
	return newRangeReader(file, start, end, columns, MaxRowBytes)
}

func newRangeReader(file io.ReadSeeker, start, end int64, columns []string, limit int) (*Reader, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	r, _, err := open(file, columns, limit)
	if err != nil {
		return nil, err
	}
	if r.end, err = r.boundary(file, end); err != nil {
		return nil, err
	}
	if start, err = r.boundary(file, start); err == nil && start < r.end {
		_, err = file.Seek(start, io.SeekStart)
	}
	r.start(file, start)
	return r, err
}

func open(r io.Reader, columns []string, limit int) (_ *Reader, head []byte, err error) {
	if head, err = io.ReadAll(io.LimitReader(r, headBytes)); err != nil {
		return nil, nil, err
	}
	h, err := findHeader(head, columns)
	if err != nil {
		return nil, nil, err
	}
	return &Reader{
		header: h, cells: newSplitter(h.dialect), end: never, chosen: make([]string, len(columns)),
		rows: cutter{machine: h.machine(), r: bufio.NewReaderSize(nil, bufferSize), limit: limit},
	}, head, nil
}

func (r *Reader) start(stream io.Reader, offset int64) {
	r.rows.r.Reset(stream)
	r.rows.next = offset
}

// boundary returns where the rows start of a range that starts at offset.
func (r *Reader) boundary(file io.ReadSeeker, offset int64) (int64, error) {
	if offset <= r.header.end {
		return r.header.end, nil
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	r.rows.r.Reset(file)
	return r.rows.boundary(r.rows.r, offset, r.rows.limit)
}

// Title returns the first of the rows above the header, which are not read.
func (r *Reader) Title() string { return r.header.title }

// Next returns the next row, or io.EOF.
func (r *Reader) Next() (Row, error) {
	for r.rows.next < r.end {
		offset := r.rows.next
		if err := r.rows.cut(); err != nil {
			return Row{}, err
		}
		row := Row{Offset: offset, Text: r.rows.row}
		if r.rows.misquoted {
			row.Fault = errors.New("a quoted cell does not end with its quote")
			// It may have swallowed any number of rows, which must not count as one.
			if bytes.ContainsAny(bytes.TrimRight(row.Text, "\r\n"), "\r\n") {
				return Row{}, fmt.Errorf("%w: in the row at offset %d, %.80q, %w", ErrMalformed, offset, row.Text, row.Fault)
			}
			return row, nil
		}
		cells, err := r.cells.split(row.Text)
		if err != nil {
			return Row{}, err
		}
		if !isBlank(cells) && !r.isHeader(cells) {
			row.Cells, row.Fault = r.choose(cells)
			return row, nil
		}
	}
	return Row{}, io.EOF
}

// isHeader finds the seams of files that were joined end to end. With one column
// it could as well be a value.
func (r *Reader) isHeader(cells []string) bool {
	names := r.header.names
	return len(names) > 1 && len(cells) == len(names) && slices.Equal(cells[1:], names[1:]) && fold(cells[0]) == fold(names[0])
}

func (r *Reader) choose(cells []string) ([]string, error) {
	names := r.header.names
	if shared := min(len(cells), len(names)); !isBlank(cells[shared:]) || !isBlank(names[shared:]) {
		return nil, fmt.Errorf("the header has %d cells and this row has %d", len(names), len(cells))
	}
	for i, place := range r.header.places {
		if r.chosen[i] = cells[place]; !utf8.ValidString(cells[place]) {
			return nil, fmt.Errorf("column %q%s", names[place], encodingHint(cells[place]))
		}
	}
	return r.chosen, nil
}

func encodingHint(cells ...string) string {
	if utf8.ValidString(strings.Join(cells, " ")) {
		return ""
	}
	return `: the text is not UTF-8, so save the file as "CSV UTF-8" or convert it with iconv`
}

func isBlank(cells []string) bool {
	return !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
}

// A splitter takes one row after another apart.
type splitter struct {
	row    bytes.Reader
	buffer *bufio.Reader
	cells  *csv.Reader
}

func newSplitter(d dialect) *splitter {
	s := &splitter{buffer: bufio.NewReader(nil)}
	s.cells = csv.NewReader(s.buffer)
	s.cells.Comma, s.cells.TrimLeadingSpace = rune(d.separator), d.padded
	s.cells.LazyQuotes, s.cells.ReuseRecord, s.cells.FieldsPerRecord = true, true, -1
	return s
}

func (s *splitter) split(row []byte) ([]string, error) {
	if len(row) == 0 {
		return nil, nil
	}
	s.row.Reset(row)
	s.buffer.Reset(&s.row)
	return s.cells.Read()
}
