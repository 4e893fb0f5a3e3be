package mapreduce

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/jszwec/csvutil"

	"github.com/heddle/heddle/internal/mr/csvfile"
	"github.com/heddle/heddle/internal/mr/table"
)

// CSVRows reads CSV with a header into structs. Each exported field takes the
// column of its name, or of its `csv:"name"` tag, whatever the case and spacing.
// Other columns are ignored. An empty cell is a nil pointer, or zero if the tag
// ends in ",omitempty". A type of your own needs an UnmarshalText method.
//
// The header is the first row that has all the columns, when cut at commas,
// semicolons, tabs or bars. Empty rows are passed over. A row that does not fit
// the header or the struct is rejected, as by [Task.Reject].
func CSVRows[R any]() Input[R] {
	columns, invalid := csvColumns[R]()
	if invalid == nil {
		// Decoding any row finds the fields of types that cannot be read.
		_, invalid = newRowDecoder[R](columns).decode(make([]string, len(columns)))
		if _, ofTheRow := errors.AsType[*csvutil.DecodeError](invalid); ofTheRow {
			invalid = nil
		}
	}
	return Input[R]{Splittable: true, rules: rules{text: true, invalid: invalid}, Read: func(c *Chunk, yield func(R, int64) bool) error {
		if invalid != nil {
			return invalid
		}
		rows, err := c.source.CSV(columns)
		if err == nil && c.Start == 0 && rows.Title() != "" {
			c.attempt.Warn(fmt.Sprintf("the rows above a CSV header are not read; the first is %.80q", rows.Title()))
		}
		if err == nil {
			err = newRowDecoder[R](columns).decodeAll(rows, c, yield)
		}
		if err == io.EOF { //nolint:errorlint // Only a bare EOF is a clean end.
			return nil
		}
		return err
	}}
}

func csvColumns[R any]() ([]string, error) {
	if reflect.TypeFor[R]().Kind() == reflect.Struct {
		if columns, err := csvutil.Header(new(R), "csv"); err != nil || len(columns) > 0 {
			return columns, err
		}
	}
	return nil, fmt.Errorf("a row of CSV must be a struct with exported fields, which %s is not", typeName[R]())
}

type rowDecoder[R any] struct {
	decoder *csvutil.Decoder
	cells   []string
}

func newRowDecoder[R any](columns []string) *rowDecoder[R] {
	d := new(rowDecoder[R])
	// Given a header, it reads nothing and cannot fail.
	d.decoder, _ = csvutil.NewDecoder(d, columns...)
	d.decoder.WithUnmarshalers(csvutil.NewUnmarshalers(csvutil.UnmarshalFunc(parseTime), csvutil.UnmarshalFunc(copyCell)))
	d.decoder.Map = func(cell, _ string, zero any) string { return tidyCell(cell, reflect.ValueOf(zero)) }
	return d
}

// tidyCell prepares a cell for a field, which is given by its zero value.
func tidyCell(cell string, field reflect.Value) string {
	if field.Kind() == reflect.String || field.Type() == reflect.TypeFor[[]byte]() {
		return cell
	}
	// To a type that reads itself, such as one of cents, 3.00 need not be 3.
	if cell = strings.TrimSpace(cell); (field.CanInt() || field.CanUint()) && strings.Contains(cell, ".") && !readsItself(field.Type()) {
		return wholeNumber(cell)
	}
	return cell
}

func readsItself(t reflect.Type) bool {
	t = reflect.PointerTo(t)
	return t.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) || t.Implements(reflect.TypeFor[csvutil.Unmarshaler]())
}

// copyCell takes the place of the library's base64.
func copyCell(cell []byte, target *[]byte) error {
	*target = bytes.Clone(cell)
	return nil
}

// wholeNumber drops the zeros that a column of floats or of money puts after the
// point. Three of them may be a thousand, and stay to be refused.
func wholeNumber(cell string) string {
	if whole, zeros, _ := strings.Cut(cell, "."); zeros == "0" || zeros == "00" {
		return whole
	}
	return cell
}

