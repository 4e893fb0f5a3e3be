// Package ordered encodes Go values as bytes that sort as the values do.
//
// Structs, arrays and slices sort element by element, and a nil pointer comes
// first. No encoding is the start of another, so encodings can be joined, and
// inverting one's bits reverses its order. They pass only between processes of
// one executable, and are never stored.
//
// A type is compiled once into a list of steps, each of which finds its field by
// offset. That is why the package uses unsafe: the offsets and sizes come from
// package reflect, and a list is run only on a value of the type it was made for.
package ordered

import (
	"reflect"
	"unsafe"

	"github.com/heddle/heddle/internal/base/blocks"
)

// A Choice is the first of the three fields of a struct that holds one of two
// values. If it is false only the second field is encoded, and else only the third.
type Choice bool

// A Codec encodes values of one type. It is safe for concurrent use, unless it
// comes from [Codec.Private].
type Codec[T any] struct {
	program *program
	// strings, unless it is nil, has an allocator for each of so many stringFields.
	strings      []blocks.Strings
	stringFields int
}

// ForKeys gives one encoding to values that mean the same: both zeros, all NaNs,
// an instant in any zone, and a nil and an empty slice or map.
func ForKeys[T any]() (Codec[T], error) { return newCodec[T](compiler{}) }

// ForValues keeps those apart. Of a time's zone it keeps the offset.
func ForValues[T any]() (Codec[T], error) { return newCodec[T](compiler{exact: true}) }

// ForUnsorted is ForValues whose encodings are quicker, and in no useful order.
func ForUnsorted[T any]() (Codec[T], error) {
	return newCodec[T](compiler{exact: true, unsorted: true})
}

// ForCopies is ForUnsorted that also keeps the fields tagged `heddle:"-"`.
func ForCopies[T any]() (Codec[T], error) {
	return newCodec[T](compiler{exact: true, unsorted: true, allFields: true})
}

func newCodec[T any](c compiler) (Codec[T], error) {
	c.programs = map[reflect.Type]*program{}
	p, err := c.compile(reflect.TypeFor[T]())
	return Codec[T]{program: p, stringFields: c.strings}, err
}

// Private returns a Codec for one goroutine, which allocates short strings several at a time.
func (c Codec[T]) Private() Codec[T] {
	c.strings = make([]blocks.Strings, c.stringFields)
	return c
}

// Append adds the encoding of value to dst.
func (c Codec[T]) Append(dst []byte, value T) []byte { return c.AppendFrom(dst, &value) }

// AppendFrom is Append without the copy, which for a struct costs as much as the encoding.
func (c *Codec[T]) AppendFrom(dst []byte, value *T) []byte {
	return appendScalars(dst, c.program.steps, unsafe.Pointer(value))
}

// Decode reads the value at the start of data, and keeps no reference to that.
func (c Codec[T]) Decode(data []byte) (value T, err error) {
	_, err = c.DecodeInto(&value, data)
	return value, err
}

// DecodeInto is Decode into a value that is zero. It returns the size of the encoding.
func (c *Codec[T]) DecodeInto(value *T, data []byte) (size int, err error) {
	steps := c.program.steps
	taken, size := decodeScalars(steps, unsafe.Pointer(value), data, 0)
	if size > len(data) {
		return len(data), errShort
	} else if taken == len(steps) {
		return size, nil
	}
	// A literal would be built elsewhere and copied.
	var d decoder
	d.data, d.pos, d.strings = data, size, c.strings
	d.decode(steps[taken:], unsafe.Pointer(value), 0)
	return d.pos, d.err
}
