package table

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/base/blocks"
	"github.com/heddle/heddle/internal/base/fastparse"
)

// A Cell is one value of a text file. In quotes, text is never a null marker.
type Cell struct {
	Text   []byte
	Quoted bool
}

// A CellParser reads a cell into one field of one variable, which must be zero.
// It keeps no reference to the cell's text.
type CellParser func(cell *Cell) error

// CellParser returns the parser for a column's field in row, which is an addressable struct.
// The usual spellings of plain types are stored directly. All else, and so every
// error, is left to the general rules of cellParser.
func (s Spelling) CellParser(c *Column, row reflect.Value) (CellParser, error) {
	parse, err := s.cellParser(c)
	if err != nil {
		return nil, err
	}
	var texts blocks.Strings
	general := func(cell *Cell) error { return parse(c.field(row), texts.String(cell.Text), cell.Quoted) }
	t := pointee(c.Type)
	if !isPlain(t) || c.Tag.stored != nil || c.isBehindPointer(row.Type()) || t == timeType && len(s.TimeLayouts) > 0 {
		return general, nil
	}
	otherwise := general
	if isText := t.Kind() == reflect.String; isText || t != c.Type || c.Tag.optional {
		otherwise = func(cell *Cell) error {
			if len(cell.Text) == 0 || s.Nulls == nil && !isText && isUsualNull(cell.Text) {
				return nil
			}
			return general(cell)
		}
	}
	direct := s.directParser(c.field(row), otherwise)
	if len(s.Nulls) == 0 {
		return direct, nil
	}
	// A marker may look like a value, as -999 does.
	return func(cell *Cell) error {
		if slices.Contains(s.Nulls, string(cell.Text)) {
			return general(cell)
		}
		return direct(cell)
	}, nil
}

// isPlain reports whether t is a scalar that refers to nothing changeable, and has no spelling of its own.
func isPlain(t reflect.Type) bool {
	return t == timeType || !readsItself(t) && (isInteger(t) || isFloat(t) || t.Kind() == reflect.Bool || t.Kind() == reflect.String)
}

func isUsualNull(text []byte) bool {
	return len(text) <= len("NULL") && slices.ContainsFunc(usualNulls, func(null string) bool { return strings.EqualFold(string(text), null) })
}

// directParser takes a field of a plain type, or a pointer to one.
func (s Spelling) directParser(field reflect.Value, otherwise CellParser) CellParser {
	switch pointee(field.Type()).Kind() {
	case reflect.Int64:
		return storing(field, fastparse.Int, otherwise)
	case reflect.Int:
		return storing(field, usualInteger[int], otherwise)
	case reflect.Int32:
		return storing(field, usualInteger[int32], otherwise)
	case reflect.Int16:
		return storing(field, usualInteger[int16], otherwise)
	case reflect.Int8:
		return storing(field, usualInteger[int8], otherwise)
	case reflect.Uint64:
		return storing(field, usualInteger[uint64], otherwise)
	case reflect.Uint:
		return storing(field, usualInteger[uint], otherwise)
	case reflect.Uint32:
		return storing(field, usualInteger[uint32], otherwise)
	case reflect.Uint16:
		return storing(field, usualInteger[uint16], otherwise)
	case reflect.Uint8:
		return storing(field, usualInteger[uint8], otherwise)
	case reflect.Float64:
		return storing(field, usualFloat(s, fastparse.Decimal.Float64), otherwise)
	case reflect.Float32:
		return storing(field, usualFloat(s, fastparse.Decimal.Float32), otherwise)
	case reflect.Bool:
		return storing(field, usualBool, otherwise)
	case reflect.String:
		return storing(field, usualString(field.Kind() == reflect.Pointer), otherwise)
	case reflect.Struct:
		return storing[time.Time](field, fastparse.Time, otherwise)
	default:
		return otherwise
	}
}

// storing returns a parser that stores what usual accepts, if the field is a T, a type
// defined as T, or a *T.
func storing[T any](field reflect.Value, usual func(text []byte) (T, bool), otherwise CellParser) CellParser {
	if target, ok := addressAs[T](field); ok {
		return func(cell *Cell) error {
			value, ok := usual(cell.Text)
			if !ok {
				return otherwise(cell)
			}
			*target = value
			return nil
		}
	}
	target, ok := addressAs[*T](field)
	if !ok {
		return otherwise
	}
	var values blocks.Values[T]
	return func(cell *Cell) error {
		value, ok := usual(cell.Text)
		if !ok {
			return otherwise(cell)
		}
		*target = values.New(value)
		return nil
	}
}

func addressAs[T any](field reflect.Value) (*T, bool) {
	if pointer := reflect.TypeFor[*T](); field.Addr().CanConvert(pointer) {
		return reflect.TypeAssert[*T](field.Addr().Convert(pointer))
	}
	return nil, false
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
