package mapreduce

import (
	"context"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/heddle/heddle/internal/mr/task"
)

// A Task is one run of a map or a reduce, as its function sees it. All but
// Position and Reject may be used from any goroutine while the function runs.
type Task struct {
	ctx     context.Context //nolint:containedctx // It spares every function of a job a parameter.
	attempt *task.Attempt
	path    string
	offset  int64
	chunk   *Chunk
	// sampling marks the run that only finds the ranges of a total order.
	sampling bool
	reducing bool
	named    []namedParts

	// One attempt runs every job of a pipeline that its records reach without a
	// shuffle, and each has a Task of its own.
	pipeline      *pipeline
	stage, folder string
	index, tasks  int
	branch        *task.Branch // nil unless it maps for reducers
	listeners     listeners
	handed        int64 // the pairs that it has had from stages
}

// Context ends when the task has failed or is no longer wanted.
func (t *Task) Context() context.Context { return t.ctx }

// Index counts the task among the job's maps, or among its reduces, from 0.
func (t *Task) Index() int { return t.index }

// Property returns what -D or [Options] set under a name, or "".
func (t *Task) Property(name string) string { return t.attempt.Host.Job.GetProperties()[name] }

// Position returns the file of a map's current record, and where in it the
// record starts. In a compressed file that is counted after decompression.
func (t *Task) Position() (path string, offset int64) { return t.path, t.offset }

// SetStatus tells the user what the task is doing. Like reading, emitting and
// counting, it also keeps the task from being stopped as stuck.
func (t *Task) SetStatus(status string) { t.attempt.SetStatus(status) }

// Reject says that the current record is bad, and that the caller leaves it out.
// That fails the job, with the cause and the position, unless --max-bad-records
// allows for it. Then it is counted, and listed in the output's _rejected folder.
// record is its text for that list, and may be nil.
//
// A nil record stands for the current row of CSV or JSON Lines, as its file has it.
func (t *Task) Reject(record []byte, cause error) {
	bad := task.BadRecord{File: t.path, Offset: t.offset, Cause: fmt.Sprint(cause), Record: string(record)}
	if record == nil && t.chunk != nil {
		bad.Record, bad.Header = string(t.chunk.row), t.chunk.header
	}
	t.reject(bad)
}

func (t *Task) reject(record task.BadRecord) {
	if !t.sampling {
		t.attempt.Reject(record)
	}
}

// Counter returns the counter of that name. A task may have 500.
func (t *Task) Counter(group, name string) Counter {
	return Counter{t.attempt, t.attempt.Counter(group, name)}
}

// A Counter is summed over the tasks whose output is kept.
type Counter struct {
	attempt *task.Attempt
	value   *atomic.Int64
}

// Add adds n.
func (c Counter) Add(n int64) {
	c.value.Add(n)
	c.attempt.Progress()
}

// Create starts a side file, which appears among the parts if the task's output
// is kept. The name may hold slashes, and must be unique in the job, as with
// [Task.Index] in it. Writes are not buffered, and the task's end closes the file.
func (t *Task) Create(name string) (io.WriteCloser, error) {
	if t.sampling {
		return discarded{io.Discard}, nil
	}
	// The name stays uncleaned, so that one that leads elsewhere is refused.
	if t.folder != "" {
		name = t.folder + "/" + name
	}
	return t.attempt.Create(name)
}

func (t *Task) partName() string { return task.PartName(t.index, t.tasks) }

type discarded struct{ io.Writer }

func (discarded) Close() error { return nil }
