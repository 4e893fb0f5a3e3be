// Package embedded keeps the cluster of an application that runs without one: its workspace,
// its recovery after a crash, and its submit key.
package embedded

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/logs"
	"github.com/heddle/heddle/internal/localcluster"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/multistore"
)

const (
	noteVersion = 1
	// discardTimeout keeps a store that is down from delaying an unrelated job.
	discardTimeout = 30 * time.Second
)

// Options shape a cluster. A zero value selects the default.
type Options struct {
	localcluster.EmbeddedOptions
	WorkDir string
}

// A Run is the cluster that one application has to itself.
type Run struct {
	Options
	// Cluster is nil until Start or Resume has started it.
	Cluster   *localcluster.Embedded
	workspace *localcluster.Workspace
	console   display.Display
}

// Open takes the workspace of a fingerprint, and removes the crashed runs beside it.
// It fails with [localcluster.ErrBusy] if another process has the workspace.
func Open(ctx context.Context, options Options, fingerprint [sha256.Size]byte, console display.Display) (_ *Run, err error) {
	r := &Run{Options: options, console: console}
	if r.WorkDir, err = localcluster.WorkDir(r.WorkDir); err != nil {
		return nil, err
	}
	r.workspace, err = localcluster.OpenWorkspace(ctx, r.WorkDir, fingerprint)
	if errors.Is(err, localcluster.ErrBusy) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("use the work folder %s (see --work-dir): %w", r.WorkDir, err)
	}
	if err := removeAbandoned(ctx, r.WorkDir); err != nil {
		console.Warn(fmt.Sprintf("could not clean up after an earlier run: %v", err))
	}
	return r, nil
}

// Start starts the cluster.
func (r *Run) Start(ctx context.Context) (err error) {
	r.Cluster, err = localcluster.StartEmbedded(ctx, r.workspace, r.EmbeddedOptions)
	return err
}

// Resume returns the application that a crash left in the workspace, if that has yet to
// end, or has succeeded and its output exists. Otherwise it leaves the workspace empty.
func (r *Run) Resume(ctx context.Context, outputExists func() bool) (id string, _ error) {
	if note, ok := readNote(r.workspace); ok {
		var app *heddlev1.Application
		err := r.Start(ctx)
		if err == nil {
			app, err = r.Cluster.Client().Application(ctx, note.Application)
		}
		switch {
		case ctx.Err() != nil:
			return "", context.Cause(ctx)
		case err != nil:
			r.console.Warn(fmt.Sprintf("starting over, since the run that crashed cannot be resumed: %v", err))
		case !api.Ended(app), api.Succeeded(app) && outputExists():
			r.console.Note(fmt.Sprintf("Resuming %s, which crashed, on an embedded cluster in %s", app.GetId(), r.WorkDir))
			return app.GetId(), nil
		}
	}
	if err := errors.Join(r.stop(), discard(ctx, r.workspace)); err != nil {
		return "", err
	}
	return "", r.workspace.Clear()
}

// SetOutput records where the application writes, so that after a crash it can be resumed or its files removed.
func (r *Run) SetOutput(id string, output storage.Path, writer string) error {
	note, err := json.Marshal(runNote{Version: noteVersion, Application: id, Output: output, Writer: writer})
	if err != nil {
		return err
	}
	return r.workspace.SetNote(note)
}

// Sync lets the application be resumed even after a power failure in its first seconds.
func (r *Run) Sync() error { return r.workspace.Sync() }

// A runNote says which application a workspace holds, and where it writes.
type runNote struct {
	Version     int          `json:"version"`
	Application string       `json:"application"`
	Output      storage.Path `json:"output"`
	Writer      string       `json:"writer"`
}

func readNote(workspace *localcluster.Workspace) (note runNote, ok bool) {
	err := json.Unmarshal(workspace.Note(), &note)
	return note, err == nil && note.Version == noteVersion
}

// KeepLogs saves a job's logs from the end of its cluster.
func (r *Run) KeepLogs(ctx context.Context, app *heddlev1.Application) error {
	history, err := logs.HistoryIn(r.WorkDir)
	if err != nil {
		return err
	}
	return history.Keep(ctx, r.Cluster.Client(), app)
}

// LogFlags are the flags with which "heddle app logs" finds the run.
func (r *Run) LogFlags() string {
	if standard, _ := localcluster.WorkDir(""); r.WorkDir == standard {
		return "--local"
	}
	return "--local --work-dir " + cli.ShellWord(r.WorkDir)
}

func (r *Run) stop() error {
	if r.Cluster == nil {
		return nil
	}
	cluster := r.Cluster
	r.Cluster = nil
	return cluster.Stop()
}

// Close removes every trace of the run. A job that has settled has cleaned up
// beside its output already.
func (r *Run) Close(settled bool) error {
	err := r.stop()
	if !settled {
		err = errors.Join(err, discard(context.Background(), r.workspace))
	}
	return errors.Join(err, r.workspace.Remove())
}

// removeAbandoned removes what the crashed runs of other jobs left behind.
func removeAbandoned(ctx context.Context, workDir string) error {
	abandoned, err := localcluster.Abandoned(workDir)
	for _, workspace := range abandoned {
		// The workspace goes in any case, or a lasting fault would be reported for ever.
		err = errors.Join(err, discard(ctx, workspace), workspace.Remove())
	}
	return err
}

// discard undoes what the job in a workspace has done outside it.
func discard(ctx context.Context, workspace *localcluster.Workspace) error {
	if err := workspace.StopContainers(); err != nil {
		return err
	}
	note, ok := readNote(workspace)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, discardTimeout)
	defer cancel()
	stores := multistore.New(os.Getenv)
	defer stores.Close()
	output, err := commit.New(stores, note.Output, note.Writer, commit.Options{})
	if err != nil {
		return err
	}
	return output.Discard(ctx)
}
