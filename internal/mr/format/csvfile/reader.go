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
	// KeepEmpty says that a row of blank cells is read, if it is as wide as the header.
	KeepEmpty bool
	// PropertyPrefix is set if the user gives these options as properties, which messages then name.
	PropertyPrefix string
	// StructSize, if the rows are to fill structs, is for [BatchRows].
	StructSize uintptr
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
	rows    *cutter
	end     int64
	batch   Batch
	// err ends the reading once the batch has been returned.
	err error
	// startsData has the bytes with which neither a blank cell nor the header's first can start.
	startsData [256]bool
	// emptyLineIsRow is for KeepEmpty with one column. Only then is afterCR kept, to tell an empty line from the end of a CRLF.
	emptyLineIsRow, afterCR bool
	// skippedEmpty says that a row has been passed over which KeepEmpty would read.
	skippedEmpty bool
}

// NewReader reads all of r. It returns io.EOF if r has no rows, not even a header.
func NewReader(r io.Reader, o Options) (*Reader, error) {
	reader, head, err := open(r, o, MaxRowBytes)
	if err != nil {
		return nil, err
	}
	if len(head) < headBytes {
		r = nil
	}
	reader.rows.start(reader.header.end, head[reader.header.end:], r)
	return reader, nil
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
	buffered := bufio.NewReaderSize(nil, bufferSize)
	if r.end, err = r.boundary(file, buffered, end); err != nil {
		return nil, err
	}
	if start, err = r.boundary(file, buffered, start); err == nil && start < r.end {
		err = r.seek(file, start)
	}
	r.rows.start(start, nil, file)
	return r, err
}

// seek moves to the start of a row.
func (r *Reader) seek(file io.ReadSeeker, start int64) error {
	var before []byte
	if r.emptyLineIsRow && start > 0 {
		before = make([]byte, 1)
	}
	if _, err := file.Seek(start-int64(len(before)), io.SeekStart); err != nil {
		return err
	}
	_, err := io.ReadFull(file, before)
	r.afterCR = string(before) == "\r"
	return err
}

func open(r io.Reader, o Options, limit int) (_ *Reader, head []byte, err error) {
	if head, err = io.ReadAll(io.LimitReader(r, headBytes)); err != nil {
		return nil, nil, err
	}
	h, err := findHeader(head, o)
	if err != nil {
		return nil, nil, err
	}
	reader := &Reader{options: o, header: h, rows: newCutter(h.dialect, limit), end: never}
	reader.batch = newBatch(BatchRows(o.StructSize), len(h.places))
	reader.emptyLineIsRow, reader.afterCR = o.KeepEmpty && len(h.names) == 1, bytes.HasSuffix(head[:h.end], []byte("\r"))
	var first string
	if len(h.names) > 0 {
		first = table.Fold(h.names[0])
	}
	for b := byte('!'); b <= '~'; b++ {
		reader.startsData[b] = b != '"' && b != h.separator && b != h.escape && !strings.HasPrefix(first, table.Fold(string(rune(b))))
	}
	return reader, head, nil
}

