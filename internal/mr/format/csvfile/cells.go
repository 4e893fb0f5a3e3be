package csvfile

import (
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// split appends the cells of one row. Package encoding/csv would not say which were
// quoted, and knows no escape.
func (d dialect) split(cells []table.Cell, row string) []table.Cell {
	for {
		if d.padded {
			row = strings.TrimLeft(row, " ")
		}
		var cell table.Cell
		if row != "" && row[0] == '"' {
			cell.Quoted = true
			cell.Text, row = d.unquote(row[1:])
		}
		end := strings.IndexByte(row, d.separator)
		if end < 0 {
			cell.Text += row
			return append(cells, cell)
		}
		cell.Text += row[:end]
		cells, row = append(cells, cell), row[end+1:]
	}
}

// unquote returns the text up to the closing quote, and what follows that.
func (d dialect) unquote(row string) (text, rest string) {
	var unescaped []byte
	start, i := 0, 0
	for ; i < len(row); i++ {
		var next byte
		if i+1 < len(row) {
			next = row[i+1]
		}
		b := row[i]
		if b == '"' && next == '"' || b == '\r' && next == '\n' || d.escape != 0 && b == d.escape && (next == '"' || next == d.escape) {
			unescaped = append(unescaped, row[start:i]...)
			i++
			start = i
		} else if b == '"' {
			rest = row[i+1:]
			break
		}
	}
	return string(unescaped) + row[start:i], rest
}

func isBlank(cells []table.Cell) bool {
	return !slices.ContainsFunc(cells, func(cell table.Cell) bool { return strings.TrimSpace(cell.Text) != "" })
}
