package csvfile

import (
	"bytes"
	"slices"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// cell returns the text of one of the current row's cells, which lasts until the next call.
func (c *cutter) cell(i int) []byte {
	starts := c.starts[c.first:]
	c.unquoted, _ = c.appendCell(c.unquoted[:0], c.buf[starts[i]:starts[i+1]-1])
	return c.unquoted
}

// choose sets dst to the cell at that place in each row. One that a row lacks is empty.
// Where it cannot refer to the file's text it appends to copied, which it returns.
func (c *cutter) choose(dst *table.Cells, rows []row, place int, copied []byte) []byte {
	dst.Text, dst.Spans = c.buf, slices.Grow(dst.Spans[:0], len(rows))[:len(rows)]
	findSpans(dst.Spans, rows, c.starts, place)
	switch {
	case c.hasEscapes || c.padded:
		for i := range dst.Spans {
			start, quoted := len(copied), false
			copied, quoted = c.appendCell(copied, dst.At(i))
			dst.Spans[i] = table.Span{Start: int32(start), End: int32(len(copied)), Quoted: quoted}
		}
		dst.Text = copied
	case c.hasQuotes:
		trimQuotes(dst.Spans, c.buf)
	}
	return copied
}

func findSpans(spans []table.Span, rows []row, starts []int32, place int) {
	spans = spans[:len(rows)]
	for i, r := range rows {
		if cell := int(r.first) + place; place >= 0 && cell < int(r.last) {
			spans[i] = table.Span{Start: starts[cell], End: starts[cell+1] - 1}
		} else {
			spans[i] = table.Span{}
		}
	}
}

func trimQuotes(spans []table.Span, text []byte) {
	for i, span := range spans {
		if span.Start < span.End && text[span.Start] == '"' {
			spans[i] = table.Span{Start: span.Start + 1, End: span.End - 1, Quoted: true}
		}
	}
}

// appendCell appends the text of a cell, without padding, quotes and escapes. Package
// encoding/csv would not say which cells were quoted, and knows no escape.
func (d dialect) appendCell(dst, text []byte) (_ []byte, quoted bool) {
	for d.padded && len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	if len(text) == 0 || text[0] != '"' {
		return append(dst, text...), false
	}
	text = text[1:]
	if end := bytes.IndexByte(text, '"'); end >= 0 && end == len(text)-1 && bytes.IndexByte(text, '\r') < 0 &&
		(d.escape == 0 || bytes.IndexByte(text, d.escape) < 0) {
		return append(dst, text[:end]...), true
	}
	for i := 0; i < len(text); i++ {
		b, next := text[i], byte(0)
		if i+1 < len(text) {
			next = text[i+1]
		}
		if b == '"' && next == '"' || b == '\r' && next == '\n' || d.escape != 0 && b == d.escape && (next == '"' || next == d.escape) {
			b = next
			i++
		} else if b == '"' {
			return append(dst, text[i+1:]...), true
		}
		dst = append(dst, b)
	}
	return dst, true
}

// isBlankFrom reports whether the current row has only white space from that cell on.
func (c *cutter) isBlankFrom(i int) bool {
	for ; i < c.width(); i++ {
		if len(bytes.TrimSpace(c.cell(i))) > 0 {
			return false
		}
	}
	return true
}
