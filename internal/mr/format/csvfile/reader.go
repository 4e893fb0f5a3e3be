// Package csvfile reads chosen columns of CSV, as spreadsheets and databases save
// it. Ranges that tile a file yield each of its rows exactly once, wherever their
// edges fall, even within a quoted line break.
package csvfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/mr/format"
	"github.com/heddle/heddle/internal/mr/format/table"
)

// MaxRowBytes is the length limit of a row, with its terminator. It is also how
// far text that has no quotes must be read to know that it is not inside one.
const MaxRowBytes = 1 << 20

const bufferSize = 256 << 10

// ErrMalformed marks a fault that is not confined to one row.
var ErrMalformed = errors.New("unreadable CSV")

// Options say what to read, and what cannot be found from the file.
type Options struct {
	// Columns are the ones to read. Nil stands for all that the header has.
	Columns []string
	// Optional are those of them that the file may lack.
	Optional []string
	// HeaderHas, with no Columns, has names by which the header is known.
	HeaderHas []string
	// Separator and Escape are zero if they are not stated.
	Separator, Escape byte
	// NoHeader says that the file has just the Columns that are not Optional, in their order.
	NoHeader bool
	// PropertyPrefix is set if the user gives these options as properties, which messages then name.
	PropertyPrefix string
}

func (o Options) name(option string) string {
	if o.PropertyPrefix == "" {
		return "the option " + option
	}
	return o.PropertyPrefix + strings.ToLower(option)
}

// CheckMarks refuses what cannot be the Separator or the Escape.
func CheckMarks(separator, escape rune) error {
	for _, mark := range []rune{separator, escape} {
		if mark < 0 || mark >= utf8.RuneSelf || strings.ContainsRune("\"\r\n", mark) || mark != 0 && separator == escape {
			return fmt.Errorf("the separator and escape of CSV are two ASCII characters other than a quote or line break, not %q", mark)
		}
	}
	return nil
}

func (o Options) required() []string {
	return slices.DeleteFunc(slices.Clone(o.Columns), func(column string) bool { return slices.Contains(o.Optional, column) })
}

// A Reader reads rows. It passes over empty ones, and repeats of the header.
type Reader struct {
	options Options
	header  header
	rows    cutter
	end     int64

	cells, chosen []table.Cell
}

// A Row lasts until the next one is read.
type Row struct {
	Offset int64
	Text   []byte
	// Cells has one for each column that was asked for, unless there is a Fault.
	Cells []table.Cell
	Fault error
}

// NewReader reads all of r. It returns io.EOF if r has no rows, not even a header.
func NewReader(r io.Reader, o Options) (*Reader, error) {
	reader, head, err := open(r, o, MaxRowBytes)
	if err == nil {
		reader.start(io.MultiReader(bytes.NewReader(head[reader.header.end:]), r), reader.header.end)
	}
	return reader, err
}

// NewRangeReader is [NewReader] for the rows that belong to a range of a file.
func NewRangeReader(file io.ReadSeeker, start, end int64, o Options) (*Reader, error) {
	return newRangeReader(file, start, end, o, MaxRowBytes)
}

func newRangeReader(file io.ReadSeeker, start, end int64, o Options, limit int) (*Reader, error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	r, _, err := open(file, o, limit)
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

func open(r io.Reader, o Options, limit int) (_ *Reader, head []byte, err error) {
	if head, err = io.ReadAll(io.LimitReader(r, headBytes)); err != nil {
		return nil, nil, err
	}
	h, err := findHeader(head, o)
	if err != nil {
		return nil, nil, err
	}
	return &Reader{
		options: o, header: h, end: never, chosen: make([]table.Cell, len(h.places)),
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

// Header returns the header as the file has it, if it has one.
func (r *Reader) Header() string { return r.header.text }

// Names returns the header's names.
func (r *Reader) Names() []string { return r.header.names }

// Has reports whether the file has the column at that position in [Options.Columns].
func (r *Reader) Has(column int) bool { return r.header.places[column] >= 0 }

// Separator returns the one that was stated or found.
func (r *Reader) Separator() byte { return r.header.separator }

// Next returns the next row, or io.EOF.
func (r *Reader) Next() (Row, error) {
	for r.rows.next < r.end {
		offset := r.rows.next
		if err := r.rows.cut(); errors.Is(err, format.ErrTooLong) {
			return Row{}, fmt.Errorf("%w%s", err, r.escapeHint())
		} else if err != nil {
			return Row{}, err
		}
		row := Row{Offset: offset, Text: r.rows.row}
		if r.rows.misquoted {
			row.Fault = errors.New("a quoted cell does not end with its quote" + r.escapeHint())
			// It may have swallowed any number of rows, which must not count as one.
			if bytes.ContainsAny(bytes.TrimRight(row.Text, "\r\n"), "\r\n") {
				return Row{}, fmt.Errorf("%w: in the row at offset %d, %.80q, %w", ErrMalformed, offset, row.Text, row.Fault)
			}
			return row, nil
		}
		r.cells = r.header.split(r.cells[:0], string(row.Text))
		if !isBlank(r.cells) && !r.isHeader() {
			row.Cells, row.Fault = r.choose()
			return row, nil
		}
	}
	return Row{}, io.EOF
}

func (r *Reader) escapeHint() string {
	if r.header.escape != 0 || !bytes.Contains(r.rows.row, []byte(`\"`)) {
		return ""
	}
	return `; if \" stands for a quote, as Spark writes it, set ` + r.options.name("Escape") + " to a backslash"
}

// isHeader finds the seams of files that were joined end to end. With one column
// it could as well be a value.
func (r *Reader) isHeader() bool {
	names := r.header.names
	return r.header.text != "" && len(names) > 1 && len(r.cells) >= len(names) && isBlank(r.cells[len(names):]) &&
		slices.EqualFunc(r.cells[1:len(names)], names[1:], func(cell table.Cell, name string) bool { return cell.Text == name }) &&
		table.Fold(strings.Trim(r.cells[0].Text, utf8BOM+`"`)) == table.Fold(names[0])
}

func (r *Reader) choose() ([]table.Cell, error) {
	names, cells := r.header.names, r.cells
	if len(cells) != len(names) && (len(cells) < r.header.width() || !isBlank(cells[min(len(cells), len(names)):])) {
		if r.header.text == "" {
			return nil, fmt.Errorf("the struct has %d columns and this row, cut at %q, has %d", len(names), r.header.separator, len(cells))
		}
		width := len(r.header.split(nil, r.header.text))
		if len(cells) > len(names) && len(cells) <= width {
			return nil, fmt.Errorf("this row has text after column %d, where the header has no name", len(names))
		}
		return nil, fmt.Errorf("the header has %d cells and this row has %d%s", width, len(cells), r.escapeHint())
	}
	for i, place := range r.header.places {
		var cell table.Cell
		if place >= 0 && place < len(cells) {
			cell = cells[place]
		}
		if !utf8.ValidString(cell.Text) {
			return nil, fmt.Errorf("column %q%s", names[place], encodingHint(cell.Text))
		}
		r.chosen[i] = cell
	}
	return r.chosen, nil
}

func encodingHint(cells ...string) string {
	if utf8.ValidString(strings.Join(cells, " ")) {
		return ""
	}
	return `: the text is not UTF-8, so save the file as "CSV UTF-8" or convert it with iconv`
}
