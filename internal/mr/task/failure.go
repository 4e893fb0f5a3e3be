package task

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/shuffle"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage/commit"
)

const (
	maxFailureSize = 8 << 10
	maxFrames      = 32
	// probeSize is more than a file system tucks into its metadata.
	probeSize = 64 << 10
)

// ErrCancelled is the cause with which an attempt that is no longer wanted ends.
var ErrCancelled = errors.New("the attempt was cancelled")

type ownError struct{ error }

func (e *ownError) Unwrap() error { return e.error }

// Own marks an error, if not nil, as that of the job's own code. Whatever it
// wraps, it costs the task an attempt.
func Own(err error) error {
	if err == nil {
		return nil
	}
	return &ownError{err}
}

type permanentError struct{ error }

func (e *permanentError) Unwrap() error { return e.error }

// Permanent marks an error that no retry can cure, which fails the job at once.
func Permanent(err error) error { return &permanentError{err} }

// An outputError is a failure to write to the store of the job's output, which is not the node's disk.
type outputError struct {
	output string
	err    error
}

func (e *outputError) Unwrap() error { return e.err }

func (e *outputError) full() bool { return isAny(e.err, syscall.ENOSPC, syscall.EDQUOT) }

func (e *outputError) Error() string {
	if e.full() {
		return fmt.Sprintf("the output %s has no room: free some on its disk or in its quota, or choose another output (%v)", e.output, e.err)
	}
	return fmt.Sprintf("the disk of the output %s fails: %v", e.output, e.err)
}

// diskFaults are how a disk fails.
var diskFaults = []error{syscall.ENOSPC, syscall.EDQUOT, syscall.EIO, syscall.EROFS}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// ofOutput marks a disk's fault as the output's, and leaves any other error alone.
func (a *Attempt) ofOutput(err error) error {
	if !isAny(err, diskFaults...) {
		return err
	}
	return &outputError{a.Stage.GetOutput(), err}
}

// Guard calls f, and returns a panic as an error of the job's own code.
func Guard(f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = Own(fmt.Errorf("panic: %v%s", value, panicStack()))
		}
	}()
	return f()
}

// panicStack lists the calls that led to the current panic. It leaves out the
// engine, unless that is all there is. Unlike the runtime's trace it holds no
// address or goroutine number, so the same fault reads the same in every task.
func panicStack() string {
	var callers [4 * maxFrames]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(1, callers[:])])
	self, more := frames.Next()
	module, _, _ := strings.Cut(self.Function, "internal/mr/task.")
	var all, own []string
	for more {
		var frame runtime.Frame
		frame, more = frames.Next()
		if strings.HasPrefix(frame.Function, "runtime.") {
			continue
		}
		line := fmt.Sprintf("\n\t%s\n\t\t%s:%d", frame.Function, frame.File, frame.Line)
		all = append(all, line)
		if !strings.HasPrefix(frame.Function, module+"internal/") && !strings.HasPrefix(frame.Function, module+"mapreduce.") {
			own = append(own, line)
		}
	}
	if len(own) == 0 {
		own = all
	}
	return strings.Join(own[:min(len(own), maxFrames)], "")
}

func (a *Attempt) describe(err error) *mrpb.Failure {
	failure := &mrpb.Failure{Blame: blame(err), Message: clip.Text(err.Error(), maxFailureSize)}
	if source, ok := errors.AsType[*shuffle.Failure](err); ok {
		failure.FetchFailure = a.fetchFailure(source)
	}
	if failure.GetBlame() != mrpb.Blame_BLAME_TASK {
		return failure
	}
	// A bad disk shows in any error at all, such as a script's exit status.
	if broken := cmp.Or(tryWriting(a.Host.ScratchDir), tryWriting(a.Host.ServedDir)); broken != nil {
		failure.Blame = mrpb.Blame_BLAME_NODE
		failure.Message = clip.Text(fmt.Sprintf("the disk cannot be written (%v), and the task failed: %v", broken, err), maxFailureSize)
	} else {
		failure.Position = clip.Text(a.split.position(a.Split), maxNoticeSize)
	}
	return failure
}

func tryWriting(dir string) error {
	file, err := os.CreateTemp(dir, ".heddle-probe-")
	if err != nil {
		return err
	}
	_, err = file.Write(make([]byte, probeSize))
	return cmp.Or(err, file.Close(), os.Remove(file.Name()))
}

func blame(err error) mrpb.Blame {
	_, own := errors.AsType[*ownError](err)
	_, permanent := errors.AsType[*permanentError](err)
	_, source := errors.AsType[*shuffle.Failure](err)
	output, ofOutput := errors.AsType[*outputError](err)
	switch {
	case errors.Is(err, ErrCancelled):
		return mrpb.Blame_BLAME_CANCELLED
	case source:
		return mrpb.Blame_BLAME_SOURCE
	case permanent, input.IsPermanent(err),
		isAny(err, runs.ErrRecordTooLarge, commit.ErrNotBegun, commit.ErrNoPartition), ofOutput && output.full():
		return mrpb.Blame_BLAME_JOB
	case !own && !ofOutput && (errors.Is(err, runs.ErrCorrupt) || isAny(err, diskFaults...)):
		return mrpb.Blame_BLAME_NODE
	default:
		return mrpb.Blame_BLAME_TASK
	}
}
