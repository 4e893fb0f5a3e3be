// Package random is tested with the tables_test.go that tables.py writes.
package random

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/avro"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
	"github.com/heddle/heddle/mapreduce/parquet"
)

func path(table int, suffix string) string {
	return filepath.Join(os.Getenv("TABLES"), fmt.Sprint(table, ".", suffix))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// read takes no type parameter for its job, which would be compiled for every struct.
func read(t *testing.T, name string, each func(*mapreduce.Chunk) error) error {
	content, err := os.ReadFile(name)
	must(t, err)
	_, err = mapreducetest.Try(t, mapreduce.Job[int, int]{
		Input:   mapreduce.Input[[]byte]{Read: func(c *mapreduce.Chunk, _ func([]byte, int64) bool) error { return each(c) }},
		Map:     func(*mapreduce.Task, []byte, func(int, int)) error { return nil },
		MapOnly: true,
	}, mapreducetest.Files{filepath.Base(name): string(content)})
	return err
}

func rowsOf[R any](t *testing.T, name string) (rows []R, _ error) {
	err := read(t, name, func(c *mapreduce.Chunk) error {
		input := parquet.Rows[R]()
		if filepath.Ext(name) == ".avro" {
			input = avro.Rows[R]()
		}
		return input.Read(c, func(row R, _ int64) bool {
			rows = append(rows, row)
			return true
		})
	})
	return rows, err
}

func filesOf(t *testing.T, table int) []string {
	names, err := filepath.Glob(path(table, "*.parquet"))
	must(t, err)
	if len(names) < 3 {
		t.Fatalf("table %d has only %q", table, names)
	}
	if table%3 == 0 {
		names = append(names, path(table, "avro"))
	}
	return names
}

// agrees writes a table's rows, and reads them from each of its files.
func agrees[R any](t *testing.T, table int) {
	var want []R
	content, err := os.ReadFile(path(table, "json"))
	must(t, err)
	must(t, json.Unmarshal(content, &want))

	file, err := os.Create(path(table, "heddle.parquet"))
	must(t, err)
	w, err := parquet.Format[int, R]{}.NewWriter(file)
	must(t, err)
	for _, row := range want {
		must(t, w.Write(0, row))
	}
	must(t, w.Close())
	must(t, file.Close())

	for _, name := range filesOf(t, table) {
		got, err := rowsOf[R](t, name)
		compare(t, name, want, got, err)
	}
}

func compare(t *testing.T, name string, want, got any, err error) {
	wantText, _ := json.Marshal(want)
	gotText, _ := json.Marshal(got)
	if err != nil {
		t.Errorf("%s: %v", name, err)
	} else if string(wantText) != string(gotText) {
		t.Errorf("%s: %.3000s", name, cmp.Diff(want, got, cmp.Comparer(time.Time.Equal)))
	}
}

func loses[R any](t *testing.T, table int, column string) {
	for _, name := range filesOf(t, table) {
		_, err := rowsOf[R](t, name)
		if text := fmt.Sprint(err); !strings.Contains(text, `column "`+column+`"`) || !strings.Contains(text, "does not fit") {
			t.Errorf("%s: column %s into %T gave %v", name, column, *new(R), err)
		}
	}
}
