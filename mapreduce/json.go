package mapreduce

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/heddle/heddle/internal/mr/format/table"
)

// JSONLines reads a JSON value from each of the [Lines] that is not blank, with the
// tags and methods of [json.Unmarshal]. Names match as those of [CSVRows] do, and a
// member that is null or missing is like an empty cell: it needs a string, a field
// that can be nil, or the tag ",omitempty". A line that does not fit R is rejected,
// as by [Task.Reject].
func JSONLines[R any]() Input[R] {
	_, invalid := table.NewJSONDecoder(reflect.ValueOf(new(R)).Elem(), nil)
	invalid = cmp.Or(checkExported[R](), invalid)
	return Input[R]{Splittable: true, rules: rules{invalid: invalid}, Read: func(c *Chunk, yield func(R, int64) bool) error {
		var record, zero R
		decoder, err := table.NewJSONDecoder(reflect.ValueOf(&record).Elem(), c.FolderColumns())
		if err != nil {
			return err
		}
		lines, err := c.text(nil)
		if err != nil {
			return err
		}
		for more := true; more && lines.Next(); {
			line := lines.Bytes()
			text := trimJSONLine(line)
			if len(text) == 0 {
				continue
			}
			c.row, record = line, zero
			if err := decoder.Decode(text); err == nil {
				more = yield(record, lines.Offset())
			} else {
				c.Reject(line, lines.Offset(), err)
				more = !c.attempt.Stopped()
			}
		}
		return explainLength(lines.Err(), c)
	}}
}

func trimJSONLine(line []byte) []byte {
	if len(line) > 0 && line[0] == '{' && line[len(line)-1] == '}' {
		return line
	}
	// Files that were joined end to end have byte-order marks within.
	return bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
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

// JSON is the [Format] of JSON Lines: each value on a line, as [json.Marshal]
// writes it. Keys are not written.
type JSON[K, V any] struct{}

// Suffix is ".jsonl".
func (JSON[K, V]) Suffix() string { return ".jsonl" }

func (JSON[K, V]) checkWithin(Compression) error { return checkExported[V]() }

// NewWriter implements [Format].
func (JSON[K, V]) NewWriter(w io.Writer) (Writer[K, V], error) {
	writer := &jsonWriter[K, V]{w: w}
	writer.encoder = json.NewEncoder(&writer.line)
	writer.encoder.SetEscapeHTML(false)
	return writer, nil
}

type jsonWriter[K, V any] struct {
	w       io.Writer
	line    bytes.Buffer
	encoder *json.Encoder
	// value is here so that taking its address allocates nothing.
	value V
}

func (w *jsonWriter[K, V]) Write(_ K, value V) error {
	w.line.Reset()
	w.value = value
	if err := w.encoder.Encode(&w.value); err != nil {
		return err
	}
	// The library puts U+FFFD in place of other bytes, but the value may have had that character itself.
	line := w.line.Bytes()
	replaced := bytes.Contains(line, []byte(`\ufffd`)) || bytes.Contains(line, []byte("\ufffd"))
	if !utf8.Valid(line) || replaced && hasInvalidText(reflect.ValueOf(value)) {
		return fmt.Errorf("JSON cannot hold text that is not UTF-8, as in %.200q: convert it, or use []byte", bytes.TrimSpace(line))
	}
	_, err := w.w.Write(line)
	return err
}

// hasInvalidText looks at the strings that JSON takes from a value.
func hasInvalidText(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.String:
		return !utf8.ValidString(v.String())
	case reflect.Pointer, reflect.Interface:
		return hasInvalidText(v.Elem())
	case reflect.Slice, reflect.Array, reflect.Map:
		for key, element := range v.Seq2() {
			if hasInvalidText(key) || hasInvalidText(element) {
				return true
			}
		}
	case reflect.Struct:
		for i := range v.NumField() {
			field := v.Type().Field(i)
			if (field.IsExported() || field.Anonymous) && field.Tag.Get("json") != "-" && hasInvalidText(v.Field(i)) {
				return true
			}
		}
	}
	return false
}

func (*jsonWriter[K, V]) Close() error { return nil }
