package parquet

import (
	"io"

	"github.com/parquet-go/parquet-go"

	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/mapreduce"
)

// rowGroupBytes bounds what a writer holds in memory.
const rowGroupBytes = 16 << 20

// Format is the [mapreduce.Format] with a row for each value. Keys are not
// written. Columns are compressed with Snappy unless their tags say otherwise, so
// the Output needs no Compression.
type Format[K, V any] struct{}

// Suffix is ".parquet".
func (Format[K, V]) Suffix() string { return ".parquet" }

// NewWriter implements [mapreduce.Format].
func (Format[K, V]) NewWriter(w io.Writer) (mapreduce.Writer[K, V], error) {
	if _, err := schemaOf[V](); err != nil {
		return nil, task.Permanent(err)
	}
	return &writer[K, V]{file: parquet.NewGenericWriter[V](w, parquet.Compression(&parquet.Snappy))}, nil
}

type writer[K, V any] struct {
	file *parquet.GenericWriter[V]
	// row is a batch of one, since a value may refer to bytes that are on loan.
	row     [1]V
	flushed int64
}

func (w *writer[K, V]) Write(_ K, value V) error {
	w.row[0] = value
	if _, err := w.file.Write(w.row[:]); err != nil || w.file.Size()-w.flushed < rowGroupBytes {
		return err
	}
	err := w.file.Flush()
	w.flushed = w.file.Size()
	return err
}

func (w *writer[K, V]) Close() error { return w.file.Close() }
