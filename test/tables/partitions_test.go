//go:build integration

package tables

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

func day(n int) string { return time.Date(2026, 1, 1+n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) }

// orders go round the days, and so does each customer.
func orders(count, firstDay, days, cents int) string {
	var text strings.Builder
	text.WriteString("id,customer,day,cents\n")
	for id := range count {
		fmt.Fprintf(&text, "%d,%d,%s,%d\n", id, id%997, day(firstDay+id%days), cents)
	}
	return text.String()
}

func queryIn(s *harness.Sandbox, t *testing.T, query string) string {
	t.Helper()
	const script = "import duckdb, os, sys\nos.chdir(sys.argv[1])\nfor row in duckdb.execute(sys.argv[2]).fetchall(): print(*row, sep=',')"
	return strings.TrimSpace(run(t, tableTools(t), "-c", script, s.Path("."), query))
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	names, err := filepath.Glob(pattern)
	must(t, err)
	return names
}

func TestEachTaskWritesOneFileAFolderWhateverTheKey(t *testing.T) {
	t.Parallel()
	s := harness.New(t)
	daily := s.WithBinary(harness.Build(t, "test/tables/testdata/daily", "faults"))
	s.Write("orders.csv", orders(30_000, 0, 30, 5))
	daily.MustRun("--reducers=2", "orders.csv", "table")
	if files := glob(t, s.Path("table/*/*")); len(files) != 60 {
		t.Errorf("2 tasks wrote %d files in 30 folders", len(files))
	}
	daily.MustRun("--parquet", "--partition=day>="+day(28), "table", "last")
	if got := queryIn(s, t, "select count(*), sum(cents), min(day), max(day) from 'last/*/*.parquet'"); got != "2000,10000,"+
		day(28)+","+day(29) {
		t.Errorf("the last two days have %s", got)
	}
}

func TestADailyJobReplacesOneDayThoughItsMasterIsKilled(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	daily := c.WithBinary(harness.Build(t, "test/tables/testdata/daily", "faults"))
	c.Write("year.csv", orders(3650, 0, 365, 1))
	daily.MustRun("--reducers=1", "year.csv", "table")
	const today = 100
	otherDays := func() map[string]string {
		files := map[string]string{}
		for _, name := range glob(t, c.Path("table/day=*/*")) {
			if info, err := os.Stat(name); !strings.Contains(name, day(today)) {
				must(t, err)
				files[name] = fmt.Sprint(info.ModTime(), c.Read(name))
			}
		}
		return files
	}
	before := otherDays()
	if len(before) != 364 {
		t.Fatalf("the other days have %d files", len(before))
	}
	await := func(id string) *heddlev1.Application {
		return c.AwaitApp(id, "its success", func(app *heddlev1.Application) bool {
			return app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED
		})
	}
	want := func(after string, rows, cents int) {
		t.Helper()
		got := queryIn(c.Sandbox, t, "select count(distinct day), count(*), sum(cents) from 'table/**/*.parquet'")
		if want := fmt.Sprintf("365,%d,%d", 3640+rows, 3640+cents); got != want {
			t.Fatalf("after %s DuckDB finds %s, want %s", after, got, want)
		}
	}
	for i, step := range []string{"claimed", "planned", "begun", "ran", "listed", "committed", "published"} {
		c.Write("today.csv", orders(20+i, today, 1, 100))
		app := await(daily.Detach("--replace-partitions", "--reducers=2", "-Dheddle.faults.crash="+step, "today.csv", "table"))
		if app.GetAttempt() != 2 || !maps.Equal(otherDays(), before) {
			t.Fatalf("%s: other days have changed, or the master was not killed: %v", step, app)
		}
		want(step, 20+i, 100*(20+i))
	}

	for range 2 {
		daily.MustRun("--append", "--submit-key=late", "-Dheddle.faults.crash=published", "today.csv", "table")
		want("an append", 2*26, 2*2600)
	}

	c.Write("yesterday.csv", orders(10, today-1, 1, 2))
	first, second := daily.Detach("--replace-partitions", "today.csv", "table"), daily.Detach("--replace-partitions", "yesterday.csv", "table")
	await(first)
	await(second)
	want("two jobs at once", 26, 2600+10)
	if left := glob(t, c.Path(".heddle-*")); len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}
