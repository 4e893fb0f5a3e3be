package table

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/base/blocks"
	"github.com/heddle/heddle/internal/base/fastparse"
)

// Cells are the values that one column of a text file has in some rows.
type Cells struct {
	Text  []byte
	Spans []Span
}

// A Span is the part of some text that is one cell. In quotes, text is never a null marker.
type Span struct {
	Start, End int32
	Quoted     bool
}

// At returns the text of a row's cell.
func (c *Cells) At(row int) []byte { return c.Text[c.Spans[row].Start:c.Spans[row].End] }

// A ColumnParser reads each cell into one field of its row, which must be zero. It sets the
// faults of the rows whose cells do not fit, unless they have one. It keeps no reference to the text.
type ColumnParser func(cells *Cells, faults []error)

// ColumnParser returns the parser for a column's field in rows, which is a slice of structs.
// The usual spellings of plain types are stored directly. All else, and so every
// error, is left to the general rules of cellParser.
func (s Spelling) ColumnParser(c *Column, rows reflect.Value) (ColumnParser, error) {
	parse, err := s.cellParser(c)
	if err != nil {
		return nil, err
	}
	p := &columnParser{Spelling: s, column: c, rows: rows, parse: parse}
	t := pointee(c.Type)
	offset, direct := c.offsetIn(rows.Type().Elem())
	if !direct || !isPlain(t) || c.Type != t && c.Type.Elem() != t || c.Tag.stored != nil || t == timeType && len(s.TimeLayouts) > 0 {
		return p.parseAll, nil
	}
	p.offset, p.isText = offset, t.Kind() == reflect.String
	p.nullIsZero = p.isText || t != c.Type || c.Tag.optional
	return p.direct(t), nil
}

type columnParser struct {
	Spelling
	column *Column
	rows   reflect.Value
	parse  func(field reflect.Value, text string, quoted bool) error
	texts  blocks.Strings

	// These are set only for a field that is stored directly.
	offset             uintptr
	isText, nullIsZero bool
}

func (p *columnParser) parseAll(cells *Cells, faults []error) {
	for i := range cells.Spans {
		p.parseOne(cells, i, faults)
	}
}

func (p *columnParser) parseOne(cells *Cells, i int, faults []error) {
	text := cells.At(i)
	empty := len(text) == 0 && (!p.KeepEmpty || !cells.Spans[i].Quoted)
	if faults[i] != nil || p.nullIsZero && (empty || p.Nulls == nil && !p.isText && isUsualNull(text)) {
		return
	}
	faults[i] = p.parse(p.column.field(p.rows.Index(i)), p.texts.String(text), cells.Spans[i].Quoted)
}

// isPlain reports whether t is a scalar that refers to nothing changeable, and has no spelling of its own.
func isPlain(t reflect.Type) bool {
	return t == timeType || !readsItself(t) && (isInteger(t) || isFloat(t) || t.Kind() == reflect.Bool || t.Kind() == reflect.String)
}

func isUsualNull(text []byte) bool {
	return len(text) <= len("NULL") && slices.ContainsFunc(usualNulls, func(null string) bool { return strings.EqualFold(string(text), null) })
}

// direct returns the parser for a field of the plain type t, or a pointer to that.
func (p *columnParser) direct(t reflect.Type) ColumnParser {
	switch t.Kind() {
	case reflect.Int64:
		return storing(p, fastparse.Int)
	case reflect.Int:
		return storing(p, usualInteger[int])
	case reflect.Int32:
		return storing(p, usualInteger[int32])
	case reflect.Int16:
		return storing(p, usualInteger[int16])
	case reflect.Int8:
		return storing(p, usualInteger[int8])
	case reflect.Uint64:
		return storing(p, usualInteger[uint64])
	case reflect.Uint:
		return storing(p, usualInteger[uint])
	case reflect.Uint32:
		return storing(p, usualInteger[uint32])
	case reflect.Uint16:
		return storing(p, usualInteger[uint16])
	case reflect.Uint8:
		return storing(p, usualInteger[uint8])
	case reflect.Float64:
		return storing(p, usualFloat(p.Spelling, fastparse.Decimal.Float64))
	case reflect.Float32:
		return storing(p, usualFloat(p.Spelling, fastparse.Decimal.Float32))
	case reflect.Bool:
		return storing(p, usualBool)
	case reflect.String:
		return storing(p, usualString(p.column.Type != t))
	case reflect.Struct:
		return storing(p, fastparse.Time)
	default:
		return p.parseAll
	}
}

// storing returns a parser that stores what usual accepts. The field is laid out as a T, or as a pointer to one.
func storing[T any](p *columnParser, usual func(text []byte) (T, bool)) ColumnParser {
	if nulls, anyUsual := p.Nulls, usual; len(nulls) > 0 {
		// A marker may look like a value, as -999 does.
		usual = func(text []byte) (T, bool) {
			value, ok := anyUsual(text)
			return value, ok && !slices.Contains(nulls, string(text))
		}
	}
	var values blocks.Values[T]
	first, size, isPointer := placeIn(p.rows).plus(p.offset), p.rows.Type().Elem().Size(), p.column.Type.Kind() == reflect.Pointer
	return func(cells *Cells, faults []error) {
		if len(cells.Spans) > p.rows.Len() {
			panic("more cells than rows")
		}
		for i, span := range cells.Spans {
			switch value, ok := usual(cells.Text[span.Start:span.End]); {
			case !ok:
				p.parseOne(cells, i, faults)
			case isPointer:
				store(first.plus(uintptr(i)*size), values.New(value))
			default:
				store(first.plus(uintptr(i)*size), value)
			}
		}
	}
}

func usualInteger[T int | int32 | int16 | int8 | uint64 | uint | uint32 | uint16 | uint8](text []byte) (T, bool) {
	n, ok := fastparse.Int(text)
	return T(n), ok && int64(T(n)) == n && T(n) < 0 == (n < 0)
}

func usualFloat[T any](s Spelling, nearest func(fastparse.Decimal) (T, bool)) func(text []byte) (T, bool) {
	mark, mayGroup := byte(cmp.Or(s.DecimalMark, '.')), s.DecimalMark == 0 && s.MayGroupByPoints
	return func(text []byte) (T, bool) {
		d, length := fastparse.LeadingDecimal(text, mark)
		n, ok := nearest(d)
		return n, ok && length == len(text) && length > 0 && (!mayGroup || d.Scale != 3)
	}
}

func usualBool(text []byte) (value, ok bool) {
	switch string(text) {
	case "1", "t", "true", "True", "TRUE":
		return true, true
	case "0", "f", "false", "False", "FALSE":
		return false, true
	}
	return false, false
}

// usualString declines long text for a pointer, since a pointer that is kept also holds its neighbours' text.
func usualString(forPointer bool) func(text []byte) (string, bool) {
	var texts blocks.Strings
	return func(text []byte) (string, bool) {
		if len(text) == 0 || string(text) == `\N` || string(text) == "NULL" || forPointer && len(text) > blocks.MaxShared {
			return "", false
		}
		return texts.String(text), true
	}
}
