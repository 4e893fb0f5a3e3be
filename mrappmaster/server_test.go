package mrappmaster

import (
	"errors"
	"io"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/mrappmaster/internal/job"
)

func TestOnlyTheAttemptsOwnWorkersAreServed(t *testing.T) {
	cluster := identitytest.New(t)
	own := identity.Identity{Role: identity.Application, Name: "application_1_0001", Attempt: 2}
	server, err := listen(&heddlev1.ContainerContext{
		Credentials: cluster.IssuePEM(own),
		Container:   &heddlev1.Container{ApplicationId: own.Name, Attempt: own.Attempt, Node: &heddlev1.NodeRef{Address: "127.0.0.1:1"}},
	}, func(func(*job.Job)) {})
	if err != nil {
		t.Fatal(err)
	}
	defer server.close()
	server.open()
	server.expect(7)
	server.send(7, &mrpb.WorkerOrder{Order: &mrpb.WorkerOrder_Plan{Plan: new(mrpb.Plan)}})

	call := func(caller identity.Identity, container uint64) (mrpb.WorkService_WorkClient, error) {
		callers := cluster.Credentials(caller)
		trusting := callers.ClientTLS(identity.Application)
		trusting.VerifyConnection = nil // It is the server's checks that are tested.
		conn, err := rpc.Dial(server.address, callers, identity.Application, grpc.WithTransportCredentials(credentials.NewTLS(trusting)))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		stream, err := mrpb.NewWorkServiceClient(conn).Work(t.Context())
		if err != nil {
			return nil, err
		}
		_ = stream.Send(&mrpb.WorkerReport{Report: &mrpb.WorkerReport_HelloFromContainer{HelloFromContainer: container}}) // Recv has the cause.
		_, err = stream.Recv()
		return stream, err
	}
	for _, stranger := range []identity.Identity{
		{Role: identity.Application, Name: "application_1_0002", Attempt: 2},
		{Role: identity.Application, Name: own.Name, Attempt: 1},
	} {
		if _, err := call(stranger, 7); status.Code(err) != codes.PermissionDenied {
			t.Errorf("%+v got %v", stranger, err)
		}
	}
	stream, err := call(own, 7)
	if err != nil {
		t.Fatal(err)
	}
	for _, container := range []uint64{7, 8} {
		if _, err := call(own, container); !errors.Is(err, io.EOF) {
			t.Errorf("an unexpected hello from container %d got %v", container, err)
		}
	}
	server.disconnect(7)
	if _, err := stream.Recv(); !errors.Is(err, io.EOF) {
		t.Errorf("after the hang-up the worker got %v", err)
	}
}
