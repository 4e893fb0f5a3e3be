package mapreduce

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/heddle/heddle/internal/mr/engine/ordered"
	"github.com/heddle/heddle/internal/mr/engine/sorter"
)

// A Codec turns keys or values into bytes for their way from map to reduce. Two
// keys are equal if their encodings are. It must be safe for concurrent use.
//
// Most types have one built in, under which they sort in their natural order:
// strings, numbers, bools and [time.Time], and structs, arrays, slices, maps and
// pointers that are made of such. A struct is a tuple: it sorts field by field,
// unexported ones too. The tag `heddle:"desc"` reverses a field's order, and
// `heddle:"-"` leaves it out. struct{} stands for no key or no value.
type Codec[T any] interface {
	// Append adds the encoding of value to dst.
	Append(dst []byte, value T) []byte
	// Decode takes one whole encoding. Its result may refer to data.
	Decode(data []byte) (T, error)
}

// setCoders finds how the job's keys and values are encoded.
func (j *typedJob[K, V]) setCoders() (err error) {
	forKeys, forValues := newCoder[K], newCoder[V]
	j.SortValues = j.SortValues || needsSorting[V]()
	if j.SortValues {
		forKeys, forValues = newJoinableCoder[K], newJoinableCoder[V]
	}
	if j.SortValues && j.Combine != nil {
		return errors.New("with Combine a key has no values to sort or to join")
	}
	if j.keys, err = forKeys(j.KeyCodec, true); err != nil {
		return fmt.Errorf("keys of type %s need a KeyCodec: %w", typeName[K](), err)
	}
	if j.values, err = forValues(j.ValueCodec, false); err != nil {
		return fmt.Errorf("values of type %s need a ValueCodec: %w", typeName[V](), err)
	}
	return nil
}

// A coder is a Codec in the form that the engine calls.
type coder[T any] struct {
	append func(dst []byte, value T) []byte
	decode func(data []byte) (T, error)
	// view encodes a value in scratch, unless it is its own encoding.
	view func(scratch *[]byte, value T) []byte
	// flat says that T holds no pointers.
	flat bool
}

func newCoder[T any](codec Codec[T], forKeys bool) (coder[T], error) {
	if codec != nil {
		return coderOf(codec), nil
	}
	if c := builtinCoder[T](forKeys); c.append != nil {
		return c.complete(), nil
	}
	return newJoinableCoder[T](nil, forKeys)
}

// newJoinableCoder is newCoder for encodings that others may follow.
func newJoinableCoder[T any](codec Codec[T], forKeys bool) (coder[T], error) {
	if codec != nil {
		frames, err := ordered.ForKeys[[]byte]()
		return coderOf(framed[T]{codec, frames}), err
	}
	derive := ordered.ForValues[T]
	if forKeys {
		derive = ordered.ForKeys[T]
	}
	derived, err := derive()
	return coderOf(derived), err
}

func coderOf[T any](codec Codec[T]) coder[T] {
	return coder[T]{append: codec.Append, decode: codec.Decode}.complete()
}

func (c coder[T]) complete() coder[T] {
	if appendTo := c.append; c.view == nil {
		c.view = func(scratch *[]byte, value T) []byte {
			*scratch = appendTo((*scratch)[:0], value)
			return *scratch
		}
	}
	c.flat = !sorter.HasPointers(reflect.TypeFor[T]())
	return c
}

// framed marks the end of a Codec's encodings, and keeps their order.
type framed[T any] struct {
	codec  Codec[T]
	frames ordered.Codec[[]byte]
}

func (f framed[T]) Append(dst []byte, value T) []byte {
	return f.frames.Append(dst, f.codec.Append(nil, value))
}

func (f framed[T]) Decode(data []byte) (value T, err error) {
	if data, err = f.frames.Decode(data); err != nil {
		return value, err
	}
	return f.codec.Decode(data)
}

// mustDecode panics, because the engine's checksums leave only a faulty Codec to fail here.
func (c *coder[T]) mustDecode(data []byte) T {
	value, err := c.decode(slices.Clip(data))
	if err != nil {
		panic(fmt.Errorf("the codec of %s cannot decode what it encoded: %w", typeName[T](), err))
	}
	return value
}

func typeName[T any]() string { return reflect.TypeFor[T]().String() }

var errMalformed = errors.New("malformed number")

// builtinCoder serves the commonest types, which need no mark of their end.
func builtinCoder[T any](forKeys bool) (result coder[T]) {
	switch c := any(&result).(type) {
	case *coder[[]byte]:
		c.append = func(dst, value []byte) []byte { return append(dst, value...) }
		c.decode = func(data []byte) ([]byte, error) { return data, nil }
		c.view = func(_ *[]byte, value []byte) []byte { return value }
	case *coder[string]:
		c.append = func(dst []byte, value string) []byte { return append(dst, value...) }
		c.decode = func(data []byte) (string, error) { return string(data), nil }
		c.view = func(_ *[]byte, value string) []byte { return stringBytes(value) }
	case *coder[struct{}]:
		c.append = func(dst []byte, _ struct{}) []byte { return dst }
		c.decode = func([]byte) (struct{}, error) { return struct{}{}, nil }
		c.view = func(*[]byte, struct{}) []byte { return nil }
	case *coder[bool]:
		c.append = appendBool
		c.decode = func(data []byte) (bool, error) { return string(data) == "\x01", nil }
	case *coder[int]:
		*c = integerCoder[int](forKeys)
	case *coder[int32]:
		*c = integerCoder[int32](forKeys)
	case *coder[int64]:
		*c = integerCoder[int64](forKeys)
	case *coder[uint]:
		*c = integerCoder[uint](forKeys)
	case *coder[uint32]:
		*c = integerCoder[uint32](forKeys)
	case *coder[uint64]:
		*c = integerCoder[uint64](forKeys)
	case *coder[float32]:
		*c = floatCoder[float32](forKeys)
	case *coder[float64]:
		*c = floatCoder[float64](forKeys)
	}
	return result
}

func appendBool(dst []byte, value bool) []byte {
	if value {
		return append(dst, 1)
	}
	return append(dst, 0)
}

const signBit = 1 << 63

// integerCoder gives keys a fixed width, so that they sort, and values the least.
func integerCoder[N int | int32 | int64 | uint | uint32 | uint64](forKeys bool) coder[N] {
	if !forKeys {
		return coder[N]{
			append: func(dst []byte, n N) []byte { return binary.AppendVarint(dst, int64(n)) },
			decode: func(data []byte) (N, error) {
				n, size := binary.Varint(data)
				if size <= 0 {
					return 0, errMalformed
				}
				return N(n), nil
			},
		}
	}
	var bias uint64
	if signed := ^N(0) < 0; signed {
		bias = signBit
	}
	return wordCoder(func(n N) uint64 { return uint64(n) ^ bias }, func(word uint64) N { return N(word ^ bias) })
}

func floatCoder[F float32 | float64](forKeys bool) coder[F] {
	return wordCoder(
		func(f F) uint64 { return ordered.FloatWord(float64(f), !forKeys) },
		func(word uint64) F { return F(ordered.WordFloat(word)) })
}

func wordCoder[T any](toWord func(T) uint64, fromWord func(uint64) T) coder[T] {
	return coder[T]{
		append: func(dst []byte, value T) []byte { return binary.BigEndian.AppendUint64(dst, toWord(value)) },
		decode: func(data []byte) (value T, err error) {
			if len(data) != 8 {
				return value, errMalformed
			}
			return fromWord(binary.BigEndian.Uint64(data)), nil
		},
	}
}