// Read implements [csvutil.Reader].
func (d *rowDecoder[R]) Read() ([]string, error) { return d.cells, nil }

func (d *rowDecoder[R]) decode(cells []string) (record R, err error) {
	d.cells = cells
	err = d.decoder.Decode(&record)
	return record, err
}

func (d *rowDecoder[R]) decodeAll(rows *csvfile.Reader, c *Chunk, yield func(R, int64) bool) error {
	for !c.attempt.Stopped() {
		row, err := rows.Next()
		if err != nil {
			return err
		}
		var record R
		if err = row.Fault; err == nil {
			record, err = d.decode(row.Cells)
		}
		if err != nil {
			c.Reject(row.Text, row.Offset, explainCell(err))
		} else if !yield(record, row.Offset) {
			break
		}
	}
	return nil
}

func explainCell(err error) error {
	cell, ok := errors.AsType[*csvutil.DecodeError](err)
	if !ok {
		return err
	}
	mismatch, ok := errors.AsType[*csvutil.UnmarshalTypeError](err)
	switch {
	case !ok:
		return fmt.Errorf("column %q: %w", cell.Field, cell.Err)
	case mismatch.Value == "":
		return fmt.Errorf("column %q is empty, which a field of type %s cannot be, unless it is a pointer or tagged omitempty", cell.Field, mismatch.Type)
	default:
		return fmt.Errorf("column %q: %.80q is not a plain %s; another spelling needs a type with UnmarshalText", cell.Field, mismatch.Value, mismatch.Type)
	}
}

// parseTime takes only the spellings that mean the same in every country.
func parseTime(cell []byte, target *time.Time) error {
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02 15:04:05Z07:00"} {
		if parsed, err := time.Parse(layout, string(cell)); err == nil {
			*target = parsed
			return nil
		}
	}
	return fmt.Errorf("%.80q is not a time such as 2006-01-31, 2006-01-31 15:04:05 or 2006-01-31T15:04:05Z; another spelling needs a type with UnmarshalText", cell)
}

// CSV is the [Format] with a header and then a row for each value, which is a
// struct as for [CSVRows]. Keys are not written.
type CSV[K, V any] struct {
	// Separator is a comma by default.
	Separator rune
}

// Suffix is ".csv".
func (CSV[K, V]) Suffix() string { return ".csv" }

func (f CSV[K, V]) checkWithin(Compression) error {
	w, err := f.NewWriter(io.Discard)
	if err != nil {
		return err
	}
	return w.Close()
}

// NewWriter implements [Format].
func (f CSV[K, V]) NewWriter(w io.Writer) (Writer[K, V], error) {
	if _, err := csvColumns[V](); err != nil {
		return nil, err
	}
	rows := csv.NewWriter(w)
	rows.Comma = cmp.Or(f.Separator, ',')
	encoder := csvutil.NewEncoder(rows)
	// The library would write a million as 1E+06, and bytes in base64.
	encoder.WithMarshalers(csvutil.NewMarshalers(
		csvutil.MarshalFunc(func(n float64) ([]byte, error) { return table.AppendFloat(nil, n, 64), nil }),
		csvutil.MarshalFunc(func(n float32) ([]byte, error) { return table.AppendFloat(nil, float64(n), 32), nil }),
		csvutil.MarshalFunc(func(text []byte) ([]byte, error) { return text, nil }),
	))
	return csvWriter[K, V]{rows, encoder}, encoder.EncodeHeader(new(V))
}

type csvWriter[K, V any] struct {
	rows    *csv.Writer
	encoder *csvutil.Encoder
}

func (w csvWriter[K, V]) Write(_ K, value V) error { return w.encoder.Encode(&value) }

func (w csvWriter[K, V]) Close() error {
	w.rows.Flush()
	return w.rows.Error()
}
