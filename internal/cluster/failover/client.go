package failover

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/appfilter"
)

// A Client makes the unary calls of the client service on whichever ResourceManager
// leads, and has the look-ups that the Go client and the web pages share.
type Client struct{ heddlev1.ClientServiceClient }

// Client returns the leader's client service.
func (l *Leader) Client() Client { return Client{heddlev1.NewClientServiceClient(l)} }

// Invoke makes a unary call with [Call], so that a generated client can use the Leader as its connection.
func (l *Leader) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	into := reply.(proto.Message)
	kind := into.ProtoReflect().Type()
	// Tries run side by side, so each needs a reply of its own.
	answer, err := Call(ctx, l, func(ctx context.Context, conn grpc.ClientConnInterface) (proto.Message, error) {
		own := kind.New().Interface()
		return own, conn.Invoke(ctx, method, request, own, options...)
	})
	if err == nil {
		for field, value := range answer.ProtoReflect().Range {
			into.ProtoReflect().Set(field, value)
		}
		into.ProtoReflect().SetUnknown(answer.ProtoReflect().GetUnknown())
	}
	return err
}

// NewStream fails, since a stream cannot move to another leader. Use [Messages] or [Link].
func (*Leader) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.ErrUnsupported
}

// ByID asks for the application with this id.
func ByID(id string) *heddlev1.GetApplicationRequest {
	return &heddlev1.GetApplicationRequest{Selector: &heddlev1.GetApplicationRequest_Id{Id: id}}
}

// Application returns the status of one application.
func (c Client) Application(ctx context.Context, id string) (*heddlev1.Application, error) {
	return c.GetApplication(ctx, ByID(id))
}

// Applications lists the applications, oldest first.
func (c Client) Applications(ctx context.Context, includeEnded bool) ([]*heddlev1.Application, error) {
	return AllPages(func(token string) ([]*heddlev1.Application, string, error) {
		page, err := c.ListApplications(ctx, &heddlev1.ListApplicationsRequest{IncludeEnded: includeEnded, PageToken: token})
		return page.GetApplications(), page.GetNextPageToken(), err
	})
}

// Search returns one page of the applications that a request asks for.
func (c Client) Search(ctx context.Context, request *heddlev1.ListApplicationsRequest) (*heddlev1.ListApplicationsResponse, error) {
	// During an upgrade the leader may be of release 0.1.0, which knows no history, filter or order.
	request = proto.CloneOf(request)
	request.IncludeEnded = request.IncludeEnded || request.IncludeHistory
	page, err := c.ListApplications(ctx, request)
	if err != nil {
		return nil, err
	}
	if apps := page.GetApplications(); request.NewestFirst && len(apps) > 1 && isOlder(apps[0].GetId(), apps[1].GetId()) {
		if apps, err = c.Applications(ctx, request.IncludeEnded); err != nil {
			return nil, err
		}
		slices.Reverse(apps)
		page = &heddlev1.ListApplicationsResponse{Applications: apps}
	}
	filter := appfilter.Filter{ApplicationFilter: request.GetFilter()}
	page.Applications = slices.DeleteFunc(page.Applications, func(app *heddlev1.Application) bool { return !filter.Matches(app) })
	return page, nil
}

// isOlder compares two ids of one cluster, which differ only in the number at their end.
func isOlder(a, b string) bool { return len(a) < len(b) || len(a) == len(b) && a < b }

// Nodes lists the nodes by name.
func (c Client) Nodes(ctx context.Context) ([]*heddlev1.Node, error) {
	return AllPages(func(token string) ([]*heddlev1.Node, string, error) {
		page, err := c.ListNodes(ctx, &heddlev1.ListNodesRequest{PageToken: token})
		return page.GetNodes(), page.GetNextPageToken(), err
	})
}

// AllPages fetches pages until one has no next.
func AllPages[T any](fetch func(token string) (items []T, next string, err error)) ([]T, error) {
	var all []T
	for token := ""; ; {
		items, next, err := fetch(token)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
		if next == "" {
			return all, nil
		}
		token = next
	}
}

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
