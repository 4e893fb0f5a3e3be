//go:build integration

package tables

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

const (
	query1 = `select l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice), sum(l_extendedprice * (1 - l_discount)),
			sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
			avg(l_quantity)::decimal(18, 4), avg(l_extendedprice)::decimal(18, 4), avg(l_discount)::decimal(18, 4), count(*)
		from 'lineitem.parquet' where l_shipdate <= date '1998-12-01' - 90 group by all order by 1, 2`
	query3 = `select sum(l_extendedprice * (1 - l_discount)) as revenue, o_orderdate, l_orderkey, o_shippriority
		from 'customer.parquet', 'orders.parquet', 'lineitem.parquet'
		where c_mktsegment = 'BUILDING' and c_custkey = o_custkey and l_orderkey = o_orderkey
			and o_orderdate < date '1995-03-15' and l_shipdate > date '1995-03-15'
		group by all order by revenue desc, o_orderdate limit 10`
)

func TestTPCHExamplesAgreeWithDuckDB(t *testing.T) {
	t.Parallel()
	python, s := tableTools(t), harness.New(t)
	run(t, filepath.Join(filepath.Dir(python), "tpchgen-cli"), "parquet", "--scale-factor=0.05", "--tables=customer,orders,lineitem",
		"--row-group-bytes=1000000", "--output-dir", s.Path("."))
	duckDB := func(query string) string {
		const script = "import duckdb, os, sys\nos.chdir(sys.argv[1])\n" +
			"for row in duckdb.execute(sys.argv[2]).fetchall(): print(*row, sep=',')"
		return run(t, python, "-c", script, s.Path("."), query)
	}

	s.WithBinary(harness.Build(t, "mapreduce/examples/tpch1")).MustRun("--split-size=2MiB", "lineitem.parquet", "q1")
	_, got, _ := strings.Cut(s.Parts("q1"), "\n")
	if want := duckDB(query1); got != want || strings.Count(want, "\n") != 4 {
		t.Errorf("query 1 gave\n%s\nand DuckDB\n%s", got, want)
	}

	s.WithBinary(harness.Build(t, "mapreduce/examples/tpch3")).
		MustRun("--split-size=2MiB", "--reducers=3",
			"customer=customer.parquet", "orders=orders.parquet", "lineitem=lineitem.parquet", "q3")
	if got, want := duckDB("from 'q3/*.parquet'"), duckDB(query3); got != want || strings.Count(want, "\n") != 10 {
		t.Errorf("query 3 gave\n%s\nand DuckDB\n%s", got, want)
	}
}
