// Archive turns CSV into folders of Parquet, or those into text.
package main

import (
	"flag"
	"iter"
	"slices"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/parquet"
)

type note struct {
	ID   int
	Text string
}

var folders = mapreduce.SideInput("folders", mapreduce.JSONLines[string](), func(names iter.Seq[string]) ([]string, error) {
	return slices.Collect(names), nil
})

var pack = mapreduce.Job[string, note]{
	Source: mapreduce.MapFrom(mapreduce.CSVRows[note](), func(t *mapreduce.Task, notes iter.Seq[note], emit func(string, note)) error {
		for n := range notes {
			emit(folders(t)[n.ID%len(folders(t))], n)
		}
		return nil
	}),
	TotalOrder: true, Reducers: 2,
	Output: mapreduce.Output[string, note]{
		Format: parquet.Format[string, note]{}, Folder: func(folder string, _ note) string { return folder },
	},
}

var unpack = mapreduce.Job[int, int]{
	Source: mapreduce.MapFrom(parquet.Rows[note](), func(_ *mapreduce.Task, notes iter.Seq[note], emit func(int, int)) error {
		for n := range notes {
			emit(n.ID, len(n.Text))
		}
		return nil
	}),
	Reducers: 1,
}

func main() {
	mapreduce.Main(mapreduce.Command{Name: "archive", Define: func(flags *flag.FlagSet) mapreduce.Builder {
		back := flags.Bool("unpack", false, "read the Parquet")
		return func([]string) (mapreduce.Program, error) {
			if *back {
				return unpack, nil
			}
			return pack, nil
		}
	}})
}
