package mapreduce

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"unicode/utf8"
)

// JSONLines reads a JSON value from each of the [Lines] that is not blank, as
// [json.Unmarshal] does. A line that does not fit R is rejected, as by [Task.Reject].
func JSONLines[R any]() Input[R] {
	return Input[R]{Splittable: true, rules: rules{text: true, invalid: checkExported[R]()}, Read: func(c *Chunk, yield func(R, int64) bool) error {
		return Lines().Read(c, func(line []byte, offset int64) bool {
			// Files that were joined end to end have byte-order marks within.
			text := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
			if len(text) == 0 {
				return true
			}
			record, err := decodeJSON[R](text)
			if err != nil {
				c.Reject(line, offset, err)
				return !c.attempt.Stopped()
			}
			return yield(record, offset)
		})
	}}
}

// checkExported refuses a struct that would be read as zero and written as {}.
// With methods, it may see to that itself.
func checkExported[T any]() error {
	t := reflect.TypeFor[T]()
	if t.Kind() != reflect.Struct || t.NumField() == 0 || slices.ContainsFunc(reflect.VisibleFields(t), reflect.StructField.IsExported) {
		return nil
	}
	switch any(new(T)).(type) {
	case json.Marshaler, json.Unmarshaler, encoding.TextMarshaler, encoding.TextUnmarshaler:
		return nil
	default:
		return fmt.Errorf("JSON holds only exported fields, and %s has none", t)
	}
}

func decodeJSON[R any](text []byte) (record R, err error) {
	// Unmarshal would let these two pass, as U+FFFD and as an empty record.
	if !utf8.Valid(text) {
		return record, errors.New("the text is not UTF-8, so convert the file with iconv")
	}
	if string(text) == "null" && reflect.TypeFor[R]().Kind() == reflect.Struct {
		return record, errors.New("null is not an object")
	}
	err = json.Unmarshal(text, &record)
	if err != nil && (text[0] == '[' || string(text) == "{") {
		err = fmt.Errorf("%w; JSON Lines has one whole record on each line, which jq -c can make of other JSON", err)
	}
	return record, err
}

// JSON is the [Format] of JSON Lines: each value on a line, as [json.Marshal]
// writes it. Keys are not written.
type JSON[K, V any] struct{}

// Suffix is ".jsonl".
func (JSON[K, V]) Suffix() string { return ".jsonl" }

func (JSON[K, V]) checkWithin(Compression) error { return checkExported[V]() }

// NewWriter implements [Format].
func (JSON[K, V]) NewWriter(w io.Writer) (Writer[K, V], error) {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return jsonWriter[K, V]{encoder}, nil
}

type jsonWriter[K, V any] struct{ encoder *json.Encoder }

func (w jsonWriter[K, V]) Write(_ K, value V) error { return w.encoder.Encode(&value) }

func (jsonWriter[K, V]) Close() error { return nil }
