// Package ordered encodes Go values as bytes that sort as the values do.
//
// Structs, arrays and slices sort element by element, and a nil pointer comes
// first. No encoding is the start of another, so encodings can be joined, and
// inverting one's bits reverses its order. They pass only between processes of
// one executable, and are never stored.
package ordered

import (
	"fmt"
	"reflect"
	"time"
	"unsafe"
)

// A Codec encodes values of one type. It is safe for concurrent use.
type Codec[T any] struct {
	root  *shape
	exact bool
}

// ForKeys gives one encoding to values that mean the same: both zeros, all NaNs,
// an instant in any zone, and a nil and an empty slice or map.
func ForKeys[T any]() (Codec[T], error) { return newCodec[T](false, false) }

// ForValues keeps those apart. Of a time's zone it keeps the offset.
func ForValues[T any]() (Codec[T], error) { return newCodec[T](true, false) }

// ForCopies is ForValues that also keeps the fields tagged `heddle:"-"`.
func ForCopies[T any]() (Codec[T], error) { return newCodec[T](true, true) }

func newCodec[T any](exact, allFields bool) (Codec[T], error) {
	root, err := shapes{map[reflect.Type]*shape{}, allFields}.of(reflect.TypeFor[T]())
	return Codec[T]{root, exact}, err
}

// Append adds the encoding of value to dst.
func (c Codec[T]) Append(dst []byte, value T) []byte {
	return c.root.append(dst, unsafe.Pointer(&value), c.exact)
}

// Decode reads the value at the start of data, and keeps no reference to that.
func (c Codec[T]) Decode(data []byte) (value T, err error) {
	d := decoder{data: data, exact: c.exact}
	d.decode(c.root, unsafe.Pointer(&value))
	return value, d.err
}

// A shape is the layout of a type, worked out once so that a record needs no
// reflection and no allocation to be encoded.
type shape struct {
	typ  reflect.Type
	kind reflect.Kind
	size uintptr
	// elem is what an array, slice, pointer or map holds, and key a map's key.
	elem, key *shape
	length    int
	fields    []field
}

// These kinds are beyond those of package reflect.
const (
	timeKind = reflect.UnsafePointer + 1 + iota
	bytesKind
)

type field struct {
	*shape
	offset     uintptr
	descending bool
}

// shapes lets a type hold itself.
type shapes struct {
	byType    map[reflect.Type]*shape
	allFields bool
}

func (known shapes) of(t reflect.Type) (s *shape, err error) {
	if s, ok := known.byType[t]; ok {
		return s, nil
	}
	s = &shape{typ: t, kind: t.Kind(), size: t.Size()}
	known.byType[t] = s
	switch t.Kind() {
	case reflect.Struct:
		err = known.addFields(s)
	case reflect.Array:
		s.length = t.Len()
		s.elem, err = known.of(t.Elem())
	case reflect.Slice, reflect.Pointer:
		if t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8 {
			s.kind = bytesKind
		}
		s.elem, err = known.of(t.Elem())
	case reflect.Map:
		if s.key, err = known.of(t.Key()); err == nil {
			s.elem, err = known.of(t.Elem())
		}
	case reflect.Interface, reflect.Func, reflect.Chan, reflect.Complex64, reflect.Complex128, reflect.Uintptr, reflect.UnsafePointer:
		err = fmt.Errorf("%s has no built-in encoding", t)
	}
	return s, err
}

func (known shapes) addFields(s *shape) error {
	switch {
	case s.typ.ConvertibleTo(reflect.TypeFor[time.Time]()):
		s.kind = timeKind
		return nil
	case s.typ.PkgPath() == "unique":
		return fmt.Errorf("%s means nothing in another process", s.typ)
	}
	for f := range s.typ.Fields() {
		tag := f.Tag.Get("heddle")
		if known.allFields {
			tag = ""
		}
		if tag == "-" || f.Name == "_" {
			continue
		}
		if tag != "" && tag != "desc" {
			return fmt.Errorf(`field %s: the tag heddle:%q is neither "desc" nor "-"`, f.Name, tag)
		}
		inner, err := known.of(f.Type)
		if err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
		s.fields = append(s.fields, field{inner, f.Offset, tag == "desc"})
	}
	return nil
}

// A slice is the header of a slice of any type.
type slice struct {
	data     unsafe.Pointer
	len, cap int
}

func (s *shape) at(first unsafe.Pointer, i int) unsafe.Pointer {
	return unsafe.Add(first, uintptr(i)*s.size)
}
