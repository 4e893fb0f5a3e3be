package peers

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

//go:embed sparksession.py
var sparkSessionScript string

// A SparkSession is a Spark in local mode whose JVM stays warm between queries.
type SparkSession struct {
	server  *server
	queries io.Writer
	// answers yields a byte as each query ends.
	answers *os.File
}

// StartSparkSession starts one that keeps its files in dir.
func StartSparkSession(ctx context.Context, dir string, cores int) (*SparkSession, error) {
	python, err := InstallSpark(ctx)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	answers, answering, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer answering.Close()
	cmd := exec.Command(python, "-c", sparkSessionScript, strconv.Itoa(cores), dir)
	cmd.Dir, cmd.ExtraFiles = dir, []*os.File{answering}
	cmd.Env = append(os.Environ(), "SPARK_LOCAL_IP=127.0.0.1", "PYSPARK_PYTHON="+python)
	s := &SparkSession{answers: answers}
	if s.queries, err = cmd.StdinPipe(); err == nil {
		s.server, err = startServer(cmd, filepath.Join(dir, "spark.log"))
	}
	if err != nil {
		answers.Close()
		return nil, fmt.Errorf("start Spark: %w", err)
	}
	return s, nil
}

// A SparkQuery is SQL, with where its tables are and where its result goes.
type SparkQuery struct {
	SQL string `json:"sql"`
	// Tables has a path for each name. It is Parquet if it ends so, and otherwise text with the column "line".
	Tables map[string]string `json:"tables"`
	// Format is "parquet", "csv" with a header, or "text" with tabs between the columns.
	Format string `json:"format"`
	// PartitionBy names the columns that become folders of Target.
	PartitionBy []string `json:"partitionBy,omitempty"`
	Target      string   `json:"target"`
}

// Query runs one to its end.
func (s *SparkSession) Query(query SparkQuery) error {
	err := json.NewEncoder(s.queries).Encode(query)
	if err == nil {
		_, err = s.answers.Read(make([]byte, 1))
	}
	if err != nil {
		output, _ := os.ReadFile(s.server.log)
		return fmt.Errorf("query Spark: %w\n%s", err, tail(output))
	}
	return nil
}

// Pid is the process id of the driver, whose child is the JVM.
func (s *SparkSession) Pid() int { return s.server.cmd.Process.Pid }

// Close ends the driver, and the JVM follows.
func (s *SparkSession) Close() {
	s.server.kill()
	s.answers.Close()
}
