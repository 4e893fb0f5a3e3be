package failover

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/base/wake"
)

const (
	// LeaderHeartbeat is the longest a leader leaves a stream silent, at the usual [Pace].
	LeaderHeartbeat = 300 * time.Millisecond
	// PeerHeartbeat is the longest a NodeManager or ApplicationMaster does.
	PeerHeartbeat = 500 * time.Millisecond
	// silenceLimit is how long a leader may be silent before the others are tried.
	silenceLimit = 1200 * time.Millisecond
)

// ErrStaleLeader drops the stream for another, if a [Link]'s Receive returns it.
var ErrStaleLeader = status.Error(codes.Unavailable, "the ResourceManager has been replaced as leader")

// Link is a two-way stream to the leader that opens again whenever it breaks.
type Link[Up, Down any] struct {
	Open func(context.Context, grpc.ClientConnInterface) (grpc.BidiStreamingClient[Up, Down], error)
	// Hello makes a stream's first message. It may be called concurrently.
	Hello func() *Up
	// Receive is given each message in turn, a stream's first being the answer
	// to the hello. It must not block. An error ends the link, unless [Retryable].
	Receive func(*Down) error
	// Next returns what there is to send, or an empty message as a heartbeat. It
	// is called at once after each stream's first Receive, and never again for
	// an older stream.
	Next func() *Up
	// Wake signals that Next has news.
	Wake <-chan struct{}
	// Answered, if set, reports whether the leader will answer a message. On a large cluster, further
	// news then waits for the leader's next message or for a heartbeat, so a busy leader gets fewer.
	Answered func(*Up) bool
	// Broken, if set, is told why a stream ended.
	Broken func(error)
}

// Run keeps the link up until ctx ends or the leader or Receive refuses it for good.
func (k Link[Up, Down]) Run(ctx context.Context, leader *Leader) error {
	for {
		err := k.runStream(ctx, leader)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !Retryable(err) && !errors.Is(err, ErrNoLeader) {
			return err
		}
		if k.Broken != nil {
			k.Broken(err)
		}
		_ = retry.Sleep(ctx, firstPause+leader.pace().betweenTries())
	}
}

type greeted[Up, Down any] struct {
	stream  grpc.BidiStreamingClient[Up, Down]
	welcome *Down
}

func (k Link[Up, Down]) greet(ctx context.Context, conn grpc.ClientConnInterface) (greeted[Up, Down], error) {
	stream, err := k.Open(ctx, conn)
	if err != nil {
		return greeted[Up, Down]{}, err
	}
	// On io.EOF the stream's real status comes from Recv.
	if err := stream.Send(k.Hello()); err != nil && !errors.Is(err, io.EOF) {
		return greeted[Up, Down]{}, err
	}
	welcome, err := stream.Recv()
	return greeted[Up, Down]{stream, welcome}, brokenIfEnded(err)
}

func (k Link[Up, Down]) runStream(ctx context.Context, leader *Leader) error {
	opened, closeStream, err := Open(ctx, leader, leader.pace().Of(tryTimeout), k.greet)
	defer closeStream()
	if err != nil {
		return err
	}
	if err := k.Receive(opened.welcome); err != nil {
		return err
	}
	sent, heard := make(chan struct{}), make(chan struct{}, 1)
	go func() {
		defer close(sent)
		k.send(opened.stream, leader, heard)
	}()
	err = listen(opened.stream.Recv, closeStream, leader.pace, func(message *Down) error {
		if told, ok := any(message).(interface{ GetPace() uint32 }); ok && told.GetPace() != 0 {
			leader.setPace(Pace(told.GetPace()))
		}
		defer wake.Up(heard)
		return k.Receive(message)
	})
	closeStream()
	<-sent
	return err
}

func (k Link[Up, Down]) send(stream grpc.BidiStreamingClient[Up, Down], leader *Leader, heard <-chan struct{}) {
	heartbeat := time.NewTimer(PeerHeartbeat)
	defer heartbeat.Stop()
	// await reports whether signal came before the heartbeat was due.
	await := func(signal <-chan struct{}) bool {
		select {
		case <-signal:
			return true
		case <-heartbeat.C:
		case <-stream.Context().Done():
		}
		return false
	}
	for stream.Context().Err() == nil {
		message := k.Next()
		select {
		case <-heard: // That was no answer to this message.
		default:
		}
		if stream.Send(message) != nil {
			return
		}
		heartbeat.Reset(leader.pace().Of(PeerHeartbeat))
		if answered := leader.pace() > 1 && k.Answered != nil && k.Answered(message); !answered || await(heard) {
			await(k.Wake)
		}
	}
}

// Listen passes a leader's messages to handle until either fails. If the leader
// falls silent it closes the stream, and returns an error that is [Retryable].
func Listen[Down any](receive func() (*Down, error), closeStream func(), handle func(*Down) error) error {
	return listen(receive, closeStream, func() Pace { return 1 }, handle)
}

func listen[Down any](receive func() (*Down, error), closeStream func(), pace func() Pace, handle func(*Down) error) error {
	watchdog := time.AfterFunc(pace().OfLeader(silenceLimit), closeStream)
	defer watchdog.Stop()
	for {
		message, err := receive()
		if inTime := watchdog.Stop(); err != nil && !inTime {
			return status.Errorf(codes.Unavailable, "the leader was silent for %v", pace().OfLeader(silenceLimit))
		}
		if err != nil {
			return brokenIfEnded(err)
		}
		if err := handle(message); err != nil {
			return err
		}
		watchdog.Reset(pace().OfLeader(silenceLimit))
	}
}

// brokenIfEnded treats a stream that the leader closed like any other break.
func brokenIfEnded(err error) error {
	if errors.Is(err, io.EOF) {
		return status.Error(codes.Unavailable, "the leader closed the stream")
	}
	return err
}
