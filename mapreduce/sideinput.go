package mapreduce

import (
	"cmp"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/storage"
)

// SideInput declares a small input that every task has whole, such as a table to
// look things up in. The user gives its files with "--side name=PATH".
// Declare it before the job is submitted, as a package's variable is.
//
// The function that it returns gives what load made of the records, and is cheap
// enough to call for every record. A process loads once and its tasks share the
// result, so they must not change it. If loading fails, so does the task, and the
// result is the zero value.
func SideInput[R, T any](name string, in Input[R], load func(records iter.Seq[R]) (T, error)) func(t *Task) T {
	declaredSides.Store(name, true)
	type loaded struct {
		host  *task.Host
		value T
	}
	var latest atomic.Pointer[loaded]
	var loading sync.Mutex
	return func(t *Task) (value T) {
		a := t.attempt
		if l := latest.Load(); l != nil && l.host == a.Host {
			return l.value
		}
		loading.Lock()
		defer loading.Unlock()
		if l := latest.Load(); l != nil && l.host == a.Host {
			return l.value
		}
		if a.Stopped() {
			return value
		}
		var readErr error
		made, err := load(func(yield func(R) bool) { readErr = cmp.Or(readErr, in.readSide(t, name, yield)) })
		if err = cmp.Or(readErr, task.Own(err), a.Err()); err != nil {
			a.Fail(fmt.Errorf("side input %s: %w", name, err))
			return value
		}
		latest.Store(&loaded{a.Host, made})
		return made
	}
}

// declaredSides has the side inputs of all the program's jobs, since nothing
// shows which of them a job's functions will ask for.
var declaredSides sync.Map

// checkDeclared catches a misspelt --side before the job is submitted.
func checkDeclared(sides []string) error {
	var declared []string
	for name := range declaredSides.Range {
		declared = append(declared, name.(string))
	}
	slices.Sort(declared)
	for _, side := range sides {
		switch name, _, named := strings.Cut(side, "="); {
		case !named || slices.Contains(declared, name):
		case len(declared) == 0:
			return fmt.Errorf("--side %s: this program has no side inputs", name)
		default:
			return fmt.Errorf("--side %s: this program has no such side input, only %s", name, strings.Join(declared, ", "))
		}
	}
	return nil
}

func (in Input[R]) readSide(t *Task, name string, yield func(R) bool) error {
	if l := in.layout(); l.invalid != nil || l.generated {
		return task.Permanent(cmp.Or(l.invalid, errNoFiles))
	}
	job := t.attempt.Host.Job
	if !slices.ContainsFunc(job.GetSideInputs(), func(side *mrpb.SideInput) bool { return side.GetName() == name }) {
		return task.Permanent(fmt.Errorf("it was not given: add --side %s=PATH", name))
	}
	wanted, number := true, 0
	for _, side := range job.GetSideInputs() {
		for _, origin := range side.GetOrigins() {
			path := origin
			if dir := job.GetSideDir(); dir != "" {
				path = filepath.Join(dir, mrpb.SideFile(number, origin))
			}
			number++
			if side.GetName() != name || !wanted {
				continue
			}
			if err := in.readSideFile(t, path, origin, func(record R, _ int64) bool {
				t.attempt.Progress()
				wanted = wanted && !t.attempt.Stopped() && yield(record)
				return wanted
			}); err != nil {
				return fmt.Errorf("%s: %w", origin, err)
			}
		}
	}
	return nil
}

func (in Input[R]) readSideFile(t *Task, path, origin string, yield func(R, int64) bool) (err error) {
	stores := t.attempt.Host.Stores
	parsed, err := storage.Parse(path)
	if err != nil {
		return err
	}
	info, err := stores.Stat(t.ctx, parsed)
	if err != nil || info.Size == 0 {
		return err
	}
	whole := &mrpb.Chunk{Path: parsed.String(), Length: info.Size, FileSize: info.Size, FileVersion: info.Version}
	source, err := input.Open(t.ctx, stores, whole)
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, source.Finish(nil)) }()
	chunk := newChunk(t.attempt, whole, source)
	chunk.Path = origin
	// Every process reads the file, so an allowance would be spent many times over.
	chunk.reject = func(record task.BadRecord) {
		t.attempt.Fail(task.Permanent(fmt.Errorf("a side input may have no %s", record)))
	}
	return in.Read(chunk, yield)
}
