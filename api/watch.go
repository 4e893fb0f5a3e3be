package api

import (
	"context"
	"errors"
	"iter"
	"time"

	"google.golang.org/grpc"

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
	opened, closeStream, err := openStream(ctx, c, watchTimeout, heddlev1.NewClientServiceClient,
		heddlev1.ClientServiceClient.WatchApplication, failover.ByID(id))
	defer closeStream()
	if err != nil {
		return err
	}
	if err := deliver(opened.first); err != nil {
		return err
	}
	return failover.Listen(opened.rest.Recv, closeStream, deliver)
}

func settled(app *heddlev1.Application) bool { return Ended(app) && !app.GetCleaningUp() }

// An answeredStream is known to come from the leader, since it has delivered a message.
type answeredStream[Message any] struct {
	first *Message
	rest  grpc.ServerStreamingClient[Message]
}

func openStream[Service, Request, Message any](
	ctx context.Context, c *Client, timeout time.Duration, service func(grpc.ClientConnInterface) Service,
	rpc method[Service, Request, grpc.ServerStreamingClient[Message]], request Request,
) (_ answeredStream[Message], closeStream func(), _ error) {
	return failover.Open(ctx, c.leader, timeout, func(ctx context.Context, conn grpc.ClientConnInterface) (answeredStream[Message], error) {
		stream, err := rpc(service(conn), ctx, request)
		if err != nil {
			return answeredStream[Message]{}, err
		}
		first, err := stream.Recv()
		return answeredStream[Message]{first, stream}, err
	})
}

// Succeeded reports whether an application has ended in success.
func Succeeded(app *heddlev1.Application) bool {
	return app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED
}

// Ended reports whether an application has succeeded, failed or been killed. It may still be cleaning up.
func Ended(app *heddlev1.Application) bool {
	return Succeeded(app) || app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_FAILED ||
		app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_KILLED
}
