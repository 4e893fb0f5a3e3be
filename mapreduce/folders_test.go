package mapreduce_test

import (
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

func TestFoldersFillFieldsAndAreFiltered(t *testing.T) {
	type row struct {
		ID   int
		Day  time.Time
		Shop *string
	}
	for format, in := range map[string]mapreduce.Input[row]{"id\n%d\n": mapreduce.CSVRows[row](), `{"id":%d}`: mapreduce.JSONLines[row]()} {
		job := mapreduce.Job[int, row]{
			Source: mapreduce.MapFrom(in, func(_ *mapreduce.Task, rows iter.Seq[row], emit func(int, row)) error {
				for r := range rows {
					emit(r.ID, r)
				}
				return nil
			}),
			Output: mapreduce.Output[int, row]{Format: mapreduce.JSON[int, row]{}},
		}
		table := files{
			"t/day=2026-01-01/shop=x/part":                          "never read",
			"t/day=2026-01-02/shop=a%2Fb/part":                      fmt.Sprintf(format, 1),
			"t/day=2026-01-03/shop=__HIVE_DEFAULT_PARTITION__/part": fmt.Sprintf(format, 2),
		}
		equal(t, mapreducetest.Run(t, job, table, "--partition=day>2026-01-01").Lines(), []string{
			`{"ID":1,"Day":"2026-01-02T00:00:00Z","Shop":"a/b"}`, `{"ID":2,"Day":"2026-01-03T00:00:00Z","Shop":null}`,
		})
		refused(t, job, files{"t/day=monday/shop=x/part": fmt.Sprintf(format, 1)}, nil, `"Day"`)
	}
}

func TestOptionsNameWhatBecomesOfATable(t *testing.T) {
	options := mapreduce.Options{Inputs: []string{"in"}, Output: "out", Partitions: []string{"day=1"}, ReplacePartitions: true}
	job, _, err := mapreduce.Ship(byFirstField(true), options)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, job.GetPartitions(), options.Partitions)
	equal(t, job.GetReplacePartitions(), true)
}
