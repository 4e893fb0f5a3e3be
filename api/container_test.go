package api

import (
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

func TestOneNodeCannotAnswerForAnother(t *testing.T) {
	cluster := identitytest.New(t)
	server := rpc.NewServer(cluster.Credentials(identity.Identity{Role: identity.Node, Name: "node-2"}),
		rpc.Access{heddlev1.NodeService_ServiceDesc.ServiceName: identity.Application})
	heddlev1.RegisterNodeServiceServer(server, heddlev1.UnimplementedNodeServiceServer{})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve(listener) }()
	defer server.Stop()
	container := &Container{
		credentials: cluster.Credentials(identity.Identity{Role: identity.Application, Name: "application_1_0001", Attempt: 1}),
		nodes:       map[nodeKey]*grpc.ClientConn{},
	}
	defer container.Close()
	call := func(name string) error {
		node, err := container.Node(&heddlev1.NodeRef{Name: name, Address: listener.Addr().String()})
		if err == nil {
			_, err = node.GetExit(t.Context(), new(heddlev1.GetExitRequest))
		}
		return err
	}

	if err := call("node-2"); status.Code(err) != codes.Unimplemented {
		t.Errorf("the node itself is not reached: %v", err)
	}
	for name, want := range map[string]string{"node-1": "the server is node node-2, not node node-1", "": "is not known"} {
		if err := call(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("a call meant for %q gave %v", name, err)
		}
	}
}
