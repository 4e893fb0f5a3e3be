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

// Query reads the text file source as the table "lines", with the column "line".
// It writes the result to the directory target, with tabs between the columns.
func (s *SparkSession) Query(sql, source, target string) error {
	err := json.NewEncoder(s.queries).Encode([]string{sql, source, target})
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
