package mapreduce

import (
	"cmp"
	"fmt"
	"io"
	"reflect"
	"strconv"
	"time"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// Text is the [Format] with a line for each pair: the key, a separator and the
// value. Byte slices and strings are written as they are, and other types as
// [fmt.Print] writes them. But without a String method, a struct is its fields
// with the separator between them, a pointer is what it points to or else empty,
// and a float has an exponent only if it is huge or tiny. A key or value of type
// struct{} is left out, and the separator with it.
type Text[K, V any] struct {
	// Separator is a tab by default.
	Separator string
}

// NewWriter implements [Format].
func (f Text[K, V]) NewWriter(w io.Writer) (Writer[K, V], error) {
	separator := cmp.Or(f.Separator, "\t")
	t := &textWriter[K, V]{w: w, key: textAppender[K](separator)}
	if !isNothing[V]() {
		t.value = textAppender[V](separator)
	}
	if !isNothing[K]() {
		t.separator = separator
	}
	return t, nil
}

type textWriter[K, V any] struct {
	w         io.Writer
	key       func([]byte, K) []byte
	value     func([]byte, V) []byte // nil if there are no values
	separator string
	lines     []byte
}

func (t *textWriter[K, V]) Write(key K, value V) error {
	lines := t.key(t.lines, key)
	if t.value != nil {
		lines = t.value(append(lines, t.separator...), value)
	}
	lines = append(lines, '\n')
	t.lines = lines
	// So much passes through the part's buffer with no second copy.
	if len(t.lines) <= partBufferSize {
		return nil
	}
	return t.flush()
}

func (t *textWriter[K, V]) flush() error {
	_, err := t.w.Write(t.lines)
	t.lines = t.lines[:0]
	return err
}

func (t *textWriter[K, V]) Close() error { return t.flush() }

func isNothing[T any]() bool { return reflect.TypeFor[T]() == reflect.TypeFor[struct{}]() }

func textAppender[T any](separator string) (appender func(dst []byte, value T) []byte) {
	switch f := any(&appender).(type) {
	case *func([]byte, []byte) []byte:
		*f = func(dst, value []byte) []byte { return append(dst, value...) }
	case *func([]byte, string) []byte:
		*f = func(dst []byte, value string) []byte { return append(dst, value...) }
	case *func([]byte, struct{}) []byte:
		*f = func(dst []byte, _ struct{}) []byte { return dst }
	case *func([]byte, int) []byte:
		*f = func(dst []byte, n int) []byte { return strconv.AppendInt(dst, int64(n), 10) }
	case *func([]byte, int64) []byte:
		*f = func(dst []byte, n int64) []byte { return strconv.AppendInt(dst, n, 10) }
	case *func([]byte, float64) []byte:
		*f = func(dst []byte, n float64) []byte { return table.AppendFloat(dst, n, 64) }
	default:
		return func(dst []byte, value T) []byte { return appendText(dst, reflect.ValueOf(&value), separator) }
	}
	return appender
}

// appendText spells what a pointer points to. By its address, a value has all
// its methods, and so has an unexported field.
func appendText(dst []byte, pointer reflect.Value, separator string) []byte {
	if pointer.IsNil() {
		return dst
	}
	if own, ok := reflect.TypeAssert[fmt.Stringer](pointer); ok {
		if at, ok := own.(*time.Time); ok && table.OffsetHasSeconds(*at) {
			own = at.UTC()
		}
		return append(dst, own.String()...)
	}
	switch value := pointer.Elem(); {
	case value.Kind() == reflect.Pointer:
		return appendText(dst, value, separator)
	case value.Kind() == reflect.Struct:
		for i := range value.NumField() {
			if i > 0 {
				dst = append(dst, separator...)
			}
			field := value.Field(i)
			dst = appendText(dst, reflect.NewAt(field.Type(), field.Addr().UnsafePointer()), separator)
		}
		return dst
	case value.Kind() == reflect.Slice && value.Type().Elem() == reflect.TypeFor[byte]():
		return append(dst, value.Bytes()...)
	case value.CanFloat():
		return table.AppendFloat(dst, value.Float(), value.Type().Bits())
	case value.Kind() == reflect.String && value.NumMethod() == 0:
		return append(dst, value.String()...)
	case value.CanInt() && value.NumMethod() == 0:
		return strconv.AppendInt(dst, value.Int(), 10)
	default:
		return fmt.Append(dst, value.Interface())
	}
}
