//go:build bench

package bench

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

const salesJobs = "test/bench/testdata/sales"

// A tableJob is a Go job on tables, and the query with the same result.
type tableJob struct {
	name, title string
	// command is a program's folder and its arguments, but for the large input and the output.
	command []string
	// large is the argument for the largest input, whose path stands for %s in want.
	large string
	// want is DuckDB's query for the expected rows. got reads "out" as such rows, unless that is plain text.
	want, got string
	peers     func(s *harness.Sandbox) []contender
	// goal is for Heddle's speed over that of the peer named rival.
	rival string
	goal  float64
	// whole is the job whose struct has the unused columns too, if there is one.
	whole string
}

func (j tableJob) largeFile() string { return j.large[strings.Index(j.large, "=")+1:] }

// run runs the job embedded, with the large input taken from path.
func (j tableJob) run(s *harness.Sandbox, name, path string, flags ...string) contender {
	program := s.WithBinary(harness.Build(s.T, j.command[0]))
	args := slices.Concat(j.command[1:], flags, []string{strings.Replace(j.large, j.largeFile(), path, 1), "out"})
	return contender{name: name, run: func() { program.MustRun(args...) }}
}

func (j tableJob) check(s *harness.Sandbox, files string) func() {
	want := tallyOfQuery(s, fmt.Sprintf(j.want, "'"+files+"'"))
	if j.got == "" {
		return holds(s, want)
	}
	return func() {
		if got := tallyOfQuery(s, j.got); got != want {
			s.T.Fatalf("the result is wrong: its rows tally %+v, not %+v", got, want)
		}
	}
}

func sumByShop(suffix, title, clickHouseFormat, polarsScan string, goal float64) tableJob {
	const query = `SELECT shop, sum(cents) FROM %s GROUP BY shop`
	file := "sales." + suffix
	return tableJob{
		name: suffix, title: "Sum by key over " + title, command: []string{salesJobs, "sum-" + suffix}, large: file, want: query,
		peers: func(s *harness.Sandbox) []contender {
			return []contender{
				duckDBQuery(s, fmt.Sprintf(query, "'"+file+"'")),
				clickHouseQuery(s, fmt.Sprintf(query, fmt.Sprintf("file('%s', %s)", file, clickHouseFormat))),
				polarsQuery(s, fmt.Sprintf(`%s("%s").group_by("shop").agg(col("cents").sum())`, polarsScan, file)),
			}
		},
		rival: duckDB, goal: goal, whole: "whole-" + suffix,
	}
}

func joinAndSum() tableJob {
	const query = `SELECT region, sum(cents) FROM %s AS s JOIN %s AS c ON s.customer = c.id GROUP BY region`
	return tableJob{
		name: "join", title: "Join of two CSV tables, summed",
		command: []string{salesJobs, "join", "customers=customers.csv"}, large: "sales=sales.csv",
		want: fmt.Sprintf(query, "%s", "'customers.csv'"),
		peers: func(s *harness.Sandbox) []contender {
			return []contender{
				duckDBQuery(s, fmt.Sprintf(query, "'sales.csv'", "'customers.csv'")),
				clickHouseQuery(s, fmt.Sprintf(query, "file('sales.csv', CSVWithNames)", "file('customers.csv', CSVWithNames)")),
				polarsQuery(s, `scan_csv("sales.csv").join(scan_csv("customers.csv"), left_on="customer", right_on="id")`+
					`.group_by("region").agg(col("cents").sum())`),
			}
		},
		rival: duckDB, goal: 1,
	}
}

// againstSpark completes a job from SQL that Spark and DuckDB both take, in which
// {name} is the table in name.parquet. summary, if any, shortens the rows for checking.
func againstSpark(j tableJob, query peers.SparkQuery, summary string) tableJob {
	table := regexp.MustCompile(`\{(\w+)\}`)
	query.Tables = map[string]string{}
	for _, match := range table.FindAllStringSubmatch(query.SQL, -1) {
		query.Tables[match[1]] = match[1] + ".parquet"
	}
	j.want = strings.Replace(table.ReplaceAllString(query.SQL, "'$1.parquet'"), "'"+j.largeFile()+"'", "%s", 1)
	if summary != "" {
		j.want, j.got = fmt.Sprintf(summary, j.want), fmt.Sprintf(summary, j.got)
	}
	query.SQL = table.ReplaceAllString(query.SQL, "$1")
	j.peers = func(s *harness.Sandbox) []contender { return []contender{sparkQuery(s, query)} }
	j.rival, j.goal = spark, 3
	return j
}

