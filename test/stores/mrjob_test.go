//go:build integration

package stores

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

func sortedLines(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

// The cluster knows nothing of HDFS, and mrjob gets nothing but a PATH.
func TestMRJob(t *testing.T) {
	python := must(peers.InstallMRJob(t.Context()))(t)
	cluster := newSandbox(t).StartDev(harness.DevOptions{})
	hadoop := asHadoop(hdfs(t).in(cluster.Sandbox))
	run := func(t *testing.T, job string, inputs ...string) harness.Result {
		s := hadoop.For(t).WithBinary(python).WithEnv("TMPDIR=" + hadoop.Dir)
		script := s.Write(job, string(must(os.ReadFile("testdata/"+job))(t)))
		return s.Run(append([]string{script, "-r", "hadoop", "--no-conf", "--python-bin", python}, inputs...)...)
	}
	hadoop.Write("one", "the cat and the dog\na cat\n")
	hadoop.Write("two", "the end\nI a a\n")
	hadoop.Write("empty", "")

	t.Run("steps, combiner, counters and sorted values", func(t *testing.T) {
		result := run(t, "word_lengths.py", "one", "two")
		const want = `1	["001:I", "003:a"]
3	["001:and", "001:dog", "001:end", "002:cat", "003:the"]
`
		if result.Code != 0 || sortedLines(result.Stdout) != want {
			t.Fatal(result)
		}
		if !strings.Contains(result.Stderr, "\t\tlines=4\n") || !strings.Contains(result.Stderr, "\t\tcombined=") {
			t.Errorf("mrjob did not get the counters: %v", result)
		}
		if left := hadoop.For(t).MustRun("fs", "-ls", "tmp/mrjob").Stdout; left != "" {
			t.Errorf("mrjob could not clean up: %s", left)
		}
	})
	t.Run("tasks that call hadoop fs", func(t *testing.T) {
		if result := run(t, "file_sizes.py", "one", "two"); result.Code != 0 || sortedLines(result.Stdout) != "\"one\"\t26\n\"two\"\t14\n" {
			t.Error(result)
		}
	})
	t.Run("the cause of a failure", func(t *testing.T) {
		result := run(t, "file_sizes.py", "empty")
		if _, cause, _ := strings.Cut(result.Stderr, "Probable cause of failure"); result.Code == 0 ||
			!strings.Contains(cause, "ValueError: nothing in empty") {
			t.Error(result)
		}
	})
}
