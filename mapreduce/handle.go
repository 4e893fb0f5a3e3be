package mapreduce

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/submit"
)

// These match the errors of [Handle.Wait] for a job that ended with no output.
var (
	ErrFailed = errors.New("the job failed")
	ErrKilled = errors.New("the job was killed")
)

// A Handle is a submitted job. Kill and Counters may be called while Wait runs,
// and Close must come last.
type Handle struct {
	job   *submit.Handle
	final atomic.Pointer[heddlev1.Application]
}

// ID is the job's id, as "heddle app" takes it.
func (h *Handle) ID() string { return h.job.ID() }

// Wait returns nil once the job has succeeded. An error that matches neither
// [ErrFailed] nor [ErrKilled] leaves the outcome unknown. The job outlives ctx.
func (h *Handle) Wait(ctx context.Context) error {
	app, err := h.job.Wait(ctx)
	ended, unsuccessful := errors.AsType[*submit.EndedError](err)
	if err == nil || unsuccessful {
		h.final.Store(app)
	}
	if unsuccessful {
		return endedError{ended}
	}
	return err
}

type endedError struct{ *submit.EndedError }

func (e endedError) Unwrap() error {
	if e.Application.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_KILLED {
		return ErrKilled
	}
	return ErrFailed
}

// Kill ends the job, unless it is already publishing its output. Wait tells
// when it has cleaned up.
func (h *Handle) Kill(ctx context.Context) error { return h.job.Kill(ctx) }

// Counters returns the counters of the tasks that are done, by group and name.
func (h *Handle) Counters(ctx context.Context) (map[string]map[string]int64, error) {
	app := h.final.Load()
	if app == nil {
		var err error
		if app, err = h.job.Status(ctx); err != nil {
			return nil, err
		}
	}
	return display.Counters(app.GetSummary()), nil
}

// Close releases the job. On a cluster it runs on, but on the embedded one it
// stops there.
func (h *Handle) Close() error { return h.job.Close() }
