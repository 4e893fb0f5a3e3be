package rpc_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

var (
	ada      = identity.Identity{Role: identity.User, Name: "ada"}
	someNode = identity.Identity{Role: identity.Node, Name: "node-1"}
)

const limit = 100

// holding keeps each stream open, after one message.
type holding struct {
	heddlev1.UnimplementedNodeServiceServer
}

func (holding) ReadFiles(_ *heddlev1.ReadFilesRequest, stream grpc.ServerStreamingServer[heddlev1.FileChunk]) error {
	err := stream.Send(new(heddlev1.FileChunk))
	<-stream.Context().Done()
	return err
}

type guarded struct {
	*testing.T
	identitytest.Cluster
	ctx     context.Context
	own     *identity.Credentials
	address string
}

func startGuarded(t *testing.T) guarded {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	g := guarded{T: t, Cluster: identitytest.New(t), ctx: ctx}
	g.own = g.Credentials(someNode)
	server := rpc.NewServerWithLimits(g.own, rpc.Access{"heddle.v1.NodeService": identity.User}, limit, limit)
	heddlev1.RegisterNodeServiceServer(server, holding{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.must(err)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	g.address = listener.Addr().String()
	return g
}

func (g guarded) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g guarded) dial(as *identity.Credentials) heddlev1.NodeServiceClient {
	conn, err := rpc.Dial(g.address, as, identity.Node)
	g.must(err)
	g.Cleanup(func() { conn.Close() })
	return heddlev1.NewNodeServiceClient(conn)
}

// open returns a stream's first error, and what waits for its last.
func (g guarded) open(client heddlev1.NodeServiceClient) (awaitEnd func(), _ error) {
	stream, err := client.ReadFiles(g.ctx, new(heddlev1.ReadFilesRequest))
	if err == nil {
		_, err = stream.Recv()
	}
	return func() {
		g.Helper()
		if _, err := stream.Recv(); status.Code(err) != codes.Unavailable {
			g.Fatalf("the stream ended with %v", err)
		}
	}, err
}

func TestRevokingEndsStreamsAndSparesLaterCredentials(t *testing.T) {
	g := startGuarded(t)
	held := g.Credentials(ada)
	client := g.dial(held)
	awaitEnd, err := g.open(client)
	g.must(err)
	g.own.SetRevocations(&heddlev1.Revocations{Users: []*heddlev1.Revocation{{Name: "ada", Time: timestamppb.Now()}}})
	awaitEnd()
	descendant, err := g.IssueTo(held.Holder())
	g.must(err)
	g.must(held.Replace(descendant))
	if _, err := g.open(client); status.Code(err) != codes.Unauthenticated || !strings.Contains(err.Error(), "user ada were revoked") {
		t.Errorf("a renewal of revoked credentials gives %v", err)
	}
	_, err = g.open(g.dial(g.Credentials(ada)))
	g.must(err)
}

func TestExpiryAndRetirementEndStreamsButNotRenewedCallers(t *testing.T) {
	g := startGuarded(t)
	brief, err := g.Issue(ada, 3*time.Second)
	g.must(err)
	held, err := identity.Parse(brief)
	g.must(err)
	client := g.dial(held)
	awaitEnd, err := g.open(client)
	g.must(err)
	g.must(held.Replace(g.IssuePEM(ada)))
	awaitEnd()

	awaitEnd, err = g.open(client)
	g.must(err)
	g.must(g.AddKey())
	g.must(g.UseKey())
	g.must(held.Replace(g.IssuePEM(ada)))
	g.must(g.RetireKey())
	g.must(g.own.Replace(g.IssuePEM(someNode)))
	awaitEnd()
	_, err = g.open(client)
	g.must(err)
}

func TestLimitsOnMessagesAndOpenStreams(t *testing.T) {
	g := startGuarded(t)
	client := g.dial(g.Credentials(ada))
	_, err := client.StartContainer(g.ctx, &heddlev1.StartContainerRequest{Token: make([]byte, 16<<20)})
	if status.Code(err) != codes.ResourceExhausted {
		t.Errorf("a message over 16 MiB gives %v", err)
	}
	streams := make([]grpc.ServerStreamingClient[heddlev1.FileChunk], limit)
	first, closeFirst := context.WithCancel(g.ctx)
	defer closeFirst()
	for i, ctx := 0, first; i < limit; i, ctx = i+1, g.ctx {
		streams[i], err = client.ReadFiles(ctx, new(heddlev1.ReadFilesRequest))
		g.must(err)
	}
	for _, stream := range streams {
		_, err := stream.Recv()
		g.must(err)
	}
	other := g.dial(g.Credentials(ada))
	if _, err := g.open(other); status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "100 calls and streams") {
		t.Errorf("one more stream, on another connection, gives %v", err)
	}
	_, err = g.open(g.dial(g.Credentials(identity.Identity{Role: identity.User, Name: "grace"})))
	g.must(err)
	closeFirst()
	for _, err = g.open(other); status.Code(err) == codes.ResourceExhausted; _, err = g.open(other) {
		time.Sleep(time.Millisecond)
	}
	g.must(err)
}

func TestCallersWithNoCredentialsAreLimitedAndCostOthersNothing(t *testing.T) {
	g := startGuarded(t)
	client := g.dial(g.Credentials(identity.Identity{Role: identity.User, Name: "ada"}))
	stream, err := client.ReadFiles(g.ctx, new(heddlev1.ReadFilesRequest))
	g.must(err)
	_, err = stream.Recv()
	g.must(err)

	closed := make(chan time.Duration, 2*limit)
	for range 2 * limit {
		began := time.Now()
		conn, err := net.Dial("tcp", g.address)
		g.must(err)
		defer conn.Close()
		go func() {
			_, _ = conn.Read(make([]byte, 1))
			closed <- time.Since(began)
		}()
	}
	for range limit {
		if after := <-closed; after >= rpc.HandshakeTimeout {
			t.Fatalf("a connection past the limit was held for %v, until its handshake timed out", after)
		}
	}
	if _, err := g.open(client); err != nil || stream.Context().Err() != nil {
		t.Errorf("a caller with credentials was cut off: %v", err)
	}
}
