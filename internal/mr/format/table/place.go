package table

import (
	"reflect"
	"unsafe"
)

// A place is the address of a variable. Storing there costs a fraction of what a [reflect.Value]
// does, but nothing checks the type. That is sound because a decoder is compiled from a
// [reflect.Type], takes its offsets and kinds from that, and is given only places of that type.
type place struct{ address unsafe.Pointer }

func placeOf[T any](variable *T) place { return place{unsafe.Pointer(variable)} }

// placeIn returns the place of what a pointer points to, of a slice's first element, or of a map.
func placeIn(v reflect.Value) place { return place{v.UnsafePointer()} }

// plus returns the place of a field or an element.
func (p place) plus(offset uintptr) place { return place{unsafe.Add(p.address, offset)} }

// value returns the variable, which must be of type t.
func (p place) value(t reflect.Type) reflect.Value { return reflect.NewAt(t, p.address).Elem() }

// store sets a variable that is laid out as a T is. Pointers and maps are laid out as places.
func store[T any](p place, v T) { *(*T)(p.address) = v }

func load[T any](p place) T { return *(*T)(p.address) }

// A strided is one field of each of n structs in a slice.
type strided struct {
	first  place
	stride uintptr
	n      int
}

func fieldsAt[R any](rows []R, offset uintptr) strided {
	if len(rows) == 0 {
		return strided{}
	}
	return strided{placeOf(&rows[0]).plus(offset), unsafe.Sizeof(rows[0]), len(rows)}
}

// at is for a row that is less than n.
func (s strided) at(row int) place { return s.first.plus(uintptr(row) * s.stride) }

// anySlice is laid out as every slice is.
type anySlice []struct{}

// offsetIn returns the offset of the column's field in a struct, unless it is behind a pointer.
func (c *Column) offsetIn(row reflect.Type) (offset uintptr, ok bool) {
	for _, i := range c.index {
		if row.Kind() != reflect.Struct {
			return 0, false
		}
		field := row.Field(i)
		offset, row = offset+field.Offset, field.Type
	}
	return offset, true
}
