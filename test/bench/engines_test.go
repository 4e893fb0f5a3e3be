//go:build bench

package bench

import (
	"fmt"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// How each query engine reads the file "in" as one column, "line".
const (
	duckDBLines = `WITH lines AS (FROM read_csv('in', columns = {line: 'VARCHAR'}, ` +
		`auto_detect = false, header = false, delim = '\t', quote = '', escape = '')) `
	clickHouseLines = `file('in', LineAsString)`
	polarsLines     = `scan_csv("in", has_header=False, separator="\t", quote_char=None, schema={"line": String})`
)

// python runs a script that may import the query engines. Like Heddle embedded, they
// start cold. They use every core, and may use most of the machine's memory.
func python(s *harness.Sandbox, script string, args ...string) {
	interpreter, err := peers.InstallEngines(s.T.Context())
	must(s.T, err)
	s.WithBinary(interpreter).MustRun(append([]string{"-c", script}, args...)...)
}

func inPython(s *harness.Sandbox, name, script string, args ...string) contender {
	var interpreter string
	return contender{
		name: name, peer: true,
		start: func() {
			var err error
			interpreter, err = peers.InstallEngines(s.T.Context())
			must(s.T, err)
		},
		// Their libraries, of hundreds of megabytes, may have left the page cache.
		prepare: func() { python(s, "import duckdb, chdb, polars") },
		run:     func() { s.WithBinary(interpreter).MustRun(append([]string{"-c", script}, args...)...) },
	}
}

const duckDBScript = `import duckdb, sys
duckdb.execute("SET autoinstall_known_extensions = false; SET enable_progress_bar = false; " + sys.argv[1])`

// copyAsText is DuckDB's statement that writes a query's rows, with tabs between the columns.
func copyAsText(query, file string) string {
	return fmt.Sprintf(`COPY (%s) TO '%s' (FORMAT csv, HEADER false, DELIMITER '\t', QUOTE '', ESCAPE '')`, query, file)
}

// tallyOfQuery has DuckDB work out an expected result, or read one that is not text.
func tallyOfQuery(s *harness.Sandbox, query string) tally {
	python(s, duckDBScript, copyAsText(query, "rows"))
	rows := tallyOf(linesOf(s, "rows"), "")
	if rows.lines == 0 {
		s.T.Fatalf("there are no rows in %s", query)
	}
	return rows
}

func duckDBQuery(s *harness.Sandbox, query string) contender {
	return inPython(s, duckDB, duckDBScript, copyAsText(query, "out"))
}

func clickHouseQuery(s *harness.Sandbox, query string) contender {
	return inPython(s, clickHouse, "import chdb, sys; chdb.query(sys.argv[1])",
		fmt.Sprintf("INSERT INTO FUNCTION file('out', TabSeparatedRaw) %s SETTINGS max_threads = %d", query, cores))
}

// polarsQuery takes a Python expression for a lazy frame.
func polarsQuery(s *harness.Sandbox, frame string) contender {
	return inPython(s, polars, "from polars import String, col, scan_csv, scan_ndjson, scan_parquet\n"+
		frame+`.sink_csv("out", include_header=False, separator="\t", quote_style="never")`)
}

// sparkQuery is for a Spark that has run the same query before. Paths are the sandbox's.
func sparkQuery(s *harness.Sandbox, query peers.SparkQuery) contender {
	paths := map[string]string{}
	for name, file := range query.Tables {
		paths[name] = s.Path(file)
	}
	query.Tables, query.Target = paths, s.Path("out")
	var session *peers.SparkSession
	return contender{
		name: spark, peer: true, warmUp: true,
		start: func() {
			var err error
			session, err = peers.StartSparkSession(s.T.Context(), s.Path("spark"), cores)
			must(s.T, err)
			s.T.Cleanup(session.Close)
		},
		daemons: func() []int { return []int{session.Pid()} },
		run:     func() { must(s.T, session.Query(query)) },
	}
}

func sparkOnLines(s *harness.Sandbox, sql string) contender {
	return sparkQuery(s, peers.SparkQuery{SQL: sql, Tables: map[string]string{"lines": "in"}, Format: "text"})
}
