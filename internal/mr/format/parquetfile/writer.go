package parquetfile

import (
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/heddle/heddle/internal/mr/format/table"
)

const (
	// rowGroupBytes bounds what a writer holds in memory.
	rowGroupBytes = 16 << 20
	// The library takes rows in batches of about so many entries or bytes.
	batchEntries, batchBytes = 4096, 256 << 10
)

// A Writer writes the rows of a source to one file. Columns are compressed with
// Snappy unless their options say otherwise.
type Writer struct {
	file  *parquet.GenericWriter[any]
	shred shredder
	// The batch has entries for each column, and the bytes that they refer to.
	batch   [][]parquet.Value
	entries int
	bytes   []byte
	flushed int64
	// failed is kept, because the batch may then have only some columns of a row.
	failed error
}

// NewWriter starts a file.
func NewWriter(w io.Writer, rows table.Source) (*Writer, error) {
	schema, err := schemaOf(rows.Type())
	if err != nil {
		return nil, err
	}
	writer := &Writer{file: parquet.NewGenericWriter[any](w, schema, parquet.Compression(&parquet.Snappy))}
	writer.shred = writer.shredder(rows, 0, 0)
	return writer, nil
}

// Write adds the source's next row. After an error, Write and Close return that error.
func (w *Writer) Write() error {
	if w.failed == nil {
		w.failed = w.writeRow()
	}
	return w.failed
}

func (w *Writer) writeRow() error {
	if err := w.shred(0); err != nil || w.entries < batchEntries && len(w.bytes) < batchBytes {
		return err
	}
	if err := w.writeBatch(); err != nil || w.file.Size()-w.flushed < rowGroupBytes {
		return err
	}
	err := w.file.Flush()
	w.flushed = w.file.Size()
	return err
}

func (w *Writer) writeBatch() error {
	if w.entries == 0 {
		return nil
	}
	for i, column := range w.file.ColumnWriters() {
		if _, err := column.WriteRowValues(w.batch[i]); err != nil {
			return err
		}
		w.batch[i] = w.batch[i][:0]
	}
	w.entries, w.bytes = 0, w.bytes[:0]
	return nil
}

// Close ends the file, and leaves its destination open.
func (w *Writer) Close() error {
	if w.failed != nil {
		return w.failed
	}
	if err := w.writeBatch(); err != nil {
		return err
	}
	return w.file.Close()
}

// A shredder adds the entries of a source's next value to the batch. The first in
// each column has that repetition level.
type shredder func(repeated int) error

// shredder is for a source whose parent is there at the definition level outer, and
// which is in depth lists.
func (w *Writer) shredder(source table.Source, outer, depth int) shredder {
	t, first, defined := source.Type(), len(w.batch), outer
	if t.Nullable {
		defined++
	}
	var (
		inner   []shredder
		convert func(*table.Value) parquet.Value
	)
	switch t.Kind {
	case table.Struct:
		for i := range t.Fields {
			inner = append(inner, w.shredder(source.Open(i), defined, depth))
		}
	case table.List, table.Map:
		inner = []shredder{w.elements(source, defined, depth)}
	default:
		w.batch, convert = append(w.batch, nil), w.converter(t)
	}
	end := len(w.batch)
	return func(repeated int) error {
		switch value, err := source.Next(); {
		case err != nil:
			return err
		case value == nil:
			w.addNulls(first, end, repeated, outer)
			return nil
		case convert != nil:
			w.batch[first] = append(w.batch[first], convert(value).Level(repeated, defined, first))
			w.entries++
		}
		for _, shred := range inner {
			if err := shred(repeated); err != nil {
				return err
			}
		}
		return nil
	}
}

// elements shreds a list or a map that is not null.
func (w *Writer) elements(source table.Source, defined, depth int) shredder {
	first := len(w.batch)
	element := w.shredder(source.Open(0), defined+1, depth+1)
	end := len(w.batch)
	return func(repeated int) error {
		for empty := true; ; empty, repeated = false, depth+1 {
			if more, err := source.More(); !more {
				if empty {
					w.addNulls(first, end, repeated, defined)
				}
				return err
			}
			if err := element(repeated); err != nil {
				return err
			}
		}
	}
}

func (w *Writer) addNulls(first, end, repeated, defined int) {
	for i := first; i < end; i++ {
		w.batch[i] = append(w.batch[i], parquet.NullValue().Level(repeated, defined, i))
	}
	w.entries += end - first
}

func (w *Writer) converter(t *table.Type) func(*table.Value) parquet.Value {
	physical := leafOf(t).Type()
	switch physical.Kind() {
	case parquet.Boolean:
		return func(v *table.Value) parquet.Value { return parquet.BooleanValue(v.Int != 0) }
	case parquet.Int32:
		return func(v *table.Value) parquet.Value { return parquet.Int32Value(int32(v.Int)) }
	case parquet.Int64:
		return func(v *table.Value) parquet.Value { return parquet.Int64Value(v.Int) }
	case parquet.Float:
		return func(v *table.Value) parquet.Value { return parquet.FloatValue(float32(v.Float)) }
	case parquet.Double:
		return func(v *table.Value) parquet.Value { return parquet.DoubleValue(v.Float) }
	}
	wrap, size := parquet.ByteArrayValue, physical.Length()
	if physical.Kind() == parquet.FixedLenByteArray {
		wrap = parquet.FixedLenByteArrayValue
	}
	return func(v *table.Value) parquet.Value {
		start := len(w.bytes)
		if t.Kind == table.Decimal {
			w.bytes = v.AppendDecimalBytes(w.bytes, size)
		} else {
			w.bytes = append(w.bytes, v.Text...)
		}
		return wrap(w.bytes[start:])
	}
}
