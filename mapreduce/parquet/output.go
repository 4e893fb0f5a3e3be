package parquet

import (
	"errors"
	"io"
	"reflect"

	"github.com/parquet-go/parquet-go"

	"github.com/heddle/heddle/internal/mr/codec"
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
	if file, ok := w.(interface{ Name() string }); ok && codec.ForPath(file.Name()) != nil {
		return nil, task.Permanent(errors.New("nothing could read a Parquet file that is compressed as a whole: leave the Output's Compression unset"))
	}
	return &writer[K, V]{
		file:       parquet.NewGenericWriter[V](w, parquet.Compression(&parquet.Snappy)),
		checkTimes: timeChecker(reflect.StructField{Type: reflect.TypeFor[V]()}),
	}, nil
}

type writer[K, V any] struct {
	file       *parquet.GenericWriter[V]
	checkTimes checker
	// row is a batch of one, since a value may refer to bytes that are on loan.
	row     [1]V
	flushed int64
}

func (w *writer[K, V]) Write(_ K, value V) error {
	if w.row[0] = value; w.checkTimes != nil {
		if err := w.checkTimes(reflect.ValueOf(&w.row[0]).Elem()); err != nil {
			return task.Permanent(err)
		}
	}
	if _, err := w.file.Write(w.row[:]); err != nil || w.file.Size()-w.flushed < rowGroupBytes {
		return err
	}
	err := w.file.Flush()
	w.flushed = w.file.Size()
	return err
}

func (w *writer[K, V]) Close() error { return w.file.Close() }
