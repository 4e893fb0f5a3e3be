package mapreduce

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/heddle/heddle/internal/base/blocks"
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
	j.sortsSides = isEither[V]() && !j.SortValues && j.ValueCodec == nil
	j.SortValues = j.SortValues || needsSorting[V]() && !j.sortsSides
	if j.SortValues {
		forValues = newJoinableCoder[V]
	}
	if j.SortValues || j.sortsSides {
		forKeys = newJoinableCoder[K]
	}
	if (j.SortValues || j.sortsSides) && j.Combine != nil {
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

// A coder is a Codec in the form that the engine calls. Values are passed by
// address, since copying a struct takes as long as encoding it.
type coder[T any] struct {
	// own takes the place of derived, if it is set.
	own     Codec[T]
	derived ordered.Codec[T]
	// raw, if set, returns the bytes of a value that is its own encoding.
	raw func(value T) []byte
	// flat says that T holds no pointers, and empty that there is nothing to encode.
	flat, empty bool
}

func newCoder[T any](codec Codec[T], forKeys bool) (c coder[T], err error) {
	c = coder[T]{own: codec, flat: !sorter.HasPointers(reflect.TypeFor[T]())}
	if codec != nil {
		return c, nil
	}
	switch typed := any(&c).(type) {
	case *coder[[]byte]:
		typed.own, typed.raw = rawBytes{}, func(value []byte) []byte { return value }
	case *coder[string]:
		typed.own, typed.raw = rawString{}, stringBytes
	default:
		if forKeys {
			return newJoinableCoder[T](nil, true)
		}
		c.empty = isNothing[T]()
		c.derived, err = ordered.ForUnsorted[T]()
	}
	return c, err
}

// newJoinableCoder is newCoder for encodings that others may follow.
func newJoinableCoder[T any](codec Codec[T], forKeys bool) (c coder[T], err error) {
	c.flat, c.empty = !sorter.HasPointers(reflect.TypeFor[T]()), codec == nil && isNothing[T]()
	switch {
	case codec != nil:
		f := framed[T]{codec: codec}
		f.frames, err = ordered.ForKeys[[]byte]()
		c.own = f
	case forKeys:
		c.derived, err = ordered.ForKeys[T]()
	default:
		c.derived, err = ordered.ForValues[T]()
	}
	return c, err
}

// private returns a coder for one goroutine, which allocates short strings several at a time.
func (c coder[T]) private() *coder[T] {
	c.derived = c.derived.Private()
	if _, ok := any(c.own).(rawString); ok {
		c.own, _ = any(rawString{new(blocks.Strings)}).(Codec[T])
	}
	return &c
}

func (c *coder[T]) append(dst []byte, value *T) []byte {
	if c.own != nil {
		return c.own.Append(dst, *value)
	}
	return c.derived.AppendFrom(dst, value)
}

// view encodes a value in scratch, unless it is its own encoding.
func (c *coder[T]) view(scratch *[]byte, value *T) []byte {
	if c.raw != nil {
		return c.raw(*value)
	}
	*scratch = c.append((*scratch)[:0], value)
	return *scratch
}

// decodeInto fills a zero value. It panics, because the engine's checksums leave
// only a faulty Codec to fail here.
func (c *coder[T]) decodeInto(value *T, data []byte) {
	var err error
	if c.own != nil {
		*value, err = c.own.Decode(slices.Clip(data))
	} else {
		_, err = c.derived.DecodeInto(value, data)
	}
	if err != nil {
		panic(undecodable[T](err))
	}
}

func undecodable[T any](err error) error {
	return fmt.Errorf("the codec of %s cannot decode what it encoded: %w", typeName[T](), err)
}

func (c *coder[T]) mustDecode(data []byte) (value T) {
	c.decodeInto(&value, data)
	return value
}

func typeName[T any]() string { return reflect.TypeFor[T]().String() }

// rawBytes and rawString need no mark of their end.
type (
	rawBytes  struct{}
	rawString struct{ strings *blocks.Strings }
)

func (rawBytes) Append(dst, value []byte) []byte { return append(dst, value...) }

func (rawBytes) Decode(data []byte) ([]byte, error) { return data, nil }

func (rawString) Append(dst []byte, value string) []byte { return append(dst, value...) }

func (r rawString) Decode(data []byte) (string, error) {
	if r.strings == nil {
		return string(data), nil
	}
	return r.strings.String(data), nil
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
