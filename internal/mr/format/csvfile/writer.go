package csvfile

import (
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Writer writes rows as [encoding/csv] does. It also quotes the text that would be
// read back as a null.
type Writer struct {
	W         io.Writer
	Separator rune
	// IsText, if set, is asked about each empty cell. It tells empty text, which is quoted, from a null.
	IsText func(cell int) bool
	row    []byte
}

func (w *Writer) Write(cells []string) error {
	w.row = w.row[:0]
	for i, cell := range cells {
		if i > 0 {
			w.row = utf8.AppendRune(w.row, w.Separator)
		}
		if w.needsQuotes(cell) || cell == "" && w.IsText != nil && w.IsText(i) {
			w.row = append(append(append(w.row, '"'), strings.ReplaceAll(cell, `"`, `""`)...), '"')
		} else {
			w.row = append(w.row, cell...)
		}
	}
	w.row = append(w.row, '\n')
	_, err := w.W.Write(w.row)
	return err
}

func (w *Writer) needsQuotes(cell string) bool {
	separator := w.Separator
	for i := range len(cell) {
		if b := cell[i]; rune(b) == separator && b < utf8.RuneSelf || b <= '"' && (b == '"' || b == '\r' || b == '\n') {
			return true
		}
	}
	first, _ := utf8.DecodeRuneInString(cell)
	return unicode.IsSpace(first) || cell == "NULL" || cell == `\N` || cell == `\.` ||
		separator >= utf8.RuneSelf && strings.ContainsRune(cell, separator)
}
