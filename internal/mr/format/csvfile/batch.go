package csvfile

import "github.com/heddle/heddle/internal/mr/format/table"

// BatchRows returns the most rows that a [Batch] has, if each is to fill a struct of that size.
func BatchRows(structSize uintptr) int {
	const mostRows, mostBytes = 128, 64 << 10
	return int(max(1, min(mostRows, mostBytes/max(1, structSize))))
}

// A Batch has one or more rows. It, and the text in it, lasts until the next one is read.
type Batch struct {
	// Faults has, for each row, nil or why its cells must not be used. The caller may add its own.
	Faults []error

	rows    []row
	columns []table.Cells
	// text is at offset in the file, and starts has the positions of its cells.
	text   []byte
	offset int64
	starts []int32
	// copied has the text of the cells, if that is not just as the file has it.
	copied []byte
}

func newBatch(rows, columns int) Batch {
	return Batch{Faults: make([]error, 0, rows), rows: make([]row, 0, rows), columns: make([]table.Cells, columns)}
}

// Row returns the text of a row without its terminator, and its offset in the file.
func (b *Batch) Row(i int) (text []byte, offset int64) {
	start := b.starts[b.rows[i].first]
	return b.text[start : b.starts[b.rows[i].last]-1], b.offset + int64(start)
}

// Column returns the cells of one of the columns that were asked for.
func (b *Batch) Column(i int) *table.Cells { return &b.columns[i] }
