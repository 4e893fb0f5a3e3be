package api

import (
	"context"
	"iter"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/logformat"
)

// Logs yields the output of one of an application's containers, or of all if
// container is zero: stdout, stderr and the files in the log folder. An error is
// the last thing it yields. A chunk with no data names a node that did not answer.
func (c *Client) Logs(ctx context.Context, id string, container uint64) iter.Seq2[*heddlev1.LogChunk, error] {
	return func(yield func(*heddlev1.LogChunk, error) bool) { c.LogCursor(id).Next(ctx, container)(yield) }
}

// A LogCursor reads an application's logs as they grow. It is not safe for concurrent use.
type LogCursor struct {
	client      *Client
	application string
	reached     logformat.Positions
	attached    bool
}

// attachedInterval is the time between an attached cursor's keep-alive requests while it yields.
const attachedInterval = time.Second

// LogCursor returns a cursor at the start of an application's logs.
func (c *Client) LogCursor(id string) *LogCursor {
	return &LogCursor{client: c, application: id, reached: logformat.Positions{}}
}

// Attach makes this the reader that containers wait for, if their launch asks for
// one. It may take any time over a chunk, but must not pause long between calls of Next.
// It yields stdout and stderr alone.
func (c *LogCursor) Attach() { c.attached = true }

// Next is [Client.Logs] for what the cursor has not yielded before.
func (c *LogCursor) Next(ctx context.Context, container uint64) iter.Seq2[*heddlev1.LogChunk, error] {
	return func(yield func(*heddlev1.LogChunk, error) bool) {
		for {
			err := c.readOneLeader(ctx, container, yield)
			if err == nil {
				return
			}
			if !failover.Retryable(err) || ctx.Err() != nil {
				yield(nil, plain(err))
				return
			}
		}
	}
}

func (c *LogCursor) readOneLeader(ctx context.Context, container uint64, yield func(*heddlev1.LogChunk, error) bool) error {
	request := &heddlev1.ReadLogsRequest{ApplicationId: c.application, ContainerId: container, Attached: c.attached, Files: !c.attached}
	for id, position := range c.reached {
		if container == 0 || container == id.Container {
			request.From = append(request.From, position)
		}
	}
	if c.attached {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		go c.client.stayAttached(ctx, proto.CloneOf(request))
	}
	for chunk, err := range c.client.readLogs(ctx, request) {
		if err != nil {
			return err
		}
		if !chunk.GetUnreached() {
			c.reached.Pass(chunk)
		}
		if !chunk.GetEnded() && !yield(chunk, nil) {
			return nil
		}
	}
	return nil
}

func (c *Client) readLogs(ctx context.Context, request *heddlev1.ReadLogsRequest) iter.Seq2[*heddlev1.LogChunk, error] {
	return failover.Messages(ctx, c.leader, heddlev1.NewClientServiceClient, heddlev1.ClientServiceClient.ReadLogs, request)
}

// stayAttached repeats a request, for next to none of its data, until ctx ends.
func (c *Client) stayAttached(ctx context.Context, request *heddlev1.ReadLogsRequest) {
	request.TailBytes = 1
	for retry.Sleep(ctx, attachedInterval) == nil {
		for range c.readLogs(ctx, request) { // Only the request matters.
		}
	}
}
