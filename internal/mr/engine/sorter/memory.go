package sorter

import (
	"reflect"
	"unsafe"
)

const cacheLine = 64

// aligned trims memory at both ends to whole cache lines.
func aligned(memory []byte) []byte {
	skip := -uintptr(unsafe.Pointer(unsafe.SliceData(memory))) % cacheLine
	memory = memory[skip:]
	n := len(memory) &^ (cacheLine - 1)
	return memory[:n:n]
}

// view returns aligned memory as a slice of T, which must hold no pointers.
func view[T any](memory []byte) []T {
	var t T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/int(unsafe.Sizeof(t)))
}

// HasPointers reports whether values of a type refer to memory outside themselves.
func HasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return HasPointers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if HasPointers(field.Type) {
				return true
			}
		}
		return false
	default:
		return t.Kind() > reflect.Complex128 // the last of the numeric kinds
	}
}
