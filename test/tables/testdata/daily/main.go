// Daily writes orders as Parquet by day, from reducers whose key is the customer.
// With --parquet it reads such a table, and otherwise CSV.
package main

import (
	"flag"
	"iter"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/parquet"
)

type order struct {
	stored
	Day string
}

type stored struct{ ID, Customer, Cents int64 }

var fromParquet = flag.Bool("parquet", false, "read Parquet")

func main() {
	read := mapreduce.Input[order]{Splittable: true, Read: func(chunk *mapreduce.Chunk, yield func(order, int64) bool) error {
		if *fromParquet {
			return parquet.Rows[order]().Read(chunk, yield)
		}
		return mapreduce.CSVRows[order]().Read(chunk, yield)
	}}
	mapreduce.Main(mapreduce.Job[int64, row]{
		Name: "daily",
		Source: mapreduce.MapFrom(read, func(_ *mapreduce.Task, orders iter.Seq[order], emit func(int64, row)) error {
			for o := range orders {
				emit(o.Customer, row(o))
			}
			return nil
		}),
		Output: mapreduce.Output[int64, row]{
			Format: parquet.Format[int64, row]{},
			Folder: func(_ int64, r row) string { return mapreduce.HiveFolder("day", r.Day) },
		},
	})
}

// A row leaves its day to its folder.
type row struct {
	stored
	Day string `parquet:"-"`
}
