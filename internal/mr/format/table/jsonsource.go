package table

import (
	"cmp"
	"fmt"
	"reflect"
	"strconv"
	"strings"
)

// A JSONSource is the [Source] of a row that is given as JSON, as [ReadJSON] spells it.
type JSONSource struct {
	Source
	row     reflect.Value
	decoder *JSONDecoder
}

// NewJSONSource is for a schema from [ParseSchema]. A member that it lacks is an error.
func NewJSONSource(schema *Type) (*JSONSource, error) {
	row := reflect.New(holderOf(schema)).Elem()
	decoder, err := newJSONDecoder(row, nil, true)
	return &JSONSource{SourceOf(row, schema, "json"), row, decoder}, err
}

// Set gives the source its next row.
func (s *JSONSource) Set(object []byte) error {
	s.row.SetZero()
	return s.decoder.Decode(object)
}

// A literal is the text of a JSON string or number.
type literal string

var literalType = reflect.TypeFor[literal]()

func decodeLiteral(text []byte, target reflect.Value) error {
	if isJSONNumber(text) {
		target.SetString(string(text))
		return nil
	}
	return decodeJSONScalar(text, target)
}

// quotedOrPlain decodes a number or a bool, which may be in a string.
func quotedOrPlain(t reflect.Type) (func(text []byte, target reflect.Value) error, error) {
	parse, err := Spelling{}.parser(t, Tag{})
	return func(text []byte, target reflect.Value) error {
		var fits bool
		if text[0] != '"' {
			fits = decodeJSONScalar(text, target) == nil
		} else if plain, err := unquote(text); err == nil {
			fits = parse(target, strings.TrimSpace(string(plain))) == nil
		}
		if !fits {
			// The advice in their errors is for Go programs.
			return errJSONType(text, t)
		}
		return nil
	}, err
}

// emptyAsNull leaves the target zero for "", which is what an empty cell of CSV becomes.
func emptyAsNull(decode jsonDecoder) jsonDecoder {
	return func(text []byte, at int, target place) (int, error) {
		if hasAt(text, at, `""`) {
			return at + len(`""`), nil
		}
		return decode(text, at, target)
	}
}

// holderOf returns a Go type between JSON and a stated type. A scalar that JSON lacks
// stays text, which is parsed exactly as the row is written.
func holderOf(t *Type) reflect.Type {
	switch t.Kind {
	case Struct:
		var fields []reflect.StructField
		for i, field := range t.Fields {
			tag := reflect.StructTag("json:" + strconv.Quote(field.Name+","))
			fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", i), Type: reflect.PointerTo(holderOf(field)), Tag: tag})
		}
		return reflect.StructOf(fields)
	case List:
		return reflect.SliceOf(reflect.PointerTo(holderOf(t.Fields[0])))
	case Map:
		return reflect.MapOf(holderOf(t.Fields[0].Fields[0]), reflect.PointerTo(holderOf(t.Fields[0].Fields[1])))
	case Float:
		if t.Bits == 32 {
			return reflect.TypeFor[float32]()
		}
	}
	return cmp.Or(map[Kind]reflect.Type{
		Bool: reflect.TypeFor[bool](), Int: reflect.TypeFor[int64](), Uint: reflect.TypeFor[uint64](), Float: reflect.TypeFor[float64](),
		Bytes: reflect.TypeFor[[]byte](), String: reflect.TypeFor[string](),
	}[t.Kind], literalType)
}