// boundary returns where the rows start of a range that starts at offset.
func (r *Reader) boundary(file io.ReadSeeker, buffered *bufio.Reader, offset int64) (int64, error) {
	if offset <= r.header.end {
		return r.header.end, nil
	}
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	buffered.Reset(file)
	return r.rows.machine.boundary(buffered, offset, r.rows.limit)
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

// SkippedEmpty reports whether a row of blank cells, other than an empty line, has been passed over for lack of [Options.KeepEmpty].
func (r *Reader) SkippedEmpty() bool { return r.skippedEmpty }

// Next returns the next rows, or io.EOF.
func (r *Reader) Next() (*Batch, error) {
	b, rows := &r.batch, r.rows
	clear(b.Faults)
	b.rows = b.rows[:0]
	for r.err == nil {
		if !r.emptyLineIsRow {
			b.rows = rows.cutPlain(b.rows, len(r.header.names), &r.startsData, r.end)
		}
		if len(b.rows) == cap(b.rows) || len(b.rows) > 0 && !rows.hasIndexedRow() {
			break
		}
		r.err = r.addRow()
	}
	if len(b.rows) == 0 {
		return nil, r.err
	}
	b.Faults, b.text, b.offset, b.starts = b.Faults[:len(b.rows)], rows.buf, rows.base, rows.starts
	b.copied = b.copied[:0]
	for i, place := range r.header.places {
		b.copied = rows.choose(&b.columns[i], b.rows, place, b.copied)
	}
	if rows.nonASCII && !utf8.Valid(rows.text(row{b.rows[0].first, b.rows[len(b.rows)-1].last})) {
		r.checkEncoding()
	}
	return b, nil
}

// addRow cuts a row of any kind, and adds it to the batch unless it is to be passed over.
func (r *Reader) addRow() error {
	b, rows := &r.batch, r.rows
	offset := rows.next()
	if offset >= r.end {
		return io.EOF
	}
	if err := rows.cut(); errors.Is(err, format.ErrTooLong) {
		return fmt.Errorf("%w%s", err, r.escapeHint())
	} else if err != nil {
		return err
	}
	afterCR, last := r.afterCR, rows.buf[rows.used()-1]
	r.afterCR = last == '\r'
	var fault error
	switch {
	case len(rows.text(rows.row)) == 0:
		if !r.emptyLineIsRow || afterCR && last == '\n' {
			return nil
		}
	case rows.isMisquoted():
		fault = errors.New("a quoted cell does not end with its quote" + r.escapeHint())
		// It may have swallowed any number of rows, which must not count as one.
		if text := rows.text(rows.row); bytes.ContainsAny(bytes.TrimRight(text, "\r\n"), "\r\n") {
			return fmt.Errorf("%w: in the row at offset %d, %.80q, %w", ErrMalformed, offset, text, fault)
		}
	case rows.isBlankFrom(0):
		isWhole := rows.width() >= r.header.width()
		if !isWhole || !r.options.KeepEmpty {
			r.skippedEmpty = r.skippedEmpty || isWhole
			return nil
		}
	case r.isHeader():
		return nil
	case rows.width() != len(r.header.names):
		fault = r.checkWidth()
	}
	b.Faults, b.rows = append(b.Faults[:len(b.rows)], fault), append(b.rows, rows.row)
	return nil
}

func (r *Reader) escapeHint() string {
	if r.header.escape != 0 || !bytes.Contains(r.rows.text(r.rows.row), []byte(`\"`)) {
		return ""
	}
	return `; if \" stands for a quote, as Spark writes it, set ` + r.options.name("Escape") + " to a backslash"
}

// isHeader finds the seams of files that were joined end to end. With one column
// it could as well be a value.
func (r *Reader) isHeader() bool {
	names := r.header.names
	if r.header.text == "" || len(names) < 2 || r.rows.width() < len(names) {
		return false
	}
	for i := 1; i < len(names); i++ {
		if string(r.rows.cell(i)) != names[i] {
			return false
		}
	}
	return r.rows.isBlankFrom(len(names)) && table.Fold(strings.Trim(string(r.rows.cell(0)), utf8BOM+`"`)) == table.Fold(names[0])
}

func (r *Reader) checkEncoding() {
	b := &r.batch
	for column, place := range r.header.places {
		for i := range b.rows {
			if text := b.Column(column).At(i); b.Faults[i] == nil && !utf8.Valid(text) {
				b.Faults[i] = fmt.Errorf("column %q%s", r.header.names[place], encodingHint(string(text)))
			}
		}
	}
}

// checkWidth lets a row differ from the header only by blank cells at the end.
func (r *Reader) checkWidth() error {
	h, width := &r.header, r.rows.width()
	switch {
	case width >= h.width() && r.rows.isBlankFrom(len(h.names)):
		return nil
	case h.text == "":
		return fmt.Errorf("the struct has %d columns and this row, cut at %q, has %d", len(h.names), h.separator, width)
	case width > len(h.names) && width <= h.cells:
		return fmt.Errorf("this row has text after column %d, where the header has no name", len(h.names))
	}
	return fmt.Errorf("the header has %d cells and this row has %d%s", h.cells, width, r.escapeHint())
}

func encodingHint(cells ...string) string {
	if utf8.ValidString(strings.Join(cells, " ")) {
		return ""
	}
	return `: the text is not UTF-8, so save the file as "CSV UTF-8" or convert it with iconv`
}
