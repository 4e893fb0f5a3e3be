package csvfile

import (
	"bytes"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// width returns how many cells the current row has.
func (c *cutter) width() int { return c.last - c.first }

// cell returns the text of one of the current row's cells.
func (c *cutter) cell(i int) []byte {
	text, _ := c.decode(c.buf[c.starts[c.first+i] : c.starts[c.first+i+1]-1])
	return text
}

// cells sets each of dst to the current row's cell at its place. One that the row lacks is empty.
func (c *cutter) cells(dst []table.Cell, places []int) {
	buf, starts := c.buf, c.starts[c.first:c.last+1]
	for i, place := range places {
		var text []byte
		if place >= 0 && place < len(starts)-1 {
			text = buf[starts[place] : starts[place+1]-1]
		}
		quoted := false
		switch {
		case len(text) == 0 || text[0] > '"':
		case text[0] == '"' && !c.hasEscapes:
			text, quoted = text[1:len(text)-1], true
		default:
			text, quoted = c.decode(text)
		}
		dst[i].Text, dst[i].Quoted = text, quoted
	}
}

// decode takes a cell as the file has it. Package encoding/csv would not say which were
// quoted, and knows no escape.
func (c *cutter) decode(text []byte) (_ []byte, quoted bool) {
	for c.padded && len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	if len(text) == 0 || text[0] != '"' {
		return text, false
	}
	return c.unquote(text[1:]), true
}

// unquote takes a cell without its opening quote, and removes its escapes and its closing quote.
func (c *cutter) unquote(text []byte) []byte {
	if end := bytes.IndexByte(text, '"'); end >= 0 && end == len(text)-1 && bytes.IndexByte(text, '\r') < 0 &&
		(c.escape == 0 || bytes.IndexByte(text, c.escape) < 0) {
		return text[:end]
	}
	out := c.unquoted
	for i := 0; i < len(text); i++ {
		b, next := text[i], byte(0)
		if i+1 < len(text) {
			next = text[i+1]
		}
		if b == '"' && next == '"' || b == '\r' && next == '\n' || c.escape != 0 && b == c.escape && (next == '"' || next == c.escape) {
			b = next
			i++
		} else if b == '"' {
			out = append(out, text[i+1:]...)
			break
		}
		out = append(out, b)
	}
	text, c.unquoted = out[len(c.unquoted):], out
	return text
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
