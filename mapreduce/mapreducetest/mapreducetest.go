// Package mapreducetest runs a job or a pipeline inside "go test". Files go in
// and come out as strings.
//
//	result := mapreducetest.Run(t, wordCount, mapreducetest.Files{"book": "to be or not to be"})
//	if got := result.Lines(); !slices.Equal(got, []string{"be\t2", "not\t1", "or\t1", "to\t2"}) {
//		t.Errorf("got %q", got)
//	}
//
// There is no cluster and no other process, so a debugger and coverage see the
// job's functions. The engine is the real one, with its scratch files in the
// test's temporary directory.
//
// A job that has a Combine is run twice more, with that applied in other ways
// that a cluster might, to see whether the output depends on it.
package mapreducetest

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/mr/task/tasktest"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/internal/compiled"
)

const defaultMemory = 256 * units.MiB

// Files holds the content of each file under its path. As input, a file called
// "name=PATH" is for the named input or the side input of that name.
// A partitioned table therefore needs its own folder, as in "table/day=1/part".
type Files map[string]string

// A Result is what a job has made.
type Result struct {
	// Files are all of the output but its _SUCCESS and fingerprint.
	Files Files
	// Counters are by group and name.
	Counters map[string]map[string]int64
	// Warnings are what the command line would print.
	Warnings []string
	// CombineWarning says how the output depends on a Combine, or is empty.
	CombineWarning string
}

// Lines returns the lines of the parts in one folder of the output, or with no
// argument at its top. They come in the order of the parts' names.
func (r Result) Lines(folder ...string) (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(r.Files)) {
		if dir, file := path.Split(name); path.Clean(dir) == path.Clean(path.Join(folder...)) && strings.HasPrefix(file, "part-") {
			for line := range strings.Lines(r.Files[name]) {
				lines = append(lines, strings.TrimSuffix(line, "\n"))
			}
		}
	}
	return lines
}

// Run runs a program over some files, and stops the test if it fails. args are its
// command line without the paths, such as "--reducers=3" or "-D", "key=value".
//
// Other warnings are logged, but a CombineWarning is an error of the test, since
// "go test" hides the log of one that passes.
func Run(t testing.TB, program mapreduce.Program, files Files, args ...string) Result {
	t.Helper()
	result, err := Try(t, program, files, args...)
	if err != nil {
		t.Fatal(err)
	}
	for _, warning := range result.Warnings {
		t.Log("warning: " + warning)
	}
	if result.CombineWarning != "" {
		t.Error("warning: " + result.CombineWarning)
	}
	return result
}

// Try is [Run] that leaves the job's failure and its warnings to the caller.
func Try(t testing.TB, program mapreduce.Program, files Files, args ...string) (Result, error) {
	t.Helper()
	opaque, err := mapreduce.Compile(program, args)
	if err != nil {
		return Result{}, err
	}
	client := compiled.Unwrap(opaque)
	job, err := describe(t, client, files)
	if err != nil {
		return Result{}, err
	}
	run := func(program task.Program) (Result, error) { return execute(t, job, program) }
	result, err := run(client.Program)
	if err == nil {
		result.CombineWarning = checkCombiners(client, result.Files, run)
	}
	return result, err
}

// describe writes the files, and returns the job that reads them.
func describe(t testing.TB, client *compiled.Client, files Files) (*mrpb.Job, error) {
	dir := t.TempDir()
	var inputs, sides []string
	for _, key := range slices.Sorted(maps.Keys(files)) {
		name, file, named := strings.Cut(key, "=")
		named = named && !strings.Contains(name, "/") // as in "table/day=1/part"
		if !named {
			name, file = "", key
		}
		if !filepath.IsLocal(filepath.Join(name, file)) {
			return nil, fmt.Errorf("the file %q must have a relative path", key)
		}
		file = filepath.Join(dir, name, file)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(file), 0o777), os.WriteFile(file, []byte(files[key]), 0o666)); err != nil {
			return nil, err
		}
		switch {
		case !named:
			inputs = append(inputs, file)
		case slices.Contains(client.Inputs, name):
			inputs = append(inputs, name+"="+file)
		default:
			sides = append(sides, name+"="+file)
		}
	}
	request, err := client.Request(inputs, sides)
	if err != nil {
		return nil, err
	}
	request.Options.Memory = cmp.Or(request.Options.Memory, defaultMemory)
	request.Options.SkipSync = true
	return request.InProcess(t.Context())
}

func execute(t testing.TB, job *mrpb.Job, program task.Program) (Result, error) {
	t.Helper()
	job.Output = filepath.Join(t.TempDir(), "out")
	outcome := tasktest.Run(t, job, program)
	if failure := outcome.Failure; failure.GetPosition() != "" {
		return Result{}, fmt.Errorf("reading %s: %s", failure.GetPosition(), failure.GetMessage())
	} else if failure != nil {
		return Result{}, errors.New(failure.GetMessage())
	}
	if bad := outcome.Counter(task.EngineGroup, task.BadRecords); bad > int64(job.GetMaxBadRecords()) {
		return Result{}, fmt.Errorf("the tasks have found %d bad records, more than --max-bad-records %d", bad, job.GetMaxBadRecords())
	}
	result := Result{Files: Files{}, Counters: map[string]map[string]int64{}, Warnings: outcome.Plan.GetNotices()}
	for _, success := range outcome.Successes {
		result.add(success)
	}
	output := os.DirFS(job.GetOutput())
	return result, fs.WalkDir(output, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || commit.IsMarker(name) {
			return err
		}
		content, err := fs.ReadFile(output, name)
		result.Files[name] = string(content)
		return err
	})
}

func (r *Result) add(success *mrpb.Success) {
	for _, counter := range success.GetCounters() {
		if r.Counters[counter.GetGroup()] == nil {
			r.Counters[counter.GetGroup()] = map[string]int64{}
		}
		r.Counters[counter.GetGroup()][counter.GetName()] += counter.GetValue()
	}
	for _, notice := range success.GetNotices() {
		if !slices.Contains(r.Warnings, notice) {
			r.Warnings = append(r.Warnings, notice)
		}
	}
}
