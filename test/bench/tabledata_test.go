//go:build bench

package bench

import (
	"fmt"
	"path/filepath"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// writeSales has DuckDB write sales.csv, .jsonl and .parquet, and customers.csv and
// .parquet. The sales are spread evenly over 20,000 shops, the customers and 60 days.
func writeSales(s *harness.Sandbox) {
	python(s, duckDBScript, fmt.Sprintf(`
		CREATE TABLE sales AS SELECT i AS id, 'shop-' || hash(i, 1) %% 20000 AS shop, (hash(i, 2) %% %[2]d)::BIGINT AS customer,
			(hash(i, 3) %% 100000)::BIGINT AS cents, TIMESTAMP '2026-01-01' + to_seconds((hash(i, 4) %% (60 * 86400))::BIGINT) AS sold,
			'note ' || left(md5(i::VARCHAR), 8 + (hash(i, 5) %% 12)::INT) AS note FROM range(%[1]d) t(i);
		CREATE TABLE customers AS SELECT i AS id, 'Customer ' || i AS name, 'region-' || hash(i, 6) %% 50 AS region
			FROM range(%[2]d) t(i) ORDER BY hash(i, 7);
		COPY sales TO 'sales.csv'; COPY sales TO 'sales.jsonl' (FORMAT json); COPY sales TO 'sales.parquet';
		COPY customers TO 'customers.csv'; COPY customers TO 'customers.parquet'`, scaled(6_000_000), scaled(500_000)))
}

// writeTPCH writes customer, orders and lineitem.parquet at scale factor 1.
func writeTPCH(s *harness.Sandbox) {
	interpreter, err := peers.InstallTableTools(s.T.Context())
	must(s.T, err)
	s.WithBinary(filepath.Join(filepath.Dir(interpreter), "tpchgen-cli")).
		MustRun("parquet", fmt.Sprint("--scale-factor=", *size), "--tables=customer,orders,lineitem", "--output-dir=.")
}
