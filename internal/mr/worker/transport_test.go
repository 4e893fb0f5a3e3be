package worker

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/filestream"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/mr/engine/shuffle"
)

// A grpcNode answers every request with the same chunk.
type grpcNode struct {
	heddlev1.UnimplementedNodeServiceServer
}

func (grpcNode) ReadFiles(_ *heddlev1.ReadFilesRequest, stream grpc.ServerStreamingServer[heddlev1.FileChunk]) error {
	return stream.Send(&heddlev1.FileChunk{Data: []byte("gRPC")})
}

func newTransport(t *testing.T, cluster identitytest.Cluster) transport {
	application := identity.Identity{Role: identity.Application, Name: "application_1_0001", Attempt: 1}
	path := filepath.Join(t.TempDir(), "context")
	data, err := proto.Marshal(&heddlev1.ContainerContext{Credentials: cluster.IssuePEM(application)})
	if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HEDDLE_CONTAINER", path)
	container, err := api.CurrentContainer()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { container.Close() })
	return transport{container, cluster.Credentials(application)}
}

// The fallback hides a direct call that never works, and must not repeat chunks that have arrived.
func TestFetchesUseGRPCOnlyIfSmallOrUnanswered(t *testing.T) {
	cluster := identitytest.New(t)
	transport, errBroken := newTransport(t, cluster), errors.New("broken")
	direct := func(chunks int, result error) grpc.ServerOption {
		return filestream.Handle(t.Context(),
			func(_ context.Context, _ *heddlev1.ReadFilesRequest, buffer []byte, send func(*heddlev1.FileChunk) error) error {
				_, _ = rand.NewChaCha8([32]byte{}).Read(buffer) // So that compression cannot keep it all in one batch.
				for range chunks {
					if err := send(&heddlev1.FileChunk{Data: buffer}); err != nil {
						return err
					}
				}
				return result
			})
	}
	for name, c := range map[string]struct {
		node                grpc.ServerOption
		size                int64
		wantGRPC, wantError bool
	}{
		"small":                 {node: direct(1, nil), size: minDirect - 2, wantGRPC: true},
		"large":                 {node: direct(1, nil), size: minDirect},
		"a node with only gRPC": {node: grpc.EmptyServerOption{}, size: minDirect, wantGRPC: true},
		"closed at once":        {node: direct(0, errBroken), size: minDirect, wantGRPC: true},
		"closed midway":         {node: direct(16, errBroken), size: minDirect, wantError: true},
	} {
		t.Run(name, func(t *testing.T) {
			server := rpc.NewServer(cluster.Credentials(identity.Identity{Role: identity.Node, Name: "node-1"}),
				rpc.Access{heddlev1.NodeService_ServiceDesc.ServiceName: identity.Application}, c.node)
			heddlev1.RegisterNodeServiceServer(server, grpcNode{})
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Fatal(err)
			}
			go func() { _ = server.Serve(listener) }()
			defer server.Stop()

			var byGRPC, directly bool
			ranges := []shuffle.Range{{File: "a", Length: c.size / 2}, {File: "b", Length: c.size / 2}}
			err = transport.ReadRanges(t.Context(), "node-1", listener.Addr().String(), ranges, func(chunk shuffle.Chunk) error {
				if string(chunk.Data) == "gRPC" {
					byGRPC = true
				} else {
					directly = true
				}
				return nil
			})
			if byGRPC != c.wantGRPC || directly == c.wantGRPC || (err != nil) != c.wantError {
				t.Errorf("by gRPC: %v, directly: %v, error: %v", byGRPC, directly, err)
			}
		})
	}
}
