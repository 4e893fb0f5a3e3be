package peers

import (
	"context"
	"os/exec"
	"path/filepath"
)

const (
	chDBVersion       = "4.6.0"
	duckDBVersion     = "2.0.1"
	polarsVersion     = "2.2.0"
	fastavroVersion   = "1.14.0"
	pyarrowVersion    = "27.0.0"
	tpchgenVersion    = "4.0.0"
	mrjobVersion      = "0.7.4"
	sparkVersion      = "4.1.2"
	yarnClientVersion = "1.0.3"
)

// installPython returns the interpreter of a virtual environment with these requirements.
func installPython(ctx context.Context, name string, requirements ...string) (python string, err error) {
	dir, err := install(ctx, name, func(dir string) error {
		if err := run(exec.CommandContext(ctx, "python3", "-m", "venv", dir)); err != nil {
			return err
		}
		return run(exec.CommandContext(ctx, filepath.Join(dir, "bin", "pip"), append([]string{"install", "--quiet"}, requirements...)...))
	})
	return filepath.Join(dir, "bin", "python"), err
}

// InstallDuckDB returns a Python interpreter that can import duckdb.
func InstallDuckDB(ctx context.Context) (python string, err error) {
	return installPython(ctx, "duckdb-"+duckDBVersion, "duckdb=="+duckDBVersion)
}

// InstallEngines returns a Python interpreter that can import duckdb, chdb (which is ClickHouse) and polars.
func InstallEngines(ctx context.Context) (python string, err error) {
	return installPython(ctx, "engines-"+duckDBVersion+"-"+chDBVersion+"-"+polarsVersion,
		"duckdb=="+duckDBVersion, "chdb=="+chDBVersion, "polars=="+polarsVersion)
}

// InstallTableTools returns a Python interpreter that can import pyarrow, duckdb and
// fastavro, and has the program tpchgen-cli beside it.
func InstallTableTools(ctx context.Context) (python string, err error) {
	return installPython(ctx, "tables-"+pyarrowVersion+"-"+duckDBVersion+"-"+fastavroVersion+"-"+tpchgenVersion,
		"pyarrow=="+pyarrowVersion, "duckdb=="+duckDBVersion, "fastavro=="+fastavroVersion, "tpchgen-cli=="+tpchgenVersion)
}

// InstallMRJob returns a Python interpreter that can import mrjob.
func InstallMRJob(ctx context.Context) (python string, err error) {
	// mrjob imports distutils and pipes, which newer Pythons have dropped.
	return installPython(ctx, "mrjob-"+mrjobVersion, "mrjob=="+mrjobVersion, "setuptools", "standard-pipes; python_version >= '3.13'")
}

// InstallYARNClient returns a Python interpreter that can import yarn_api_client.
func InstallYARNClient(ctx context.Context) (python string, err error) {
	return installPython(ctx, "yarn-api-client-"+yarnClientVersion, "yarn-api-client=="+yarnClientVersion)
}

// InstallSpark returns a Python interpreter that can import pyspark, which needs java.
func InstallSpark(ctx context.Context) (python string, err error) {
	return installPython(ctx, "pyspark-"+sparkVersion, "pyspark=="+sparkVersion)
}
