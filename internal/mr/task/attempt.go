package task

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/mr/engine/shuffle"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage/multistore"
)

const (
	maxStatusSize = 256
	maxNoticeSize = 1 << 10
	maxNotices    = 10
)

// A Host is what a worker lends to each of its attempts in turn.
type Host struct {
	Job    *mrpb.Job
	Plan   *mrpb.Plan
	Stores *multistore.Stores
	// Application is the job's id, and Node the name of this node.
	Application, Node string
	// ScratchDir holds spills and the attempts' own directories. It is an absolute path.
	ScratchDir string
	// Shuffle outputs are written to ServedDir. Those of this node are read from
	// AllServedDirs, and the others through Transport.
	ServedDir     string
	AllServedDirs []string
	Transport     shuffle.Transport
	Buffer        []byte
	// OnFetchFailure must not block.
	OnFetchFailure func(*mrpb.FetchFailure)
}

// An Attempt is one run of one task. Its methods for progress, counters and
// failure are safe for concurrent use, and input may be read on one goroutine
// while output is written on another.
type Attempt struct {
	Host  *Host
	ID    *mrpb.AttemptID
	Stage *mrpb.Stage
	Split *mrpb.Split
	// Branches has one for each stage that reads this one, in the plan's order.
	Branches []*Branch
	// Buffer is what sorting and shuffling may use. A Program that needs the
	// memory itself, as for a child process, shortens it first of all.
	Buffer []byte
	// SpellKey, if the Program sets it, turns the start of a key into text for the user.
	SpellKey func(key []byte) []byte

	ctx      context.Context //nolint:containedctx // An attempt is one call, with many parts.
	cancel   context.CancelCauseFunc
	started  time.Time
	stopped  atomic.Bool
	advanced atomic.Bool

	split    splitReader
	gathered gatherer
	files    outputFiles
	rejects  rejects

	mu       sync.Mutex
	dir      string
	counters map[counterName]*atomic.Int64
	status   string
	notices  []string

	phaseStarts []int64
}

// NewAttempt prepares an attempt, which ends with ctx. Execute must follow.
func (h *Host) NewAttempt(ctx context.Context, run *mrpb.Run) *Attempt {
	a := &Attempt{
		Host: h, ID: run.GetAttempt(), Stage: h.Plan.GetStages()[run.GetAttempt().GetStage()],
		Split: run.GetSplit(), Buffer: h.Buffer, counters: newCounters(), started: time.Now(),
		gathered: gatherer{sources: map[shuffle.Output]*mrpb.ShuffleOutput{}},
	}
	for i, reader := range h.Plan.Readers(a.ID.GetStage()) {
		a.Branches = append(a.Branches, &Branch{Reader: h.Plan.GetStages()[reader], attempt: a, index: i})
	}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	context.AfterFunc(a.ctx, func() { a.stopped.Store(true) })
	return a
}

// Execute runs the attempt to its end, and leaves nothing of it but its output.
func (a *Attempt) Execute(program Runner) *mrpb.Result {
	defer a.release()
	var success *mrpb.Success
	err := Guard(func() (err error) {
		if err = program.Run(a.ctx, a); err == nil {
			success, err = a.finish()
		}
		return err
	})
	result := &mrpb.Result{Attempt: a.ID}
	if err != nil {
		// What stopped the attempt comes first: the Program's error may only follow from it.
		a.Fail(err)
		result.Outcome = &mrpb.Result_Failure{Failure: a.describe(a.Err())}
	} else {
		result.Outcome, result.PeakMemoryBytes = &mrpb.Result_Success{Success: success}, peakMemory()
	}
	result.PhaseStartMillis, result.Status = a.phasesAndStatus()
	return result
}

func (a *Attempt) finish() (*mrpb.Success, error) {
	success := new(mrpb.Success)
	for _, step := range []func(*mrpb.Success) error{a.finishGathering, a.finishSorting, a.finishRejects, a.finishFiles} {
		if err := a.Err(); err != nil {
			return nil, err
		}
		if err := step(success); err != nil {
			return nil, err
		}
	}
	success.Counters = a.counterValues()
	a.mu.Lock()
	defer a.mu.Unlock()
	success.Notices = slices.Clone(a.notices)
	return success, nil
}

func (a *Attempt) release() {
	a.cancel(ErrCancelled)
	a.gathered.close()
	for _, branch := range a.Branches {
		branch.close()
	}
	a.files.abort(a.ctx)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.dir != "" {
		// What cannot be removed now goes with the container's directory.
		_ = os.RemoveAll(a.dir)
	}
}

// Dir returns a scratch directory that lasts as long as the attempt.
func (a *Attempt) Dir() (string, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.dir == "" {
		dir := filepath.Join(a.Host.ScratchDir, ".heddle-"+a.ID.Name())
		if err := os.Mkdir(dir, 0o700); err != nil {
			return "", fmt.Errorf("make the task's scratch directory: %w", err)
		}
		a.dir = dir
	}
	return a.dir, nil
}

// bufferShares cuts the buffer in two for a task that both gathers and sorts.
func (a *Attempt) bufferShares() (gathering, sorting []byte) {
	if len(a.Stage.GetSources()) == 0 || len(a.Branches) == 0 {
		return a.Buffer, a.Buffer
	}
	half := len(a.Buffer) / 2
	return a.Buffer[:half:half], a.Buffer[half:]
}

// Fail stops the attempt. The first cause is the one that is reported.
func (a *Attempt) Fail(cause error) {
	a.cancel(cause)
	a.stopped.Store(true)
}

// Err returns why the attempt has stopped, if it has.
func (a *Attempt) Err() error { return context.Cause(a.ctx) }

// Stopped is a test of Err that is cheap enough for every record.
func (a *Attempt) Stopped() bool { return a.stopped.Load() }

// Progress is a sign of life that is cheap enough for every record.
func (a *Attempt) Progress() {
	if !a.advanced.Load() {
		a.advanced.Store(true)
	}
}

// Advanced is the flag that Progress sets, for code that cannot afford a call.
func (a *Attempt) Advanced() *atomic.Bool { return &a.advanced }

// SetStatus says what the task is doing, and is a sign of progress.
func (a *Attempt) SetStatus(status string) {
	a.Progress()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.status = status
}

// Warn tells the user something, if the attempt succeeds. The first few
// different messages are kept.
func (a *Attempt) Warn(message string) {
	message = clip.Text(message, maxNoticeSize)
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.notices) < maxNotices && !slices.Contains(a.notices, message) {
		a.notices = append(a.notices, message)
	}
}

// Report tells how far the attempt is, and whether it has moved since the last call.
func (a *Attempt) Report() *mrpb.Progress {
	report := &mrpb.Progress{Attempt: a.ID, Advanced: a.advanced.Swap(false)}
	report.PhaseStartMillis, report.Status = a.phasesAndStatus()
	if len(a.Stage.GetSources()) > 0 {
		report.Fraction, report.InputRecords, report.Starved = a.gathered.progress()
	} else {
		report.Fraction = a.split.fraction(a.Split)
	}
	return report
}
