package csvfile

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

const (
	separators = ",;\t|"
	// headBytes and headRows bound the search for the header.
	headBytes, headRows = 256 << 10, 20
	utf8BOM             = "\xef\xbb\xbf"
)

// A header is the first row that names all the wanted columns.
type header struct {
	dialect
	names []string
	// places has the position in names of each wanted column.
	places []int
	end    int64
	// title is the first row above it, if any is not empty.
	title string
}

// findHeader tries each separator on the start of a file, and takes the one under
// which the header comes first. It returns io.EOF if there are only empty rows.
func findHeader(head []byte, columns []string) (best header, _ error) {
	text := bytes.TrimPrefix(head, []byte(utf8BOM))
	if len(head) < headBytes && len(bytes.Trim(text, separators+" \r\n")) == 0 {
		return header{}, io.EOF
	}
	missing, closest := columns, []string(nil)
	for _, separator := range []byte(separators) {
		h, lacks := dialect{separator, separator != '\t'}.findHeader(text, columns)
		h.end += int64(len(head) - len(text))
		switch {
		case len(lacks) > 0 && (closest == nil || len(lacks) < len(missing)):
			missing, closest = lacks, h.names
		case len(lacks) == 0 && (best.names == nil || h.end < best.end):
			best = h
		}
	}
	switch {
	case best.names == nil:
		return header{}, fmt.Errorf("%w: no header in the first %d rows, cut at commas, semicolons, tabs or bars, has the columns %q; the closest is %.40q%s",
			ErrMalformed, headRows, missing, closest[:min(len(closest), 50)], encodingHint(closest...))
	case best.end >= headBytes:
		return header{}, fmt.Errorf("%w: the header does not end within %d bytes", ErrMalformed, headBytes)
	}
	return best, best.place(columns)
}

// findHeader returns the row that lacks the fewest columns, and those.
func (d dialect) findHeader(text []byte, columns []string) (closest header, missing []string) {
	rows, cells := cutter{machine: d.machine(), r: bufio.NewReader(bytes.NewReader(text)), limit: len(text)}, newSplitter(d)
	missing, title := columns, ""
	for tried := 0; tried < headRows && len(missing) > 0 && rows.cut() == nil; {
		names, err := cells.split(rows.row)
		if err != nil || isBlank(names) {
			continue
		}
		tried++
		folded := foldAll(names)
		lacks := slices.DeleteFunc(slices.Clone(columns), func(column string) bool { return slices.Contains(folded, fold(column)) })
		if closest.names == nil || len(lacks) < len(missing) {
			closest, missing = header{dialect: d, names: slices.Clone(names), end: rows.next, title: title}, lacks
			// Only a header that is padded itself shows that the rows are.
			closest.padded = d.padded && len(names) > 1 && isPadded(rows.row, d.separator)
		}
		// Excel reads "sep=;" as the separator, and shows no such row.
		if title == "" && (len(rows.row) != len("sep=;") || !bytes.HasPrefix(rows.row, []byte("sep="))) {
			title = string(rows.row)
		}
	}
	return closest, missing
}

func isPadded(row []byte, separator byte) bool {
	return bytes.Count(row, []byte{separator, ' '}) == bytes.Count(row, []byte{separator})
}

// place finds each column, by its exact name if that is there.
func (h *header) place(columns []string) error {
	folded := foldAll(h.names)
	for _, column := range columns {
		names, name := h.names, column
		if !slices.Contains(names, name) {
			names, name = folded, fold(column)
		}
		i := slices.Index(names, name)
		if slices.Contains(names[i+1:], name) {
			return fmt.Errorf("%w: the header has the column %q twice", ErrMalformed, column)
		}
		h.places = append(h.places, i)
	}
	return nil
}

// fold makes "Unit price", "unit_price" and "UnitPrice" one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' || r == '\ufeff' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

func foldAll(names []string) []string {
	folded := make([]string, len(names))
	for i, name := range names {
		folded[i] = fold(name)
	}
	return folded
}
