package parquetfile

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// windowBytes bounds the strings that are made ahead of their rows, unless there is only one.
const windowBytes = 64 << 10

// inOrder has the indexes of rows that each have the next value.
var inOrder = func() (indexes [table.MaxBatch]int32) {
	for i := range indexes {
		indexes[i] = int32(i)
	}
	return indexes
}()

// A column is the [table.VectorSource] of a scalar. It holds one page at a time.
type column struct {
	*node
	reader *Reader
	check  func(*table.Value) error

	pages pageReader
	// failure is why no more pages can be read.
	failure error
	// entry is the next in the page, and at the next of its values, of which nulls have none.
	entry, at int
	// window has the page's values from windowStart up to windowEnd, unless they are the dictionary's.
	window                 table.Values
	windowStart, windowEnd int

	indexes []int32
	value   table.Value
}

func newColumn(n *node, r *Reader) *column {
	c := &column{node: n, reader: r, check: table.CalendarCheck(n.typ, r.file.Lookup)}
	c.pages.leaf, c.pages.storage = n.leaf, storageOf(n.typ, n.leaf.Type().Kind())
	return c
}

func (c *column) name() string          { return strings.Join(c.leaf.Path(), ".") }
func (c *column) Type() *table.Type     { return c.typ }
func (c *column) Open(int) table.Source { return c }
func (c *column) More() (bool, error)   { return false, nil }

// fill reports whether the row group has another entry, and reads its page if need be.
func (c *column) fill() (bool, error) {
	for c.entry == c.pages.count {
		if c.failure != nil || c.pages.entriesLeft <= 0 {
			return false, c.failure
		}
		c.entry, c.at, c.windowStart, c.windowEnd = 0, 0, 0, 0
		if err := c.pages.next(); err != nil {
			c.pages.count, c.failure = 0, c.reader.blame(fmt.Errorf("column %q: %w", c.name(), err))
		}
	}
	return true, nil
}

func (c *column) need() error {
	more, err := c.fill()
	if err == nil && !more {
		return c.reader.blame(fmt.Errorf("column %q ends before its row group does", c.name()))
	}
	return err
}

// definition returns the level of the next entry.
func (c *column) definition() (byte, error) {
	if err := c.need(); err != nil || len(c.pages.definitions) == 0 {
		return 0, err
	}
	return c.pages.definitions[c.entry], nil
}

// repetition returns the level of the next entry, or zero if there is none.
func (c *column) repetition() (byte, error) {
	if more, err := c.fill(); !more || len(c.pages.repetitions) == 0 {
		return 0, err
	}
	return c.pages.repetitions[c.entry], nil
}

func (c *column) Next() (*table.Value, error) {
	if c.entry == c.pages.count {
		if err := c.need(); err != nil {
			return nil, err
		}
	}
	c.entry++
	if len(c.pages.definitions) > 0 && c.pages.definitions[c.entry-1] != c.defined || c.typ.Kind == table.Null {
		return nil, nil
	}
	if len(c.pages.indexes) > 0 {
		c.pages.dictionary.Load(int(c.pages.indexes[c.at]), &c.value)
	} else {
		if c.at >= c.windowEnd {
			c.moveWindow(c.withinWindow(table.MaxBatch))
		}
		c.window.Load(c.at-c.windowStart, &c.value)
	}
	c.at++
	if c.check != nil {
		return &c.value, c.check(&c.value)
	}
	return &c.value, nil
}

// withinWindow lowers n until one window can hold so many of the next values.
func (c *column) withinWindow(n int) int {
	p := &c.pages
	if p.storage != asText || len(p.indexes) > 0 || p.present == 0 {
		return n
	}
	for n > 1 && p.values.start(min(c.at+n, p.present))-p.values.start(c.at) > windowBytes {
		n /= 2
	}
	return n
}

// moveWindow converts the next n values, or as many as the page has left.
func (c *column) moveWindow(n int) {
	c.windowStart, c.windowEnd = c.at, min(c.at+n, c.pages.present)
	if c.windowEnd > c.at {
		c.pages.convert(&c.window, &c.pages.values, c.at, c.windowEnd-c.at)
	}
}

// Ready implements [table.VectorSource].
func (c *column) Ready(most int) int {
	if more, _ := c.fill(); !more { // Next gets the error again.
		return 0
	}
	n := c.withinWindow(min(most, c.pages.count-c.entry))
	if c.check == nil {
		return n
	}
	vector := c.Peek(n)
	for row, i := range vector.Indexes {
		if i < 0 {
			continue
		}
		vector.Load(int(i), &c.value)
		if c.check(&c.value) != nil {
			return row
		}
	}
	return n
}

// Peek implements [table.VectorSource].
func (c *column) Peek(n int) table.Vector {
	present := c.presentAmong(n)
	vector := table.Vector{Indexes: inOrder[:present], Values: &c.window}
	if len(c.pages.indexes) > 0 {
		vector = table.Vector{Indexes: c.pages.indexes[c.at : c.at+present], Values: &c.pages.dictionary}
	} else {
		c.moveWindow(present)
	}
	if present == n {
		return vector
	}
	c.indexes = resized(c.indexes, n)
	next := 0
	for row, level := range c.pages.definitions[c.entry : c.entry+n] {
		c.indexes[row] = -1
		if level == c.defined {
			c.indexes[row] = vector.Indexes[next]
			next++
		}
	}
	vector.Indexes = c.indexes
	return vector
}

// Skip implements [table.VectorSource].
func (c *column) Skip(n int) { c.entry, c.at = c.entry+n, c.at+c.presentAmong(n) }

// presentAmong counts the next n entries that are not null.
func (c *column) presentAmong(n int) int {
	if c.pages.present == c.pages.count {
		return n
	}
	return bytes.Count(c.pages.definitions[c.entry:c.entry+n], []byte{c.defined})
}
