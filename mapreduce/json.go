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
// writes it. Keys are not written. A float may also be "NaN", "Infinity" or
// "-Infinity", and a time whose zone's offset has seconds is written in UTC.
type JSON[K, V any] struct{}

// Suffix is ".jsonl".
func (JSON[K, V]) Suffix() string { return ".jsonl" }

func (f JSON[K, V]) checkWithin(Compression) error {
	_, err := f.NewWriter(io.Discard)
	return cmp.Or(checkExported[V](), err)
}

// NewWriter implements [Format].
func (JSON[K, V]) NewWriter(w io.Writer) (Writer[K, V], error) {
	writer := new(variableWriter[K, V])
	lines, err := table.NewJSONWriter(w, reflect.ValueOf(&writer.value).Elem())
	if err != nil {
		return nil, err
	}
	writer.encode = lines.Write
	return writer, nil
}
