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
	row       []byte
}

func (w *Writer) Write(cells []string) error {
	w.row = w.row[:0]
	for i, cell := range cells {
		if i > 0 {
			w.row = utf8.AppendRune(w.row, w.Separator)
		}
		first, _ := utf8.DecodeRuneInString(cell)
		if strings.ContainsAny(cell, "\"\r\n") || strings.ContainsRune(cell, w.Separator) || unicode.IsSpace(first) ||
			cell == "NULL" || cell == `\N` || cell == `\.` {
			cell = `"` + strings.ReplaceAll(cell, `"`, `""`) + `"`
		}
		w.row = append(w.row, cell...)
	}
	w.row = append(w.row, '\n')
	_, err := w.W.Write(w.row)
	return err
}
