package table

import (
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	"github.com/heddle/heddle/internal/base/blocks"
)

// A nullable reads a field, an element or a whole text, any of which may be null.
type nullable struct{ value, null jsonDecoder }

// decoderFor takes the first byte of a value.
func (n *nullable) decoderFor(first byte) jsonDecoder {
	if first == 'n' {
		return n.null
	}
	return n.value
}

// nullable takes the decoder of what t points to.
func (d *JSONDecoder) nullable(t reflect.Type, decode jsonDecoder, optional bool) nullable {
	refusal := errJSONAbsent(t, optional, "null")
	null := func(text []byte, at int, _ place) (int, error) { return d.fail(text, at, refusal) }
	if implements[json.Unmarshaler](t) && t.Kind() != reflect.Map {
		holdsNull := zeroIsNull(t)
		null = d.whole(t, func(text []byte, target reflect.Value) error {
			if err := unmarshalOwn(text, target); err != nil || holdsNull || !target.IsZero() {
				return err
			}
			return refusal
		})
	}
	return nullable{throughPointers(t, decode), null}
}

// errJSONAbsent returns nil if t may stay zero for a value that is null or missing.
func errJSONAbsent(t reflect.Type, optional bool, how string) error {
	if takesNull(t, Tag{optional: optional}) || t.Kind() == reflect.String || t.Kind() == reflect.Interface {
		return nil
	}
	return fmt.Errorf("it is %s, which a field of type %s cannot be, unless it is a pointer or tagged omitempty", how, t)
}

// zeroIsNull reports whether a type has a flag, as null.Int does, or is just a pointer.
// Others, such as time.Time and decimals, ignore a null, which would then pass for a zero.
func zeroIsNull(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || t.PkgPath() == "math/big" {
		return false
	}
	for field := range t.Fields() {
		if kind := field.Type.Kind(); kind == reflect.Bool || kind == reflect.Pointer && t.NumField() == 1 || zeroIsNull(field.Type) {
			return true
		}
	}
	return false
}

// throughPointers makes what t points to, if it is a pointer, and decodes into that.
func throughPointers(t reflect.Type, decode jsonDecoder) jsonDecoder {
	if t.Kind() != reflect.Pointer {
		return decode
	}
	switch t = t.Elem(); {
	case t == timeType:
		return pointerInBlock[time.Time](decode)
	case readsJSON(t):
	case t.Kind() == reflect.String:
		return pointerInBlock[string](decode)
	case isInteger(t) || isFloat(t) || t.Kind() == reflect.Bool:
		// Each of these fits at the start of a uint64.
		return pointerInBlock[uint64](decode)
	}
	decode = throughPointers(t, decode)
	return func(text []byte, at int, target place) (int, error) {
		made := placeIn(reflect.New(t))
		store(target, made)
		return decode(text, at, made)
	}
}

// pointerInBlock is throughPointers for a scalar that is laid out as a T is. A long value is
// allocated alone, so that a pointer to its neighbour does not hold it.
//
//go:noinline
func pointerInBlock[T any](decode jsonDecoder) jsonDecoder {
	var (
		values      blocks.Values[T]
		value, zero T
	)
	return func(text []byte, at int, target place) (int, error) {
		value = zero
		end, err := decode(text, at, placeOf(&value))
		if end-at > blocks.MaxShared {
			store(target, new(value))
		} else {
			store(target, values.New(value))
		}
		return end, err
	}
}
