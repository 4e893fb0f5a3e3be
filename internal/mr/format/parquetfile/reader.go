// Package parquetfile reads and writes Apache Parquet as the rows of package table.
// The library handles Thrift, encodings and compression. This package reads and
// writes the pages, assembles the footer, and turns the levels and values of columns
// into rows, and back.
//
// Each entry of a column has a definition level, which counts the optional and
// repeated parts of its path that are there, and a repetition level, which says at
// what depth of lists it continues the entry before. For a nullable list of nullable
// numbers:
//
//	row         repetition, definition, value
//	[7, null]   0, 3, 7     1, 2
//	[]          0, 1
//	null        0, 0
//
// So a null or an empty list takes one entry in every column below it, and any one
// of those columns shows the shape of a value.
package parquetfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// A Reader is the [table.ColumnarRows] of the row groups whose middle is in a range of a file.
type Reader struct {
	group
	stored     *table.File
	ahead      *readAhead
	file       *parquet.File
	start, end int64

	started bool
	// nextGroup is the index of the row group after this one, which has left more rows.
	nextGroup int
	left      int64
	// row is the number of this row in the whole file, from 1.
	row, offset int64
}

// NewReader reads a file's footer. Ranges that tile the file yield each row once.
func NewReader(stored table.Stored, start, end int64) (*Reader, error) {
	f, err := table.NewFile(stored)
	if err != nil {
		return nil, err
	}
	r := &Reader{stored: f, ahead: &readAhead{file: f}, start: start, end: end}
	if err = r.ahead.load([]span{{max(0, f.Size-footerGuess), f.Size}}); err == nil {
		r.file, err = parquet.OpenFile(r.ahead, f.Size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	}
	if err != nil {
		return nil, r.blame(err)
	}
	r.group = group{node: readSchema(r.file), reader: r}
	return r, nil
}

func (r *Reader) blame(err error) error { return r.stored.Blame("Parquet", err) }

// Offset implements [table.Rows].
func (r *Reader) Offset() int64 { return r.offset }

// Position implements [table.Rows].
func (r *Reader) Position() string { return fmt.Sprint("row ", r.row) }

// Next implements [table.Rows].
func (r *Reader) Next() (*table.Value, error) {
	for r.left == 0 {
		if err := r.openGroup(); err != nil {
			return nil, err
		}
	}
	r.left--
	r.row++
	return &r.value, nil
}

// Left implements [table.ColumnarRows].
func (r *Reader) Left() int64 { return r.left }

// Skip implements [table.ColumnarRows].
func (r *Reader) Skip(n int) { r.left, r.row = r.left-int64(n), r.row+int64(n) }

func (r *Reader) openGroup() error {
	if !r.started {
		r.started = true
		r.collect()
	}
	for _, c := range r.columns {
		if more, err := c.fill(); err != nil {
			return err
		} else if more {
			return r.blame(fmt.Errorf("column %q has more values than its row group has rows", c.name()))
		}
	}
	groups := r.file.Metadata().RowGroups
	if r.nextGroup == len(groups) {
		return io.EOF
	}
	group := &groups[r.nextGroup]
	r.nextGroup++
	if group.NumRows == 0 || len(group.Columns) == 0 {
		return nil
	}
	r.offset = group.Columns[0].MetaData.DataPageOffset
	if group.NumRows < 0 || r.offset <= 0 || r.offset >= r.stored.Size {
		return r.blame(errors.New("a row group lies outside the file"))
	}
	if !r.owns(group) {
		r.row += group.NumRows
		return nil
	}
	r.left = group.NumRows
	return r.startColumns(groups[r.nextGroup-1:])
}

// owns reports whether a row group's middle is in the reader's range. By their starts,
// two equal groups would both go to the first half of a file.
func (r *Reader) owns(group *format.RowGroup) bool {
	var size int64
	for i := range group.Columns {
		size += spanOf(&group.Columns[i].MetaData, r.stored.Size).size()
	}
	middle := min(spanOf(&group.Columns[0].MetaData, r.stored.Size).start+size/2, r.stored.Size-1)
	return r.start <= middle && middle < r.end
}

// A group is the [table.Source] of a struct, a list or a map.
type group struct {
	*node
	reader *Reader
	// groups were opened directly below it. So were columns, until collect adds those of the groups.
	groups  []*group
	columns []*column
	// unread says that nothing below it was opened, so its column only shows whether it is null.
	unread bool
	// first says that More has not been called for this list.
	first bool
	value table.Value
}

func (g *group) Type() *table.Type { return g.typ }

func (g *group) Open(i int) table.Source {
	child := g.children[i]
	switch {
	case child.leaf == nil:
		return nothing{child.typ}
	case len(child.children) == 0:
		g.columns = append(g.columns, newColumn(child, g.reader))
		return g.columns[len(g.columns)-1]
	}
	g.groups = append(g.groups, &group{node: child, reader: g.reader})
	return g.groups[len(g.groups)-1]
}

func (g *group) collect() {
	for _, inner := range g.groups {
		inner.collect()
		if len(inner.columns) == 0 {
			inner.unread = true
			inner.columns = []*column{newColumn(&node{typ: &table.Type{Kind: table.Null}, leaf: inner.leaf}, g.reader)}
		}
		g.columns = append(g.columns, inner.columns...)
	}
}

func (g *group) Next() (*table.Value, error) {
	defined, err := g.columns[0].definition()
	switch {
	case err != nil:
		return nil, err
	case defined < g.defined:
		return nil, g.skip()
	case g.unread:
		return &g.value, g.skipValue()
	}
	g.first = true
	return &g.value, nil
}

func (g *group) More() (bool, error) {
	if !g.first {
		repeated, err := g.columns[0].repetition()
		return repeated > g.depth, err
	}
	g.first = false
	defined, err := g.columns[0].definition()
	if err != nil || defined > g.defined {
		return err == nil, err
	}
	return false, g.skip()
}

// skip passes over the entry that a null or an empty list has in each column.
func (g *group) skip() error {
	for _, c := range g.columns {
		if _, err := c.Next(); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) skipValue() error {
	for {
		if err := g.skip(); err != nil {
			return err
		}
		if repeated, err := g.columns[0].repetition(); err != nil || repeated <= g.depth {
			return err
		}
	}
}

// nothing is the [table.Source] of a group with no columns.
type nothing struct{ typ *table.Type }

func (n nothing) Type() *table.Type         { return n.typ }
func (n nothing) Open(int) table.Source     { return n }
func (nothing) Next() (*table.Value, error) { return nil, nil }
func (nothing) More() (bool, error)         { return false, nil }
