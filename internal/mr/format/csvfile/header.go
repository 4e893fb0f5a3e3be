package csvfile

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/mr/format/table"
)

const (
	usualSeparators = ",;\t|"
	// headBytes and headRows bound the search for the header.
	headBytes, headRows = 256 << 10, 20
	utf8BOM             = "\xef\xbb\xbf"
)

var numberOrDate = lazy.Regexp(`^\s*[-+]?\d+([-/.,:T ]\d+)*(Z|[-+][\d:]+)?\s*$`)

// A header is the row that names the columns.
type header struct {
	dialect
	// text is empty if the file has no header.
	text  string
	names []string
	// cells also counts the blank ones at the end, which names may lack.
	cells int
	// places has the position in names of each wanted column, or -1.
	places []int
	end    int64
	// title is the first row above it, if any is not empty.
	title string
}

// findHeader looks at the start of a file. It returns io.EOF if there are only empty rows.
func findHeader(head []byte, o Options) (h header, err error) {
	text := bytes.TrimPrefix(head, []byte(utf8BOM))
	separators := usualSeparators
	if o.Separator != 0 {
		separators = string(rune(o.Separator))
	}
	if (!o.NoHeader || !o.KeepEmpty) && len(head) < headBytes && len(bytes.Trim(text, separators+" \r\n")) == 0 {
		return h, io.EOF
	}
	// Each separator gives its own reading of the first rows.
	var readings [][]header
	for _, separator := range []byte(separators) {
		readings = append(readings, dialect{separator, o.Escape, separator != '\t' && separator != ' '}.firstRows(text))
	}
	switch {
	case o.NoHeader:
		h = header{dialect: dialect{separator: separators[0], escape: o.Escape}, names: o.required()}
	case o.Columns == nil && o.HeaderHas != nil:
		stated := o
		stated.Columns = o.HeaderHas
		h, err = headerWith(readings, stated)
		h.names = h.names[:h.width()]
	case o.Columns == nil:
		h, err = widestHeader(readings, o)
	default:
		h, err = headerWith(readings, o)
	}
	if err != nil {
		return h, err
	}
	h.end += int64(len(head) - len(text))
	if h.end >= headBytes {
		return h, fmt.Errorf("%w: the header does not end within %d bytes", ErrMalformed, headBytes)
	}
	return h, h.place(o.Columns)
}

// firstRows returns the first rows that are not blank, each as if it were the header.
func (d dialect) firstRows(text []byte) (found []header) {
	rows, title := newCutter(d, len(text)), ""
	rows.start(0, text, nil)
	for len(found) < headRows && rows.cut() == nil {
		h := header{dialect: d, text: string(rows.text(rows.row)), end: rows.next(), title: title, cells: rows.width()}
		// Excel reads "sep=;" as the separator, and shows no such row.
		if rows.isBlankFrom(0) || len(h.text) == len("sep=;") && strings.HasPrefix(h.text, "sep=") {
			continue
		}
		for i := range h.cells {
			h.names = append(h.names, string(rows.cell(i)))
		}
		// Only a header that is padded itself shows that the rows are.
		h.padded = d.padded && h.cells > 1 &&
			bytes.Count(rows.text(rows.row), []byte{d.separator, ' '}) == bytes.Count(rows.text(rows.row), []byte{d.separator})
		found = append(found, h)
		title = cmp.Or(title, h.text)
	}
	return found
}

// headerWith returns the earliest row that names all the required columns.
func headerWith(readings [][]header, o Options) (best header, _ error) {
	missing, closest := o.required(), []string(nil)
	for _, h := range slices.Concat(readings...) {
		lacks := slices.DeleteFunc(o.required(), func(column string) bool {
			i, tie := table.Find(h.names, column, o.Columns...)
			return i >= 0 || tie != nil
		})
		switch {
		case len(lacks) > 0 && (closest == nil || len(lacks) < len(missing)):
			missing, closest = lacks, h.names
		case len(lacks) == 0 && (best.names == nil || h.end < best.end):
			best = h
		}
	}
	if best.names != nil {
		return best, nil
	}
	cutAt := "commas, semicolons, tabs or bars"
	if o.Separator != 0 {
		cutAt = fmt.Sprintf("%q", o.Separator)
	}
	hint := encodingHint(closest...)
	if hint == "" && o.PropertyPrefix == "" {
		hint = "; see the options Separator and NoHeader"
	}
	return best, fmt.Errorf("%w: no header in the first %d rows, cut at %s, has the columns %q; the closest is %.40q%s",
		ErrMalformed, headRows, cutAt, missing, closest[:min(len(closest), 50)], hint)
}

// width counts the cells up to the last that is not blank.
func (h header) width() int {
	n := len(h.names)
	for n > 0 && strings.TrimSpace(h.names[n-1]) == "" {
		n--
	}
	return n
}

// widestHeader finds a header whose names are not known. It is the first row with
// several cells, under the separator that gives most of the next rows as many.
func widestHeader(readings [][]header, o Options) (best header, _ error) {
	mostAlike := 0
	for _, rows := range readings {
		i := slices.IndexFunc(rows, func(h header) bool { return h.width() > 1 })
		if i < 0 {
			continue
		}
		h, alike := rows[i], 0
		for _, row := range rows[i:] {
			if len(row.names) == len(h.names) {
				alike++
			}
		}
		// Below a row of one cell, a stray separator makes no header.
		if i > 0 && (alike == 1 || 2*alike <= len(rows[i:])) {
			continue
		}
		if best.names == nil || h.end < best.end || h.end == best.end && alike*h.width() > mostAlike*best.width() {
			best, mostAlike = h, alike
		}
	}
	switch {
	case best.names == nil && len(readings[0]) == 0:
		return best, io.EOF
	case best.names == nil:
		best = readings[0][0]
	case best.title != "" && best.separator != ',' && len(readings) > 1 && !strings.Contains(best.title, string(rune(best.separator))):
		return best, fmt.Errorf("%w: %.80q may be the header of one column, or a title above columns that are cut at %q; set %s",
			ErrMalformed, best.title, best.separator, o.name("Separator"))
	}
	best.names = best.names[:best.width()]
	if hint := encodingHint(best.names...); hint != "" {
		return best, fmt.Errorf("%w: the header%s", ErrMalformed, hint)
	}
	if i := slices.IndexFunc(best.names, numberOrDate().MatchString); i >= 0 {
		return best, fmt.Errorf("%w: %.80q may be a title or data and not the header, since it has %.40q; set %s to some of the header's names",
			ErrMalformed, best.text, best.names[i], o.name("Header"))
	}
	return best, nil
}

// place finds each column, or takes all of them if there is no list.
func (h *header) place(columns []string) error {
	if columns == nil {
		seen := map[string]bool{}
		for i, name := range h.names {
			if seen[name] {
				return fmt.Errorf("%w: the header has the column %q twice", ErrMalformed, name)
			}
			seen[name], h.places = true, append(h.places, i)
		}
	}
	for _, column := range columns {
		i, err := table.Find(h.names, column, columns...)
		if err != nil {
			return err
		}
		h.places = append(h.places, i)
	}
	return nil
}
