package mapreduce

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/heddle/heddle/internal/mr/sorter"
)

// A Codec turns keys or values into bytes for their way from map to reduce. Two
// keys are equal if their encodings are. It must be safe for concurrent use.
//
// These types have one built in, under which they sort in their natural order:
// []byte, string, bool, int, int32, int64, uint, uint32, uint64, float32,
// float64, and struct{}, which stands for no key or no value.
type Codec[T any] interface {
	// Append adds the encoding of value to dst.
	Append(dst []byte, value T) []byte
	// Decode takes one whole encoding. Its result may refer to data.
	Decode(data []byte) (T, error)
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

func newCoder[T any](codec Codec[T], forKeys bool) (c coder[T], ok bool) {
	if codec != nil {
		c = coder[T]{append: codec.Append, decode: codec.Decode}
	} else if c = builtinCoder[T](forKeys); c.append == nil {
		return c, false
	}
	if appendTo := c.append; c.view == nil {
		c.view = func(scratch *[]byte, value T) []byte {
			*scratch = appendTo((*scratch)[:0], value)
			return *scratch
		}
	}
	c.flat = !sorter.HasPointers(reflect.TypeFor[T]())
	return c, true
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

// floatCoder treats keys as [cmp.Compare] does: the two zeros are one key, and
// so are all NaNs, which sort first.
func floatCoder[F float32 | float64](forKeys bool) coder[F] {
	toWord := func(f F) uint64 {
		switch word := math.Float64bits(float64(f)); {
		case forKeys && math.IsNaN(float64(f)):
			return 0
		case forKeys && f == 0:
			return signBit
		case word >= signBit:
			return ^word
		default:
			return word | signBit
		}
	}
	return wordCoder(toWord, func(word uint64) F {
		if word < signBit {
			return F(math.Float64frombits(^word))
		}
		return F(math.Float64frombits(word &^ signBit))
	})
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