var tableJobs = []tableJob{
	sumByShop("csv", "CSV", "CSVWithNames", "scan_csv", 1),
	sumByShop("jsonl", "JSON Lines", "JSONEachRow", "scan_ndjson", 1),
	sumByShop("parquet", "Parquet", "Parquet", "scan_parquet", 1/1.5),
	joinAndSum(),
	againstSpark(tableJob{
		name: "tpch1", title: "TPC-H 1", command: []string{"mapreduce/examples/tpch1"}, large: "lineitem.parquet",
		got: `FROM read_csv('out/part-*.csv', header = true, all_varchar = true)`,
	}, peers.SparkQuery{Format: "csv", SQL: `
		SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum(l_extendedprice * (1 - l_discount)),
			sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)), avg(l_quantity)::decimal(18, 4) AS quantity,
			avg(l_extendedprice)::decimal(18, 4) AS price, avg(l_discount)::decimal(18, 4) AS discount, count(*)
		FROM {lineitem} WHERE l_shipdate <= date '1998-09-02' GROUP BY ALL ORDER BY 1, 2`}, ""),
	againstSpark(tableJob{
		name: "tpch3", title: "TPC-H 3", large: "lineitem=lineitem.parquet", got: `FROM 'out/part-*.parquet'`,
		command: []string{"mapreduce/examples/tpch3", "customer=customer.parquet", "orders=orders.parquet"},
	}, peers.SparkQuery{Format: "parquet", SQL: `
		SELECT sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, l_orderkey, o_shippriority
		FROM {customer}, {orders}, {lineitem}
		WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
			AND o_orderdate < date '1995-03-15' AND l_shipdate > date '1995-03-15'
		GROUP BY ALL ORDER BY revenue DESC, o_orderdate LIMIT 10`}, ""),
	againstSpark(tableJob{
		name: "by-date", title: "Join written as Parquet by date", large: "sales=sales.parquet", got: `FROM 'out/*/part-*.parquet'`,
		command: []string{salesJobs, "by-date", "customers=customers.parquet"},
	}, peers.SparkQuery{Format: "parquet", PartitionBy: []string{"day"}, SQL: `
		SELECT s.id, shop, name, region, note, cents, sold, sold::date AS day FROM {sales} s JOIN {customers} c ON s.customer = c.id`},
		`SELECT day, count(*), sum(hash(id, shop, name, region, note, cents, sold)) FROM (%s) GROUP BY day`),
}

// forEachTableJob gives each job a sandbox with all the tables.
func forEachTableJob(t *testing.T, test func(*harness.Sandbox, tableJob)) {
	if !wanted(duckDB) {
		t.Skip("it needs DuckDB among -peers, to write the tables and check the results")
	}
	whole := harness.New(t)
	writeSales(whole)
	writeTPCH(whole)
	for _, job := range tableJobs {
		t.Run(job.name, func(t *testing.T) { test(whole.For(t), job) })
	}
}

func TestRaceTables(t *testing.T) {
	const allColumns = "Heddle, no sync, all six columns"
	forEachTableJob(t, func(s *harness.Sandbox, job tableJob) {
		file := job.largeFile()
		contenders := []contender{job.run(s, heddle, file), job.run(s, unsynced(heddle), file, "--skip-sync")}
		if whole := job; job.whole != "" {
			whole.command = []string{salesJobs, job.whole}
			contenders = append(contenders, whole.run(s, allColumns, file, "--skip-sync"))
		}
		result := race(s, job.title, checked(job.check(s, file), append(contenders, job.peers(s)...)...)...)
		result.judgeUnsynced(heddle, atLeast(job.goal), job.rival)
		result.judgeSpeed(unsynced(heddle), target{}, clickHouse)
		result.judgeSpeed(unsynced(heddle), target{}, polars)
	})
}

// The large input is a folder of ten links to one file, so that both sizes are read from the page cache.
func TestTableGrowth(t *testing.T) {
	const once, tenTimes, copies = "The large table once", "Ten copies of it", 10
	forEachTableJob(t, func(s *harness.Sandbox, job tableJob) {
		file, folder := job.largeFile(), "copies-"+job.name
		must(s.T, os.Mkdir(s.Path(folder), 0o777))
		for i := range copies {
			must(s.T, os.Link(s.Path(file), s.Path(folder, fmt.Sprint(i, "-", file))))
		}
		small, large := job.run(s, once, file, "--skip-sync"), job.run(s, tenTimes, folder, "--skip-sync")
		small.check, large.check = job.check(s, file), job.check(s, folder+"/*-"+file)
		result := race(s, job.title+", growth", small, large)
		result.judge("Time of ten copies ÷ one", ratio(result.median(tenTimes), result.median(once)), atMost(copies))
		result.judge("Peak memory of ten copies ÷ one", ratio(result.usage(tenTimes).peak, result.usage(once).peak), atMost(copies))
	})
}
