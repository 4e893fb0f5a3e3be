package api

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
)

// watchTimeout is longer than an election, so a failover goes unmentioned.
const watchTimeout = 5 * time.Second

var errWatchOver = errors.New("the watch is over")

// Watch yields an application's status, at once and then as it changes, until it
// has ended and cleaned up. While no ResourceManager leads it yields
// [ErrNoLeader] every few seconds and goes on. Any other error is the last.
func (c *Client) Watch(ctx context.Context, id string) iter.Seq2[*heddlev1.Application, error] {
	return func(yield func(*heddlev1.Application, error) bool) {
		deliver := func(message *heddlev1.WatchApplicationResponse) error {
			if app := message.GetApplication(); app != nil && (!yield(app, nil) || settled(app)) {
				return errWatchOver
			}
			return nil
		}
		for {
			switch err := c.watchOneLeader(ctx, id, deliver); {
			case errors.Is(err, errWatchOver):
				return
			case ctx.Err() != nil:
				yield(nil, ctx.Err())
				return
			case failover.Retryable(err):
			case !yield(nil, plain(err)) || !errors.Is(err, ErrNoLeader):
				return
			}
		}
	}
}

// Wait returns an application's status once it has ended and cleaned up.
func (c *Client) Wait(ctx context.Context, id string) (*heddlev1.Application, error) {
	var last *heddlev1.Application
	for app, err := range c.Watch(ctx, id) {
		if err != nil && !errors.Is(err, ErrNoLeader) {
			return nil, err
		}
		last = app
	}
	return last, nil
}

func (c *Client) watchOneLeader(ctx context.Context, id string, deliver func(*heddlev1.WatchApplicationResponse) error) error {
	opened, closeStream, err := failover.OpenStream(ctx, c.leader, watchTimeout, heddlev1.NewClientServiceClient,
		heddlev1.ClientServiceClient.WatchApplication, failover.ByID(id))
	defer closeStream()
	if err != nil {
		return err
	}
	if err := deliver(opened.First); err != nil {
		return err
	}
	return failover.Listen(opened.Rest.Recv, closeStream, deliver)
}

func settled(app *heddlev1.Application) bool { return Ended(app) && !app.GetCleaningUp() }

// Succeeded reports whether an application has ended in success.
func Succeeded(app *heddlev1.Application) bool {
	return app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED
}

// Ended reports whether an application has succeeded, failed or been killed. It may still be cleaning up.
func Ended(app *heddlev1.Application) bool {
	return Succeeded(app) || app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_FAILED ||
		app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_KILLED
}
