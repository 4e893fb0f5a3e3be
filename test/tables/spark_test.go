//go:build integration

package tables

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
	"github.com/heddle/heddle/mapreduce/parquet"
	"github.com/heddle/heddle/test/internal/peers"
)

func readPart[R any](t *testing.T, input mapreduce.Input[R], dir string) (got []R, err error) {
	t.Helper()
	parts, err := filepath.Glob(filepath.Join(dir, "part-*"))
	if err != nil || len(parts) != 1 {
		t.Fatalf("%s has the parts %q: %v", dir, parts, err)
	}
	content, err := os.ReadFile(parts[0])
	must(t, err)
	_, err = mapreducetest.Try(t, mapreduce.Job[int, int]{
		Source: mapreduce.MapFrom(input, func(_ *mapreduce.Task, rows iter.Seq[R], _ func(int, int)) error {
			got = slices.Collect(rows)
			return nil
		}),
		MapOnly: true,
	}, mapreducetest.Files{filepath.Base(parts[0]): string(content)})
	return got, err
}

func partHolds[R any](t *testing.T, input mapreduce.Input[R], dir string, want ...R) {
	t.Helper()
	got, err := readPart(t, input, dir)
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%s: %v\n%s", dir, err, diff)
	}
}

func writeParquet[R any](t *testing.T, path string, rows []R) {
	t.Helper()
	file, err := os.Create(path)
	must(t, err)
	w, err := parquet.Format[int, R]{}.NewWriter(file)
	must(t, err)
	for _, row := range rows {
		must(t, w.Write(0, row))
	}
	must(t, w.Close())
	must(t, file.Close())
}

type pagedRow struct {
	ID    int32
	Text  string
	Cents int64 `parquet:",decimal(2:18)"`
	Ratio float64
	Late  *int16
}

// pagedRows repeat their values at first, so that columns start with a dictionary and then give it up.
func pagedRows() []pagedRow {
	rows := make([]pagedRow, 100_000)
	for i := range rows {
		n := i
		if i < len(rows)/2 {
			n %= 10
		} else {
			rows[i].Late = new(int16(i % 7))
		}
		rows[i].ID, rows[i].Text, rows[i].Cents, rows[i].Ratio = int32(i), fmt.Sprint("t", n), int64(n)*1e9, float64(n)/4
	}
	return rows
}

func TestTablesAgreeWithSpark(t *testing.T) {
	t.Parallel()
	python, err := peers.InstallSpark(t.Context())
	must(t, err)
	type point struct {
		X int32 `parquet:"x"`
	}
	type row struct {
		ID      int64                `parquet:"id"`
		Text    *string              `parquet:"text"`
		Cents   *int64               `parquet:"cents,decimal(2:9)"`
		Wide    *string              `parquet:"wide,decimal(10:38)"`
		At      *time.Time           `parquet:"at,timestamp(microsecond)"`
		Day     *time.Time           `parquet:"day,date"`
		Numbers []*int64             `parquet:"numbers,optional"`
		Lists   [][]string           `parquet:"lists,optional"`
		Points  []point              `parquet:"points,optional"`
		Series  map[string][]float64 `parquet:"series,optional"`
	}
	text, at, day := `say "hi", \`, time.Date(1960, 3, 4, 12, 0, 0, 1000, time.UTC), time.Date(1500, 1, 1, 0, 0, 0, 0, time.UTC)
	want := []row{{
		1, &text, new(int64(1234)), new("-0.0000000001"), &at, &day,
		[]*int64{new(int64(1)), nil}, [][]string{{"a"}, {}}, []point{{1}}, map[string][]float64{"k": {1.5}},
	}, {ID: 2}}

	dir := t.TempDir()
	writeParquet(t, filepath.Join(dir, "heddle.parquet"), want)
	writeParquet(t, filepath.Join(dir, "pages.parquet"), pagedRows())
	run(t, "env", "PYSPARK_PYTHON="+python, "SPARK_LOCAL_IP=127.0.0.1", python, "testdata/spark.py", dir)

	partHolds(t, parquet.Rows[row](), dir+"/standard", want...)
	partHolds(t, parquet.Rows[row](), dir+"/legacy", want...)
	type twoLevels struct {
		Numbers []int
		Lists   [][]int
		Points  []point
	}
	partHolds(t, parquet.Rows[twoLevels](), dir+"/two", twoLevels{[]int{1, 2}, [][]int{{3}}, []point{{4}}})
	type flat struct {
		Text *string
		At   *time.Time
	}
	partHolds(t, mapreduce.CSVRowsWith[flat](mapreduce.CSVOptions{Escape: '\\'}), dir+"/csv", flat{&text, &at}, flat{})
	if _, err := readPart(t, parquet.Rows[row](), dir+"/julian"); !strings.Contains(fmt.Sprint(err), "Julian") {
		t.Errorf("a date in Spark's legacy calendar gave %v", err)
	}
}
