package parquetfile

import (
	"encoding/binary"
	"fmt"
	"math"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// A storage is how a page holds the values of a type.
type storage uint8

const (
	asNothing storage = iota
	asBool
	asInt32
	asUint32
	asInt64
	asInt96
	asFloat16
	asFloat32
	asFloat64
	asDecimalBytes
	asText
)

// numberStorages has the physical types whose storage does not depend on what they stand for.
var numberStorages = map[parquet.Kind]storage{
	parquet.Boolean: asBool, parquet.Int32: asInt32, parquet.Int64: asInt64, parquet.Int96: asInt96,
	parquet.Float: asFloat32, parquet.Double: asFloat64,
}

func storageOf(t *table.Type, physical parquet.Kind) storage {
	switch number, isNumber := numberStorages[physical]; {
	case t.Kind == table.Null || t.Kind == table.Unsupported:
		return asNothing
	case t.Kind == table.Uint && physical == parquet.Int32:
		return asUint32
	case isNumber:
		return number
	case t.Kind == table.Decimal:
		return asDecimalBytes
	case t.Kind == table.Float:
		return asFloat16
	}
	return asText
}

// A column is the [table.Source] of a scalar. It holds one page at a time.
type column struct {
	*node
	reader  *Reader
	storage storage
	width   int // of a value that is bytes, if that is fixed
	check   func(*table.Value) error

	pages pageReader
	// entry is the next in the page, and at the next of its values, of which nulls have none.
	entry, at int
	// texts has the dictionary's strings that rows have needed, so that they share them.
	texts []string

	value table.Value
}

func newColumn(n *node, r *Reader) *column {
	c := &column{node: n, reader: r, check: table.CalendarCheck(n.typ, r.file.Lookup)}
	physical := n.leaf.Type()
	c.storage = storageOf(n.typ, physical.Kind())
	if physical.Kind() == parquet.FixedLenByteArray {
		c.width = physical.Length()
	}
	c.pages = pageReader{leaf: n.leaf, skipValues: c.storage == asNothing}
	return c
}

const (
	secondsPerDay = 24 * 60 * 60
	// unixJulianDay is the number that INT96 gives to 1970-01-01.
	unixJulianDay = 2440588
)

func (c *column) name() string          { return strings.Join(c.leaf.Path(), ".") }
func (c *column) Type() *table.Type     { return c.typ }
func (c *column) Open(int) table.Source { return c }
func (c *column) More() (bool, error)   { return false, nil }

// fill reports whether the row group has another entry, and reads its page if need be.
func (c *column) fill() (bool, error) {
	for c.entry == c.pages.count {
		if c.pages.entriesLeft <= 0 {
			return false, nil
		}
		c.entry, c.at = 0, 0
		if err := c.pages.next(); err != nil {
			return false, c.reader.blame(fmt.Errorf("column %q: %w", c.name(), err))
		}
		if c.pages.count == 0 && c.storage == asText {
			c.texts = make([]string, c.pages.dictionaryCount)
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
	i := c.at
	c.at++
	if len(c.pages.indexes) > 0 {
		i = int(c.pages.indexes[i])
	}
	c.load(i)
	if c.check != nil {
		return &c.value, c.check(&c.value)
	}
	return &c.value, nil
}

func (c *column) load(i int) {
	switch v, data := &c.value, c.pages.data; c.storage {
	case asBool:
		v.Int = int64(data[i/8] >> (i % 8) & 1)
	case asInt32:
		v.Int = int64(int32(binary.LittleEndian.Uint32(data[4*i:])))
	case asUint32:
		v.Int = int64(binary.LittleEndian.Uint32(data[4*i:]))
	case asInt64:
		v.Int = int64(binary.LittleEndian.Uint64(data[8*i:]))
	case asInt96:
		v.Nanos = int64(binary.LittleEndian.Uint64(data[12*i:]))
		v.Int = (int64(int32(binary.LittleEndian.Uint32(data[12*i+8:]))) - unixJulianDay) * secondsPerDay
	case asFloat16:
		v.Float = float16(binary.LittleEndian.Uint16(data[2*i:]))
	case asFloat32:
		v.Float = float64(math.Float32frombits(binary.LittleEndian.Uint32(data[4*i:])))
	case asFloat64:
		v.Float = math.Float64frombits(binary.LittleEndian.Uint64(data[8*i:]))
	case asDecimalBytes:
		v.SetDecimalBytes(c.bytes(i))
	case asText:
		v.Text = c.text(i)
	}
}

func (c *column) bytes(i int) []byte {
	if c.width > 0 {
		return c.pages.data[i*c.width : (i+1)*c.width]
	}
	return c.pages.data[c.pages.offsets[i]:c.pages.offsets[i+1]]
}

func (c *column) text(i int) string {
	if len(c.pages.indexes) == 0 {
		return string(c.bytes(i))
	}
	if c.texts[i] == "" {
		c.texts[i] = string(c.bytes(i))
	}
	return c.texts[i]
}

// float16 has a sign, five bits of exponent and ten of fraction.
func float16(bits uint16) float64 {
	sign, exponent, fraction := 1-2*float64(bits>>15), int(bits>>10&0x1f), float64(bits&0x3ff)
	switch {
	case exponent == 0:
		return sign * math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		return sign * math.Ldexp(0x400+fraction, exponent-25)
	case fraction == 0:
		return math.Inf(int(sign))
	}
	return math.NaN()
}
