// Package parquet reads and writes Apache Parquet in jobs. It is a package of its
// own so that other jobs do not carry the library.
//
// A row is a struct, with the tags of [github.com/parquet-go/parquet-go]:
//
//	type sale struct {
//		Shop string    `parquet:"shop"`
//		Time time.Time `parquet:"time,timestamp(microsecond)"`
//		Note *string   `parquet:"note"`
//	}
package parquet

import (
	"errors"
	"fmt"
	"io"
	"math"
	"reflect"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/mapreduce"
)

const (
	// readBufferBytes is taken for each column, and is one request to the store.
	readBufferBytes = 256 << 10
	batchRows       = 64
)

// Rows reads the columns that R has fields for. Files are split among maps by
// row group, and a row's position is that of its group.
//
// A file fails the job if it lacks one of the columns, or has one that would not
// fit its field unchanged.
func Rows[R any]() mapreduce.Input[R] {
	return mapreduce.Input[R]{Splittable: true, Read: read[R]}
}

func read[R any](chunk *mapreduce.Chunk, yield func(R, int64) bool) error {
	schema, err := schemaOf[R]()
	if err != nil {
		return task.Permanent(err)
	}
	if chunk.End == math.MaxInt64 {
		return task.Permanent(errors.New("a Parquet file cannot be read through another compression: decompress it first"))
	}
	size, err := chunk.Seek(0, io.SeekEnd)
	if err != nil {
		return err
	}
	stored := &readerAt{chunk: chunk}
	file, err := parquet.OpenFile(stored, size, parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(readBufferBytes))
	if err != nil {
		return stored.blame(err)
	}
	if err := checkColumns(schema, file); err != nil {
		return task.Permanent(err)
	}
	for i, group := range file.RowGroups() {
		offset := offsetOf(&file.Metadata().RowGroups[i])
		if group.NumRows() > 0 && (offset <= 0 || offset >= size) {
			return stored.blame(fmt.Errorf("row group %d lies outside the file", i))
		}
		if offset < chunk.Start || offset >= chunk.End {
			continue
		}
		if more, err := readGroup(group, func(row R) bool { return yield(row, offset) }); err != nil || !more {
			return stored.blame(err)
		}
	}
	return nil
}

func offsetOf(group *format.RowGroup) int64 {
	if len(group.Columns) == 0 {
		return 0
	}
	return group.Columns[0].MetaData.DataPageOffset
}

func readGroup[R any](group parquet.RowGroup, yield func(R) bool) (more bool, _ error) {
	reader := parquet.NewGenericRowGroupReader[R](group)
	defer reader.Close()
	batch := make([]R, batchRows)
	for left := group.NumRows(); left > 0; {
		// The library would reuse the slices and maps of rows that the job has kept.
		clear(batch)
		n, err := reader.Read(batch)
		if left -= int64(n); err != nil && !errors.Is(err, io.EOF) {
			return false, err
		} else if left > 0 && (err != nil || n == 0) {
			return false, fmt.Errorf("a row group lacks %d of its rows", left)
		}
		for _, row := range batch[:n] {
			if !yield(row) {
				return false, nil
			}
		}
	}
	return true, nil
}

// schemaOf turns the library's panic over a type or a tag into an error.
func schemaOf[R any]() (schema *parquet.Schema, err error) {
	t := reflect.TypeFor[R]()
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("%s cannot be a row of Parquet: %v", t, problem)
		}
	}()
	if t.Kind() == reflect.Struct {
		if schema = parquet.SchemaOf(new(R)); len(schema.Columns()) > 0 {
			return schema, nil
		}
	}
	return nil, fmt.Errorf("a row of Parquet must be a struct with exported fields, which %s is not", t)
}

// A readerAt serves one goroutine, which is all that the library uses by default.
type readerAt struct {
	chunk *mapreduce.Chunk
	// failure is the store's, if it has failed.
	failure error
}

func (r *readerAt) ReadAt(p []byte, offset int64) (int, error) {
	if _, err := r.chunk.Seek(offset, io.SeekStart); err != nil {
		return 0, err
	}
	n, err := io.ReadFull(r.chunk, p)
	if err == io.EOF || err == io.ErrUnexpectedEOF { // A wrapped one is a broken connection.
		size, _ := r.chunk.Seek(0, io.SeekEnd)
		if offset+int64(n) >= size {
			return n, io.EOF
		}
	}
	if err != nil {
		r.failure = err
	}
	return n, err
}

// blame tells the store's failure, which a retry may cure, from the file's.
func (r *readerAt) blame(err error) error {
	if err == nil || r.failure != nil {
		return r.failure
	}
	if errors.Is(err, parquet.ErrInvalidConversion) {
		return task.Permanent(fmt.Errorf("a value does not fit its field (%w); %s", err, timeAdvice))
	}
	return task.Permanent(fmt.Errorf("not Parquet, or damaged: %w", err))
}
