package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/internal/base/wake"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

// maxUnsent is how far a peer may fall behind before it must start again from a welcome.
const maxUnsent = 4096

// An outbox is a [leader.Stream] that holds messages until gRPC takes them.
type outbox[Message any] struct {
	// latestOnly is for streams on which each message replaces the one before.
	latestOnly bool
	news       chan struct{}
	// pace is that of the heartbeats. The peer must have been told it.
	pace atomic.Uint32

	mu     sync.Mutex
	unsent []*Message
	closed bool
	cause  error
}

func newOutbox[Message any]() *outbox[Message] {
	return &outbox[Message]{news: make(chan struct{}, 1)}
}

func (o *outbox[Message]) Send(message *Message) {
	o.change(func() {
		switch {
		case o.latestOnly:
			o.unsent = []*Message{message}
		case len(o.unsent) < maxUnsent:
			o.unsent = append(o.unsent, message)
		default:
			o.unsent, o.closed, o.cause = nil, true, status.Error(codes.Unavailable, "the caller fell too far behind")
		}
	})
}

func (o *outbox[Message]) Close(cause error) {
	o.change(func() { o.closed, o.cause = true, cause })
}

func (o *outbox[Message]) change(edit func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return
	}
	edit()
	wake.Up(o.news)
}

func (o *outbox[Message]) take() (unsent []*Message, closed bool, cause error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	unsent, o.unsent = o.unsent, nil
	return unsent, o.closed, o.cause
}

// pump sends until the outbox is closed or ctx ends. Heartbeats start only after
// the first message, which a peer takes as the answer to its hello.
func (o *outbox[Message]) pump(ctx context.Context, send func(*Message) error) error {
	heartbeat := time.NewTimer(failover.LeaderHeartbeat)
	heartbeat.Stop()
	defer heartbeat.Stop()
	for {
		select {
		case <-o.news:
		case <-heartbeat.C:
			if err := send(new(Message)); err != nil {
				return err
			}
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
		unsent, closed, cause := o.take()
		for _, message := range unsent {
			if err := send(message); err != nil {
				return err
			}
		}
		if closed {
			return cause
		}
		heartbeat.Reset(failover.Pace(o.pace.Load()).OfLeader(failover.LeaderHeartbeat))
	}
}

// A conversation joins a two-way stream to the leader's methods for it.
type conversation[Up, Down, Link any] struct {
	connect func(*leader.Leader, *Up, leader.Stream[Down]) Link
	receive func(*leader.Leader, Link, *Up)
	gone    func(*leader.Leader, Link)
	send    func(*Down) error
	// paced makes the message that sets the pace.
	paced func(uint32) *Down
}

func (c conversation[Up, Down, Link]) hold(r *replica.Replica, stream grpc.BidiStreamingServer[Up, Down]) error {
	hello, err := stream.Recv()
	if err != nil {
		return err
	}
	ctx, hangUp := context.WithCancel(stream.Context())
	defer hangUp()
	out := newOutbox[Down]()
	var link Link
	// Once the leader has the link it must hear of its end, so this wait is not cut short.
	l, err := replica.Peek(context.WithoutCancel(ctx), r, func(l *leader.Leader) *leader.Leader {
		link = c.connect(l, hello, out)
		return l
	})
	if err != nil {
		return err
	}
	go func() {
		defer hangUp()
		defer r.Tell(l, func() { c.gone(l, link) })
		for {
			message, err := stream.Recv()
			if err != nil {
				return
			}
			r.Tell(l, func() {
				c.receive(l, link, message)
				// Only a peer that has been welcomed speaks, so this is never the first message.
				if pace := uint32(l.Pace()); out.pace.Swap(pace) != pace {
					out.Send(c.paced(pace))
				}
			})
		}
	}()
	return out.pump(ctx, c.send)
}
