package failover

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc"
)

// A Method is a call with a stream of answers, as a method expression of its service's client.
type Method[Service, Request, Message any] func(
	Service, context.Context, Request, ...grpc.CallOption,
) (grpc.ServerStreamingClient[Message], error)

// A Stream is known to come from the leader, since it has delivered a message.
type Stream[Message any] struct {
	First *Message
	Rest  grpc.ServerStreamingClient[Message]
}

// OpenStream is [Open] for a stream of answers. The first ResourceManager to send one wins.
func OpenStream[Service, Request, Message any](
	ctx context.Context, l *Leader, timeout time.Duration,
	service func(grpc.ClientConnInterface) Service, method Method[Service, Request, Message], request Request,
) (_ Stream[Message], closeStream func(), _ error) {
	return Open(ctx, l, timeout, func(ctx context.Context, conn grpc.ClientConnInterface) (s Stream[Message], err error) {
		if s.Rest, err = method(service(conn), ctx, request); err == nil {
			s.First, err = s.Rest.Recv()
		}
		return s, err
	})
}

// Messages yields the answers of [OpenStream]. An error comes last.
func Messages[Service, Request, Message any](
	ctx context.Context, l *Leader, service func(grpc.ClientConnInterface) Service, method Method[Service, Request, Message], request Request,
) iter.Seq2[*Message, error] {
	return func(yield func(*Message, error) bool) {
		stream, closeStream, err := OpenStream(ctx, l, 0, service, method, request)
		defer closeStream()
		for message := stream.First; err == nil; message, err = stream.Rest.Recv() {
			if !yield(message, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}
