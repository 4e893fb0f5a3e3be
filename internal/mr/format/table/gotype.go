package table

import (
	"cmp"
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"time"
)

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
)

func isSigned(t reflect.Type) bool   { return t.Kind() >= reflect.Int && t.Kind() <= reflect.Int64 }
func isUnsigned(t reflect.Type) bool { return t.Kind() >= reflect.Uint && t.Kind() <= reflect.Uintptr }
func isInteger(t reflect.Type) bool  { return isSigned(t) || isUnsigned(t) }
func isFloat(t reflect.Type) bool    { return t.Kind() == reflect.Float32 || t.Kind() == reflect.Float64 }

func isBytes(t reflect.Type) bool {
	return (t.Kind() == reflect.Slice || t.Kind() == reflect.Array) && t.Elem().Kind() == reflect.Uint8
}

func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}

// takesNull reports whether a field has a value for a null that is no loss, or that its tag allows.
func takesNull(t reflect.Type, tag Tag) bool {
	return tag.optional || t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map
}

func errNull(t reflect.Type) error {
	return fmt.Errorf("a null does not fit %s: use *%[1]s, or the tag optional to read it as zero", t)
}

// TypeOf returns the type in which a struct's rows are stored.
func TypeOf(row reflect.Type, key string) (*Type, error) {
	if _, err := RowColumns(row, key); err != nil {
		return nil, Invalidf("%w", err)
	}
	return typeMaker{key: key}.typeOf(row, Tag{}, "")
}

type typeMaker struct {
	key   string
	outer []reflect.Type
}

func (m typeMaker) typeOf(t reflect.Type, tag Tag, path string) (stored *Type, err error) {
	nullable := tag.optional || t.Kind() == reflect.Pointer
	t = pointee(t)
	if slices.Contains(m.outer, t) {
		return nil, inColumn(path, fmt.Errorf("%s contains itself, which a column cannot", t))
	}
	m.outer = append(m.outer, t)
	switch {
	case tag.has("json") || !isNested(t) && (t.Kind() != reflect.Slice || !tag.has("list")):
		stored, err = scalarType(t, tag)
		err = inColumn(path, err)
	case t.Kind() == reflect.Struct:
		stored, err = m.structType(t, path)
	case t.Kind() == reflect.Slice:
		stored = &Type{Kind: List, Fields: make([]*Type, 1)}
		stored.Fields[0], err = m.typeOf(t.Elem(), tag.ofElement(), path+"[]")
	default:
		stored, err = m.mapType(t, tag, path)
	}
	if err != nil {
		return nil, err
	}
	stored.Nullable, stored.Options = nullable, tag.options
	return stored, nil
}

func isNested(t reflect.Type) bool {
	if t.Kind() != reflect.Struct {
		return t.Kind() == reflect.Map || t.Kind() == reflect.Slice && !isBytes(t)
	}
	// A struct with a text form is a scalar, such as a time or a big.Rat, unless it has columns.
	spelled := implements[encoding.TextMarshaler](t) || implements[encoding.TextUnmarshaler](t)
	isColumn := func(f reflect.StructField) bool { return f.IsExported() && !f.Anonymous }
	return !spelled || slices.ContainsFunc(reflect.VisibleFields(t), isColumn)
}

func (m typeMaker) structType(t reflect.Type, path string) (*Type, error) {
	columns, err := Columns(t, m.key)
	if err == nil && len(columns) == 0 {
		err = fmt.Errorf("%s has no exported fields", t)
	}
	if err != nil {
		return nil, inColumn(path, err)
	}
	stored := &Type{Kind: Struct}
	for _, column := range columns {
		field, err := m.typeOf(column.Type, column.Tag, join(path, column.Name))
		if err != nil {
			return nil, err
		}
		field.Name = column.Name
		stored.Fields = append(stored.Fields, field)
	}
	return stored, nil
}

func (m typeMaker) mapType(t reflect.Type, tag Tag, path string) (*Type, error) {
	key, keyErr := m.typeOf(t.Key(), tag.ofKey(), path+"[key]")
	value, valueErr := m.typeOf(t.Elem(), tag.ofElement(), path+"[]")
	if err := cmp.Or(keyErr, valueErr); err != nil {
		return nil, err
	}
	key.Nullable = false
	return mapOf(key, value), nil
}

// mapOf returns the type of a map. It names the key and the value.
func mapOf(key, value *Type) *Type {
	key.Name, value.Name = "key", "value"
	return &Type{Kind: Map, Fields: []*Type{{Kind: Struct, Fields: []*Type{key, value}}}}
}

func scalarType(t reflect.Type, tag Tag) (*Type, error) {
	switch stored := tag.storedAs(t); {
	case tag.has("json"):
		return &Type{Kind: String}, nil
	case stored != nil && getterOf(stored, t) == nil && !implements[encoding.TextUnmarshaler](t):
		return nil, fmt.Errorf("its tag says %s, which a field of type %s cannot be", stored, t)
	case stored != nil:
		return stored, nil
	case t == timeType:
		return &Type{Kind: Timestamp, Unit: time.Nanosecond}, nil
	case t.Kind() == reflect.Bool:
		return &Type{Kind: Bool}, nil
	case isSigned(t):
		return &Type{Kind: Int, Bits: t.Bits()}, nil
	case isUnsigned(t):
		return &Type{Kind: Uint, Bits: t.Bits()}, nil
	case isFloat(t):
		return &Type{Kind: Float, Bits: t.Bits()}, nil
	case t.Kind() == reflect.String || t.Kind() == reflect.Struct:
		return &Type{Kind: String}, nil
	case isBytes(t) && t.Kind() == reflect.Slice:
		return &Type{Kind: Bytes}, nil
	case isBytes(t) && t.Name() == "UUID" && t.Len() == uuidBytes:
		return &Type{Kind: UUID}, nil
	case isBytes(t) && t.Len() > 0:
		return &Type{Kind: Bytes, Size: t.Len()}, nil
	}
	return nil, fmt.Errorf("a field of type %s cannot be a column", t)
}
