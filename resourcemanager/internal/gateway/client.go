package gateway

import (
	"context"
	"errors"
	"io"
	"iter"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/failover"
)

// A Client calls the leader as one user. Of the streams it has only [Client.Logs].
type Client struct {
	heddlev1.ClientServiceClient
	User   string
	leader *failover.Leader
	// session is nil for a token that no sign-in gave.
	session *heddlev1.Session
}

// SignOut voids the client's session, if it has one.
func (c *Client) SignOut(ctx context.Context) (err error) {
	if c.session != nil {
		_, err = c.EndSession(ctx, c.session)
	}
	return err
}

// A leaderConn takes unary calls to whoever leads.
type leaderConn struct{ leader *failover.Leader }

func (c leaderConn) Invoke(ctx context.Context, method string, request, reply any, options ...grpc.CallOption) error {
	into := reply.(proto.Message)
	kind := into.ProtoReflect().Type()
	// Tries run side by side, so each needs a reply of its own.
	answer, err := failover.Call(ctx, c.leader, func(ctx context.Context, conn grpc.ClientConnInterface) (proto.Message, error) {
		own := kind.New().Interface()
		return own, conn.Invoke(ctx, method, request, own, options...)
	})
	if err == nil {
		for field, value := range answer.ProtoReflect().Range {
			into.ProtoReflect().Set(field, value)
		}
	}
	return err
}

func (leaderConn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.ErrUnsupported
}

// Application returns the status of one application.
func (c *Client) Application(ctx context.Context, id string) (*heddlev1.Application, error) {
	return c.GetApplication(ctx, &heddlev1.GetApplicationRequest{Selector: &heddlev1.GetApplicationRequest_Id{Id: id}})
}

// Applications lists the applications, oldest first.
func (c *Client) Applications(ctx context.Context, includeEnded bool) (all []*heddlev1.Application, _ error) {
	for request := (&heddlev1.ListApplicationsRequest{IncludeEnded: includeEnded}); ; {
		page, err := c.ListApplications(ctx, request)
		if all = append(all, page.GetApplications()...); page.GetNextPageToken() == "" {
			return all, err
		}
		request = &heddlev1.ListApplicationsRequest{IncludeEnded: includeEnded, PageToken: page.GetNextPageToken()}
	}
}

// Nodes lists the nodes by name.
func (c *Client) Nodes(ctx context.Context) (all []*heddlev1.Node, _ error) {
	for token := ""; ; {
		page, err := c.ListNodes(ctx, &heddlev1.ListNodesRequest{PageToken: token})
		if all, token = append(all, page.GetNodes()...), page.GetNextPageToken(); token == "" {
			return all, err
		}
	}
}

// Logs yields the output that a request asks for. An error comes last.
func (c *Client) Logs(ctx context.Context, request *heddlev1.ReadLogsRequest) iter.Seq2[*heddlev1.LogChunk, error] {
	type answered struct {
		first *heddlev1.LogChunk
		rest  grpc.ServerStreamingClient[heddlev1.LogChunk]
	}
	return func(yield func(*heddlev1.LogChunk, error) bool) {
		opened, closeStream, err := failover.Open(ctx, c.leader, 0, func(ctx context.Context, conn grpc.ClientConnInterface) (a answered, err error) {
			if a.rest, err = heddlev1.NewClientServiceClient(conn).ReadLogs(ctx, request); err == nil {
				a.first, err = a.rest.Recv()
			}
			return a, err
		})
		defer closeStream()
		for chunk := opened.first; err == nil; chunk, err = opened.rest.Recv() {
			if !yield(chunk, nil) {
				return
			}
		}
		if !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

// DominantShare is the greater of the shares that part has of whole's memory and CPU.
func DominantShare(part, whole *heddlev1.Resources) float64 {
	if whole.GetMemoryBytes() == 0 || whole.GetMilliCpus() == 0 {
		return 0
	}
	return max(float64(part.GetMemoryBytes())/float64(whole.GetMemoryBytes()), float64(part.GetMilliCpus())/float64(whole.GetMilliCpus()))
}
