//go:build integration

package jobs

import (
	"errors"
	"iter"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
	"github.com/heddle/heddle/mapreduce/parquet"
	"github.com/heddle/heddle/test/internal/peers"
)

type flatRow struct {
	ID    int64     `parquet:"id"`
	Text  string    `parquet:"text"`
	Ratio float64   `parquet:"ratio"`
	Maybe *int64    `parquet:"maybe"`
	Stamp time.Time `parquet:"stamp,timestamp(microsecond)"`
	Day   time.Time `parquet:"day,timestamp(microsecond)"`
}

type nestedRow struct {
	ID    int64            `parquet:"id"`
	Tags  []string         `parquet:"tags,list"`
	Sizes map[string]int32 `parquet:"sizes"`
	Cents int32            `parquet:"cents,decimal(2:9)"`
	Point struct {
		X int32 `parquet:"x"`
	} `parquet:"point"`
}

const originalRows = `
create view original as select
	i::int as id, 'Zoë said "' || i || '",' || repeat(chr(10) || '1,2', i % 3) as text, i / 8 as ratio,
	case when i % 2 = 0 then i end as maybe, timestamp '2026-01-01' + to_microseconds(i * 1000001) as stamp, date '2026-01-01' + i::int as day,
	['a', 'b' || i][1:i % 3] as tags, map {'k' || i: i::int} as sizes, (i / 4)::decimal(9, 2) as cents, {'x': i::int} as point
from range(7000) as numbers(i);
`

// copyInFolders gives the rows of each map a folder, and wants several.
func copyInFolders[R any](t *testing.T, from string, input mapreduce.Input[R], format mapreduce.Format[int, R], to string) {
	content, err := os.ReadFile(from)
	if err != nil {
		t.Fatal(err)
	}
	result := mapreducetest.Run(t, mapreduce.Job[int, R]{
		Source: mapreduce.MapFrom(input, func(t *mapreduce.Task, rows iter.Seq[R], emit func(int, R)) error {
			for row := range rows {
				emit(t.Index(), row)
			}
			return nil
		}),
		Output: mapreduce.Output[int, R]{Format: format, Folder: func(task int, _ R) string { return "map=" + strings.Repeat("i", 1+task) }},
	}, mapreducetest.Files{filepath.Base(from): string(content)}, "--split-size=64KiB")
	if len(result.Files) < 2 || len(result.Warnings) > 0 {
		t.Errorf("%d maps read %s, with the warnings %q", len(result.Files), from, result.Warnings)
	}
	for name, content := range result.Files {
		path := filepath.Join(to, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(content), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
}

// DuckDB writes each format, a job turns it into another, and DuckDB compares.
func TestRowFormatsAgreeWithDuckDB(t *testing.T) {
	t.Parallel()
	python, err := peers.InstallDuckDB(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	sql := func(query string) string {
		command := exec.CommandContext(t.Context(), python, "-c",
			"import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchall())", "set TimeZone = 'UTC';"+originalRows+query)
		command.Dir = dir
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		return strings.TrimSpace(string(output))
	}
	sql(`copy original to 'in.parquet' (row_group_size 2048); copy original to 'in.csv';
		copy (select * replace (strftime(stamp, '%Y-%m-%dT%H:%M:%S.%fZ') as stamp, ` +
		`strftime(day, '%Y-%m-%dT00:00:00Z') as day) from original) to 'in.json'`)
	in := func(name string) string { return filepath.Join(dir, name) }
	copyInFolders(t, in("in.parquet"), parquet.Rows[flatRow](), mapreduce.CSV[int, flatRow]{}, in("csv"))
	copyInFolders(t, in("in.csv"), mapreduce.CSVRows[flatRow](), mapreduce.JSON[int, flatRow]{}, in("json"))
	copyInFolders(t, in("in.json"), mapreduce.JSONLines[flatRow](), parquet.Format[int, flatRow]{}, in("flat"))
	copyInFolders(t, in("in.parquet"), parquet.Rows[nestedRow](), parquet.Format[int, nestedRow]{}, in("nested"))

	const flat = "id, text, ratio, maybe, stamp::timestamp, day::timestamp"
	for copied, columns := range map[string]string{
		"'csv/*/*.csv'": flat, "'json/*/*.jsonl'": flat, "'flat/*/*.parquet'": flat, "'nested/*/*.parquet'": "id, tags, sizes, cents, point",
	} {
		differing := "(select " + columns + " from original except all select " + columns + " from " + copied + ")"
		if got := sql("select (select count(*) from " + copied + "), (select count(*) from " + differing + ")"); got != "[(7000, 0)]" {
			t.Errorf("%s has these numbers of rows and of differences: %s", copied, got)
		}
	}
}
