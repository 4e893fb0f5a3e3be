// Package parquet reads and writes Apache Parquet in jobs. It is a package of its
// own so that other jobs do not carry the library.
//
// A row is a struct. Its tags are those of [github.com/parquet-go/parquet-go]:
//
//	type sale struct {
//		Shop  string    `parquet:"shop"`
//		Time  time.Time `parquet:"time,timestamp(microsecond)"`
//		Cents int64     `parquet:"price,decimal(2:12)"`
//		Note  *string   `parquet:"note"`
//	}
//
// docs/tables.md says which fields hold which columns.
package parquet

import (
	"errors"
	"io"
	"math"
	"reflect"

	"github.com/heddle/heddle/internal/mr/format/codec"
	"github.com/heddle/heddle/internal/mr/format/parquetfile"
	"github.com/heddle/heddle/internal/mr/format/table"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/mapreduce"
)

const tagKey = "parquet"

// Rows reads the columns that R has fields for, whatever the case and spacing of
// their names. Files are split among maps by row group, and a row's position is
// that of its group.
//
// The job fails, and names the column and the row, if a value would not fit its
// field unchanged. It also fails if a file lacks a column whose field is neither a
// pointer nor tagged optional.
func Rows[R any]() mapreduce.Input[R] {
	return mapreduce.Input[R]{Splittable: true, Read: func(chunk *mapreduce.Chunk, yield func(R, int64) bool) error {
		if chunk.End == math.MaxInt64 {
			return table.ErrCompressed
		}
		rows, err := parquetfile.NewReader(chunk, chunk.Start, chunk.End)
		if err != nil {
			return err
		}
		return table.Read(rows, tagKey, chunk.FolderColumns(), yield)
	}}
}

// Format is the [mapreduce.Format] with a row for each value. Keys are not
// written. Columns are compressed with Snappy unless their tags say otherwise, so
// the Output needs no Compression.
type Format[K, V any] struct{}

// Suffix is ".parquet".
func (Format[K, V]) Suffix() string { return ".parquet" }

// NewWriter implements [mapreduce.Format].
func (Format[K, V]) NewWriter(w io.Writer) (mapreduce.Writer[K, V], error) {
	if file, ok := w.(interface{ Name() string }); ok && codec.ForPath(file.Name()) != nil {
		return nil, task.Permanent(
			errors.New("nothing could read a Parquet file that is compressed as a whole: leave the Output's Compression unset"))
	}
	stored, err := table.TypeOf(reflect.TypeFor[V](), tagKey)
	if err != nil {
		return nil, err
	}
	rows := new(writer[K, V])
	rows.Writer, err = parquetfile.NewWriter(w, table.SourceOf(reflect.ValueOf(&rows.row).Elem(), stored, tagKey))
	return rows, err
}

// A writer also has the file's methods for sharing a task's memory with other parts.
type writer[K, V any] struct {
	*parquetfile.Writer
	row V
}

func (w *writer[K, V]) Write(_ K, value V) error {
	w.row = value
	return w.Writer.Write()
}
