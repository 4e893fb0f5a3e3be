package csvfile

import "github.com/heddle/heddle/internal/mr/format/table"

// BatchRows is the most that a [Batch] has.
const BatchRows = 128

// A Batch has one or more rows. It, and the text in it, lasts until the next one is read.
type Batch struct {
	// Faults has, for each row, nil or why its cells must not be used. The caller may add its own.
	Faults []error

	source  *cutter
	rows    []row
	columns []column
}

func newBatch(source *cutter, columns int) Batch {
	return Batch{Faults: make([]error, 0, BatchRows), source: source, rows: make([]row, 0, BatchRows), columns: make([]column, columns)}
}

// Row returns the text of a row without its terminator, and its offset in the file.
func (b *Batch) Row(i int) (text []byte, offset int64) {
	c, r := b.source, b.rows[i]
	return c.text(r), c.base + int64(c.starts[r.first])
}

// Column returns the cells of one of the columns that were asked for.
func (b *Batch) Column(i int) *table.Cells { return &b.columns[i].Cells }
