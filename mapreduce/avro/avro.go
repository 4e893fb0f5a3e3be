// Package avro reads Apache Avro's container files in jobs. It is a package of its
// own so that other jobs do not carry the library.
//
// A row is a struct, as for package parquet, but its tags have the key avro:
//
//	type sale struct {
//		Shop  string
//		Time  time.Time
//		Cents int64 `avro:"price,decimal(2:12)"`
//		Note  *string
//	}
//
// docs/tables.md says which fields hold which columns.
package avro

import (
	"math"

	"github.com/heddle/heddle/internal/mr/format/avrofile"
	"github.com/heddle/heddle/internal/mr/format/table"
	"github.com/heddle/heddle/mapreduce"
)

// Rows reads each record into an R, whose fields match the record's whatever the
// case and spacing of their names. Files are split among maps by block.
//
// The job fails, and names the column and the row, if a value would not fit its
// field unchanged. It also fails if a file lacks a column whose field is neither a
// pointer nor tagged optional.
func Rows[R any]() mapreduce.Input[R] {
	return mapreduce.Input[R]{Splittable: true, Read: func(chunk *mapreduce.Chunk, yield func(R, int64) bool) error {
		if chunk.End == math.MaxInt64 {
			return table.ErrCompressed
		}
		rows, err := avrofile.NewReader(chunk, chunk.Start, chunk.End)
		if err != nil {
			return err
		}
		defer rows.Close()
		return table.Read(rows, "avro", chunk.FolderColumns(), yield)
	}}
}
