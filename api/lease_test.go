package api

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/ledger"
)

func TestALeaseGivesUpOnANodeThatOnlyItCannotReach(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	container := &Container{
		credentials: identitytest.New(t).Credentials(identity.Identity{Role: identity.Application, Name: "application_1_0001", Attempt: 1}),
		timeout:     time.Millisecond, nodes: map[nodeKey]*grpc.ClientConn{},
	}
	defer container.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	address := listener.Addr().String()
	lease := &Lease{
		master: &Master{container: container, link: ctx, ledger: ledger.New()}, life: ctx,
		grant: &heddlev1.Grant{Container: &heddlev1.Container{Id: 2, Node: &heddlev1.NodeRef{Name: "node-1", Address: address}}},
	}

	want := "could not reach " + address
	if _, err := lease.ReservePorts(ctx, 1); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("reserving ports gave %v", err)
	}
	if exit := lease.Run(ctx, new(heddlev1.Launch)); exit.GetCause() != heddlev1.ExitCause_EXIT_CAUSE_LOST ||
		!strings.Contains(exit.GetDiagnostics(), want) {
		t.Errorf("running gave %v", exit)
	}
}
