package submit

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
)

// busyBytes is the least logLimit. After reading so much, a copy may be waiting for the next reading.
const busyBytes = 4 << 10

// An outputDisplay shows a command's output in place of its progress.
type outputDisplay struct {
	Display
	printer  *printer
	cursor   *api.LogCursor
	patience time.Duration
	kill     func()

	following sync.WaitGroup
	stop      func()
	// err says why the output is not whole.
	err error
}

func (d *outputDisplay) Status(app *heddlev1.Application) {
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

func (d *outputDisplay) End(app *heddlev1.Application) {
	if d.stop != nil {
		d.stop()
		d.following.Wait()
		if ended(app) && d.printer.err == nil {
			d.err = d.readToEnd()
		}
		d.printer.flush()
		if err := cmp.Or(d.printer.err, d.err, d.printer.gap); err != nil {
			d.err = fmt.Errorf("the output is not whole: %w", err)
		}
	}
	d.Display.End(withoutProgress(app))
}

func (d *outputDisplay) follow(ctx context.Context) {
	for pause := followPause; ; {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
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
func (d *outputDisplay) readToEnd() error {
	for deadline := time.Now().Add(askPatience); ; time.Sleep(followPause) {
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

// read prints what is new. It gives up on a cluster that falls silent, but not
// on a slow reader of the output.
func (d *outputDisplay) read(ctx context.Context) (unreached []*heddlev1.LogChunk, _ error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := cmp.Or(d.patience, time.Minute)
	watchdog := time.AfterFunc(patience, func() { cancel(errors.New("the cluster has stopped answering")) })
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
		watchdog.Reset(patience)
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
