package rpc_test

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

func TestAccessGoesByRole(t *testing.T) {
	cluster := identitytest.New(t)
	server := rpc.NewServer(cluster.Credentials(identity.Identity{Role: identity.Node, Name: "node-1"}), rpc.Access{
		"heddle.v1.NodeService":           identity.User,
		"/heddle.v1.NodeService/ReadLogs": identity.ResourceManager,
	})
	// A call that passes the guard is answered with Unimplemented.
	heddlev1.RegisterNodeServiceServer(server, heddlev1.UnimplementedNodeServiceServer{})
	heddlev1.RegisterClientServiceServer(server, heddlev1.UnimplementedClientServiceServer{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()

	type answers struct{ service, overridden, unlisted codes.Code }
	for role, want := range map[identity.Role]answers{
		identity.User:            {codes.Unimplemented, codes.PermissionDenied, codes.PermissionDenied},
		identity.ResourceManager: {codes.PermissionDenied, codes.Unimplemented, codes.PermissionDenied},
	} {
		conn, err := rpc.Dial(listener.Addr().String(), cluster.Credentials(identity.Identity{Role: role, Name: "caller"}), identity.Node)
		if err != nil {
			t.Fatal(err)
		}
		node := heddlev1.NewNodeServiceClient(conn)
		_, serviceErr := node.GetExit(t.Context(), &heddlev1.GetExitRequest{})
		logs, overriddenErr := node.ReadLogs(t.Context(), &heddlev1.ReadLogsRequest{})
		if overriddenErr == nil {
			_, overriddenErr = logs.Recv()
		}
		_, unlistedErr := heddlev1.NewClientServiceClient(conn).GetCluster(t.Context(), &heddlev1.GetClusterRequest{})
		if got := (answers{status.Code(serviceErr), status.Code(overriddenErr), status.Code(unlistedErr)}); got != want {
			t.Errorf("%s: got %v, want %v", role, got, want)
		}
		conn.Close()
	}
}

func TestCallerThatFreezesInItsHandshakeCannotKeepAServerFromStopping(t *testing.T) {
	t.Parallel()
	cluster := identitytest.New(t)
	server := rpc.NewServer(cluster.Credentials(identity.Identity{Role: identity.Node, Name: "node-1"}),
		rpc.Access{"heddle.v1.NodeService": identity.User})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	config := cluster.Credentials(identity.Identity{Role: identity.User, Name: "caller"}).ClientTLS(identity.Node)
	config.NextProtos = []string{"h2"}
	frozen, err := tls.Dial("tcp", listener.Addr().String(), config) // gRPC's own greeting never follows.
	if err != nil {
		t.Fatal(err)
	}
	defer frozen.Close()

	rescue := time.AfterFunc(time.Minute, func() { frozen.Close() })
	server.Stop()
	if !rescue.Stop() {
		t.Error("the server waited for the caller")
	}
}

func TestChunksCarryEveryByte(t *testing.T) {
	for _, size := range []int{0, 1, rpc.ChunkSize, 2*rpc.ChunkSize + 1} {
		content := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(content)
		var sent []*heddlev1.FileChunk
		err := rpc.SendChunks(bytes.NewReader(content), func(chunk []byte) error {
			sent = append(sent, &heddlev1.FileChunk{Data: chunk})
			return nil
		})
		if want := (size + rpc.ChunkSize - 1) / rpc.ChunkSize; err != nil || len(sent) != want {
			t.Fatalf("%d bytes went in %d chunks, want %d: %v", size, len(sent), want, err)
		}
		var received bytes.Buffer
		err = rpc.ReceiveChunks(&received, func() (chunk *heddlev1.FileChunk, _ error) {
			if len(sent) == 0 {
				return nil, io.EOF
			}
			chunk, sent = sent[0], sent[1:]
			return chunk, nil
		})
		if err != nil || !bytes.Equal(received.Bytes(), content) {
			t.Errorf("%d bytes came back as %d others: %v", size, received.Len(), err)
		}
	}
}
