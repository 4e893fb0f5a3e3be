//go:build integration

package streaming_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/streaming/pipe"
	"github.com/heddle/heddle/test/internal/peers"
)

// An outcome is how a job ended, on either side.
type outcome struct {
	code int
	// counters are keyed by "group/name", as displayed.
	counters map[string]int64
	log      string
}

func (o outcome) mustSucceed(t *testing.T) {
	t.Helper()
	if o.code != 0 {
		t.Fatalf("exit code %d\n%s", o.code, o.log)
	}
}

// A batch is a list of jobs for one JVM, which takes seconds to start.
type batch struct {
	dir  string
	jobs []string
	log  string
}

// add queues a job, and returns a function that gives its outcome after run.
func (b *batch) add(t *testing.T, line, output string) func(*testing.T) outcome {
	file := filepath.Join(b.dir, fmt.Sprintf("job-%d", len(b.jobs)))
	b.jobs = append(b.jobs, file)
	check(t, os.WriteFile(file, []byte(strings.Join(append(pipe.Split(line), "-output", output), "\x00")), 0o644))
	return func(t *testing.T) outcome {
		text, err := os.ReadFile(file + ".result")
		check(t, err)
		code, counters, _ := strings.Cut(string(text), "\n")
		o := outcome{counters: map[string]int64{}}
		_, o.log, _ = strings.Cut(b.log, "=== "+file+"\n")
		o.log, _, _ = strings.Cut(o.log, "=== "+b.dir)
		o.code, err = strconv.Atoi(code)
		check(t, err)
		for line := range strings.Lines(counters) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			o.counters[name], err = strconv.ParseInt(value, 10, 64)
			check(t, err)
		}
		return o
	}
}

// run writes the SequenceFiles that jobs read, and runs the jobs in order.
func (b *batch) run(t *testing.T) {
	hadoop, err := peers.InstallHadoop(t.Context())
	check(t, err)
	hadoop.LogLevel = "WARN"
	driver, err := filepath.Abs("testdata/Driver.java")
	check(t, err)
	java := hadoop.Java(t.Context(), append([]string{"-Djava.io.tmpdir=" + t.TempDir(), driver, "--fixtures"}, b.jobs...)...)
	java.Dir, java.Env = b.dir, append(os.Environ(), "LC_ALL=C.UTF-8")
	log, err := java.CombinedOutput()
	b.log = string(log)
	if err != nil {
		t.Fatalf("Hadoop: %v\n%s", err, log[max(0, len(log)-8000):])
	}
}
