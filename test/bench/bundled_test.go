//go:build bench

package bench

import (
	"fmt"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestRaceSort(t *testing.T) {
	s := harness.New(t)
	// TeraSort orders 100-byte records by their first ten bytes, which all differ here.
	job := hadoopJob{
		class: "org.apache.hadoop.examples.terasort.TeraSort", bytes: writeRandomLines(s, "in", sortLines), swell: linesSwell, reducers: cores,
		// It ships a file from its output folder, which a cached local file system
		// would look for in the job's working directory and not the task's.
		args: []string{"-Dmapreduce.terasort.final.sync=false", "-Dfs.file.impl.disable.cache=true", s.Path("in"), s.Path("out")},
	}
	const query = `SELECT line FROM lines ORDER BY line`
	result := race(s, "Sort, 1 GB", checked(holdsSorted(s, "in"),
		embedded(s, heddle, "sort", "in", "out"),
		embedded(s, unsynced(heddle), "sort", "--skip-sync", "in", "out"),
		tool(s, gnuSort, "sort", fmt.Sprint("--parallel=", cores), "--buffer-size=2G", "--temporary-directory=.", "--output=out", "in"),
		duckDBQuery(s, duckDBLines+query),
		clickHouseQuery(s, `SELECT line FROM `+clickHouseLines+` ORDER BY line`),
		polarsQuery(s, polarsLines+`.sort("line")`),
		sparkOnLines(s, query),
		job.local(s, hadoopLocal),
		job.onYARN(s),
	)...)
	result.judgeUnsynced(heddle, atLeast(2), duckDB, clickHouse, polars)
	result.judgeUnsynced(heddle, atLeast(6), hadoopLocal, hadoopOnYARN)
	result.judgeUnsynced(heddle, atLeast(3), spark)
	result.judgeSpeed(heddle, atLeast(1.5), gnuSort)
}

func TestRaceWordCount(t *testing.T) {
	s := harness.New(t)
	bytes, want := writeProse(s, "in")
	job := hadoopJob{class: hadoopWordCount, bytes: bytes, swell: wordsSwell, reducers: cores, args: []string{"in", "out"}}
	query := func(words string) string {
		return `SELECT word, count(*) FROM (SELECT ` + words + ` AS word FROM lines) WHERE word <> '' GROUP BY word`
	}
	result := race(s, "Word count, 1 GB", checked(holds(s, want),
		embedded(s, heddle, "wordcount", "in", "out"),
		embedded(s, unsynced(heddle), "wordcount", "--skip-sync", "in", "out"),
		tool(s, awk, "awk", `{ for (i = 1; i <= NF; i++) count[$i]++ } END { for (word in count) print word "\t" count[word] > "out" }`, "in"),
		duckDBQuery(s, duckDBLines+query(`unnest(string_split(line, ' '))`)),
		clickHouseQuery(s, `SELECT arrayJoin(splitByWhitespace(line)) AS word, count() FROM `+clickHouseLines+` GROUP BY word`),
		polarsQuery(s, polarsLines+`.select(word=col("line").str.split(" ")).explode("word").filter(col("word") != "").group_by("word").len()`),
		sparkOnLines(s, query(`explode(split(line, ' '))`)),
		job.local(s, hadoopLocal),
		job.onYARN(s),
	)...)
	result.judgeUnsynced(heddle, atLeast(2), duckDB, clickHouse, polars)
	result.judgeUnsynced(heddle, atLeast(12), hadoopLocal, hadoopOnYARN)
	result.judgeUnsynced(heddle, atLeast(4), spark)
	result.judgeSpeed(heddle, atLeast(4), awk)
}
