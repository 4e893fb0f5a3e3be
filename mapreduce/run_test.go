package mapreduce_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/mr/task/tasktest"
	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/bundled"
)

type nothing = struct{}

// A run is a job that has ended.
type run struct {
	tasktest.Outcome
	t   testing.TB
	dir string
}

// attempt runs a job over the input, or over none if that is empty.
func attempt(t testing.TB, program mapreduce.Program, input string, args ...string) run {
	t.Helper()
	options := mapreduce.Options{Output: filepath.Join(t.TempDir(), "out"), Args: args, Properties: map[string]string{"greeting": "hello"}}
	if input != "" {
		options.Inputs = []string{input}
	}
	job, loaded, err := mapreduce.Ship(program, options)
	must(t, err)
	job.Container = units.Resources(256*units.MiB, units.CPU)
	return run{tasktest.Run(t, job, loaded), t, options.Output}
}

func mustRun(t testing.TB, program mapreduce.Program, input string, args ...string) run {
	t.Helper()
	r := attempt(t, program, input, args...)
	if r.Failure != nil {
		t.Fatalf("with %q: %s", args, r.Failure.GetMessage())
	}
	return r
}

func (r run) names() (names []string) {
	entries, err := os.ReadDir(r.dir)
	must(r.t, err)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".files-") { // The output's fingerprint.
			names = append(names, entry.Name())
		}
	}
	return names
}

func (r run) file(name string) string {
	data, err := os.ReadFile(filepath.Join(r.dir, name))
	must(r.t, err)
	return string(data)
}

// output joins the parts in name order.
func (r run) output() string {
	var all strings.Builder
	for _, name := range r.names() {
		if strings.HasPrefix(name, "part-") {
			all.WriteString(r.file(name))
		}
	}
	return all.String()
}

func (r run) sortedLines() []string { return slices.Sorted(strings.Lines(r.output())) }

func (r run) engine(counter string) int64 { return r.Counter(task.EngineGroup, counter) }

// folder makes files from pairs of a name and its content.
func folder(t testing.TB, namesAndContents ...string) string {
	dir := t.TempDir()
	for pair := range slices.Chunk(namesAndContents, 2) {
		must(t, os.WriteFile(filepath.Join(dir, pair[0]), []byte(pair[1]), 0o666))
	}
	return dir
}

func text(t testing.TB, content string) string { return filepath.Join(folder(t, "in", content), "in") }

func bundledJob(name string) mapreduce.Command {
	jobs := bundled.Commands()
	return jobs[slices.IndexFunc(jobs, func(c mapreduce.Command) bool { return c.Name == name })]
}

func keyOnly(_ *mapreduce.Task, line []byte, emit func([]byte, nothing)) error {
	emit(line, nothing{})
	return nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%.2000s", diff)
	}
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q lacks %q", text, part)
		}
	}
}
