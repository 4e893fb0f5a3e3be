package submit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/embedded"
	"github.com/heddle/heddle/internal/runmaster"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// How long a cluster may be without a leader before a command gives up on it.
const (
	callTimeout    = 15 * time.Second
	runningTimeout = 15 * time.Minute
)

// MapReduce is what listings call MapReduce jobs. Whoever waits for one is told more about it.
const MapReduce = "mapreduce"

// slowAnswer is longer than an election, so that a failover goes unmentioned.
const slowAnswer = 2 * time.Second

// A Handle is a job that a cluster has accepted. Status and Kill may be called
// while Wait runs.
type Handle struct {
	client   *api.Client
	id       string
	display  display.Display
	timeout  time.Duration
	embedded *embedded.Run
	settled  atomic.Bool
	tokens   *multistore.Delegation
	// key is an embedded job's submit key.
	key *embedded.Key
	// earlier is an embedded job that had succeeded under the submit key. There is no client then.
	earlier *heddlev1.Application
	// stopRenewal is set while the job is sent new keys.
	stopRenewal func()
}

// An EndedError is a job that failed or was killed.
type EndedError struct {
	Application *heddlev1.Application
	// Logs tells the user how to see the containers' output, if there is any.
	Logs string
}

// masterOutOfMemory is how the ResourceManager, which knows no framework's flags,
// tells that the last ApplicationMaster was killed for memory.
var masterOutOfMemory = lazy.Regexp(`^(the ApplicationMaster|\d+ ApplicationMasters failed; the last), on \S+, ran out of memory`)

func (e *EndedError) Error() string {
	app := e.Application
	text := app.GetId() + " failed"
	if app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_KILLED {
		text = app.GetId() + " was killed"
	}
	if diagnostics := strings.TrimSpace(app.GetDiagnostics()); diagnostics != "" {
		text += ": " + diagnostics
	}
	if app.GetFramework() == MapReduce && masterOutOfMemory().MatchString(app.GetDiagnostics()) {
		text += "\nGive the ApplicationMaster more with --master-memory."
	}
	if e.Logs != "" {
		text += "\nFull logs: " + e.Logs
	}
	return text
}

// Attach returns a handle on any application. The handle takes over the client.
// The timeout is as Options.LeaderTimeout.
func Attach(client *api.Client, id string, console display.Display, timeout time.Duration) *Handle {
	return &Handle{client: client, id: id, display: console, timeout: timeout}
}

// ID is the application's id.
func (h *Handle) ID() string { return h.id }

// Client is the connection to the cluster. It is nil for an embedded job that had succeeded under the submit key.
func (h *Handle) Client() *api.Client { return h.client }

// SetDisplay replaces the display, before Wait.
func (h *Handle) SetDisplay(console display.Display) { h.display = console }

// Status returns the job's present status.
func (h *Handle) Status(ctx context.Context) (*heddlev1.Application, error) {
	if h.earlier != nil {
		return h.earlier, nil
	}
	return AskWith(ctx, h.display, h.timeout, h.client.Application, h.id)
}

// Kill ends the job, unless it has decided to commit. Wait tells when it has cleaned up.
func (h *Handle) Kill(ctx context.Context) error {
	if h.earlier != nil {
		return fmt.Errorf("%s has already succeeded", h.id)
	}
	_, err := AskWith(ctx, h.display, h.timeout, h.client.Kill, h.id)
	return err
}

