package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/client/display"
)

// busyBytes is the least logLimit. After reading so much, a copy may be waiting for the next reading.
const busyBytes = 4 << 10

// nodeTimeout is how long the last reading waits for a node that does not answer.
const nodeTimeout = 15 * time.Second

// A Follower is a display that shows a command's output in place of its progress.
type Follower struct {
	display.Display
	printer *Printer
	cursor  *api.LogCursor
	timeout time.Duration
	kill    func()

	following sync.WaitGroup
	stop      func()
	err       error
}

// Follow attaches to an application's output. It gives up on a cluster that is silent for
// timeout, and calls kill if the output cannot be written.
func (p *Printer) Follow(cursor *api.LogCursor, timeout time.Duration, kill func()) *Follower {
	cursor.Attach()
	return &Follower{Display: p.display, printer: p, cursor: cursor, timeout: timeout, kill: kill}
}

// Err says, after End, why the output is not whole.
func (d *Follower) Err() error { return d.err }

// Status starts to read the output once the application has started.
func (d *Follower) Status(app *heddlev1.Application) {
	if d.stop == nil && app.GetAttempt() > 0 {
		var ctx context.Context
		ctx, d.stop = context.WithCancel(context.Background())
		d.following.Go(func() { d.follow(ctx) })
	}
	shown := withoutProgress(app)
	// With no progress to see, a copy that has not started would go unnoticed.
	shown.Waiting = cmp.Or(app.GetWaiting(), app.GetShortfall())
	d.Display.Status(shown)
}

// End prints the rest of the output.
func (d *Follower) End(app *heddlev1.Application) {
	if d.stop != nil {
		d.stop()
		d.following.Wait()
		if api.Ended(app) && d.printer.err == nil {
			d.err = d.readToEnd()
		}
		d.printer.flush()
		if err := cmp.Or(d.printer.err, d.err, d.printer.gap); err != nil {
			d.err = fmt.Errorf("the output is not whole: %w", err)
		}
	}
	d.Display.End(withoutProgress(app))
}

func (d *Follower) follow(ctx context.Context) {
	for pause := followPause; retry.Sleep(ctx, pause) == nil; {
		began, before := time.Now(), d.printer.received
		_, _ = d.read(ctx) // The next reading makes up for it, and the last one's error counts.
		if d.printer.err != nil {
			d.kill()
			return
		}
		took := time.Since(began)
		pause = min(2*pause+took, followPause+min(followSlowdown*took, time.Second))
		if d.printer.received-before >= busyBytes {
			pause = 0
		}
	}
}

// readToEnd waits a while for nodes that do not answer, since one may be restarting.
func (d *Follower) readToEnd() error {
	for deadline := time.Now().Add(nodeTimeout); ; time.Sleep(followPause) {
		unreached, err := d.read(context.Background())
		mayReturn := slices.ContainsFunc(unreached, func(notice *heddlev1.LogChunk) bool { return !notice.GetLost() })
		if err != nil || !mayReturn || time.Now().After(deadline) {
			for _, notice := range unreached {
				d.Warn(Unreached(notice))
			}
			if err == nil && mayReturn {
				return errors.New("a node that ran a part of it does not answer; 'heddle app logs' may give the rest later")
			}
			return err
		}
	}
}

// read prints what is new. It gives up on a cluster that stops answering, but not
// on a slow reader of the output.
func (d *Follower) read(ctx context.Context) (unreached []*heddlev1.LogChunk, _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := cmp.Or(d.timeout, time.Minute)
	watchdog := time.AfterFunc(timeout, func() { cancel(errors.New("the cluster has stopped answering")) })
	defer watchdog.Stop()
	for chunk, err := range d.cursor.Next(ctx, 0) {
		if err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
		watchdog.Stop()
		if chunk.GetUnreached() {
			unreached = append(unreached, chunk)
		} else {
			d.printer.print(chunk)
		}
		watchdog.Reset(timeout)
	}
	return unreached, nil
}

func withoutProgress(app *heddlev1.Application) *heddlev1.Application {
	app = proto.CloneOf(app)
	if app.GetSummary() != nil {
		app.Summary.Stages, app.Summary.Counters = nil, nil
	}
	return app
}