// Wait shows the job's progress until it has ended and cleaned up, and returns
// its last known status. Unless it succeeded, the error is an [*EndedError] or
// one that leaves the outcome unknown. The job outlives ctx.
func (h *Handle) Wait(ctx context.Context) (*heddlev1.Application, error) {
	if h.earlier != nil {
		h.display.End(h.earlier)
		return h.earlier, nil
	}
	if h.embedded != nil {
		var cancel func()
		ctx, cancel = h.embedded.Cluster.Bind(ctx)
		defer cancel()
	}
	app, err := h.watch(ctx)
	h.display.End(app)
	if wasSettled := h.settled.Swap(err == nil); err == nil && !wasSettled && h.embedded != nil {
		if err := h.embedded.KeepLogs(ctx, app); err != nil {
			h.display.Warn(fmt.Sprintf("could not keep the logs: %v", err))
		}
	}
	if api.Succeeded(app) && h.key != nil {
		if err := h.key.Record(app); err != nil {
			h.display.Warn(fmt.Sprintf("could not record the submit key, so a retry would run the job again: %v", err))
		}
	}
	if app.GetCleaningUp() && h.embedded == nil {
		h.display.Warn(h.id + " has yet to remove its partial output, which the cluster will see to")
	}
	switch {
	case api.Succeeded(app):
		return app, nil
	case api.Ended(app):
		return app, withExitCode(&EndedError{Application: app, Logs: h.logsHint(app)})
	case h.embedded != nil, app == nil && errors.Is(err, api.ErrNotFound):
		return app, err
	default:
		return app, cli.WithCode(cli.ExitUnknown,
			fmt.Errorf("the outcome of %s is unknown, and 'heddle app wait %[1]s' will tell it: %w", h.id, err))
	}
}

func (h *Handle) watch(ctx context.Context) (last *heddlev1.Application, _ error) {
	var leaderlessSince time.Time
	for app, err := range h.client.Watch(ctx, h.id) {
		switch {
		case err == nil:
			if !leaderlessSince.IsZero() {
				h.display.Note("The cluster has a leader again")
			}
			last, leaderlessSince = app, time.Time{}
			h.display.Status(app)
		case ctx.Err() != nil:
			return last, context.Cause(ctx)
		case !errors.Is(err, api.ErrNoLeader):
			return last, err
		case leaderlessSince.IsZero():
			leaderlessSince = time.Now()
			h.display.Warn(fmt.Sprintf("any running tasks go on, but %v", err))
		case time.Since(leaderlessSince) >= cmp.Or(h.timeout, defaultTimeout(last)):
			return last, err
		}
	}
	return last, nil
}

// defaultTimeout is short once the outcome is known and only cleanup remains.
func defaultTimeout(app *heddlev1.Application) time.Duration {
	if api.Ended(app) {
		return callTimeout
	}
	return runningTimeout
}

func (h *Handle) logsHint(app *heddlev1.Application) string {
	if app.GetState() != heddlev1.ApplicationState_APPLICATION_STATE_FAILED || app.GetAttempt() == 0 {
		return ""
	}
	if h.embedded == nil {
		return "heddle app logs " + h.id
	}
	return "heddle app logs " + h.id + " " + h.embedded.LogFlags()
}

// Close releases the job. On a cluster it runs on; an embedded one ends, and
// leaves nothing but its committed output.
func (h *Handle) Close() error {
	if h.stopRenewal != nil {
		h.stopRenewal()
	}
	switch {
	case h.earlier != nil:
		return nil
	case h.embedded != nil:
		defer closeTokens(h.tokens, multistore.All, h.display)
		return errors.Join(h.embedded.Close(h.settled.Load()), h.key.Release())
	case h.settled.Load():
		closeTokens(h.tokens, multistore.Own, h.display)
	default:
		closeTokens(h.tokens, multistore.None, h.display)
	}
	return h.client.Close()
}

// Ask makes a call to a cluster, says so if the answer is slow to come, and
// gives up after timeout, or by default some seconds.
func Ask[T any](ctx context.Context, console display.Display, timeout time.Duration, call func(context.Context) (T, error)) (T, error) {
	timeout = cmp.Or(timeout, callTimeout)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer time.AfterFunc(slowAnswer, func() {
		console.Warn(fmt.Sprintf("no ResourceManager has answered as leader yet; waiting for up to %v", timeout))
	}).Stop()
	return call(ctx)
}

// AskWith is [Ask] for a call that takes an argument.
func AskWith[A, T any](
	ctx context.Context, console display.Display, timeout time.Duration, call func(context.Context, A) (T, error), argument A,
) (T, error) {
	return Ask(ctx, console, timeout, func(ctx context.Context) (T, error) { return call(ctx, argument) })
}

// withExitCode gives a failed run its command's status, unless that would read
// as bad usage or as an unknown outcome.
func withExitCode(err *EndedError) error {
	status, known := runmaster.FailedStatus(err.Application)
	if !known || status == cli.ExitUsage || status == cli.ExitUnknown {
		return err
	}
	return cli.WithCode(status, err)
}
