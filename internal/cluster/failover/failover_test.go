package failover_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

var errFollower = status.Error(codes.Unavailable, "not the leader")

// A voter welcomes streams with its term, and then says no more. With no term it
// is a follower.
type voter struct {
	heddlev1.UnimplementedMasterServiceServer
	term atomic.Uint64
}

func (v *voter) Claim(_ context.Context, request *heddlev1.ClaimRequest) (*heddlev1.ClaimResponse, error) {
	switch {
	case v.term.Load() == 0:
		return nil, errFollower
	case request.GetName() == "taken":
		return nil, status.Error(codes.AlreadyExists, "taken")
	default:
		return &heddlev1.ClaimResponse{}, nil
	}
}

func (v *voter) Connect(stream heddlev1.MasterService_ConnectServer) error {
	term := v.term.Swap(0)
	if term == 0 {
		return errFollower
	}
	err := stream.Send(&heddlev1.MasterOrders{Welcome: &heddlev1.MasterWelcome{Term: term}})
	<-stream.Context().Done()
	return err
}

// dial reaches a server for each voter. A nil one accepts connections and never answers.
func dial(t *testing.T, voters ...*voter) *failover.Leader {
	t.Helper()
	cluster := identitytest.New(t)
	var addresses []string
	for _, v := range voters {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { listener.Close() })
		addresses = append(addresses, listener.Addr().String())
		if v != nil {
			own := cluster.Credentials(identity.Identity{Role: identity.ResourceManager, Name: "rm"})
			server := rpc.NewServer(own, rpc.Access{"heddle.v1.MasterService": identity.User})
			heddlev1.RegisterMasterServiceServer(server, v)
			go func() { _ = server.Serve(listener) }()
			t.Cleanup(server.Stop)
		}
	}
	leader, err := failover.Dial(addresses, cluster.Credentials(identity.Identity{Role: identity.User, Name: "analyst"}))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { leader.Close() })
	return leader
}

func claim(name string) failover.Try[*heddlev1.ClaimResponse] {
	return func(ctx context.Context, conn grpc.ClientConnInterface) (*heddlev1.ClaimResponse, error) {
		return heddlev1.NewMasterServiceClient(conn).Claim(ctx, &heddlev1.ClaimRequest{Name: name})
	}
}

func TestCallPassesSilentServersAndFollowers(t *testing.T) {
	leading := new(voter)
	leading.term.Store(1)
	leader := dial(t, nil, new(voter), leading)
	if _, err := failover.Call(t.Context(), leader, claim("free")); err != nil {
		t.Error(err)
	}
	if _, err := failover.Call(t.Context(), leader, claim("taken")); status.Code(err) != codes.AlreadyExists {
		t.Errorf("the leader's refusal came back as %v", err)
	}
}

func TestNoLeaderSaysWhatEachServerDid(t *testing.T) {
	_, closeStream, err := failover.Open(t.Context(), dial(t, new(voter), nil), 2*time.Second, claim("free"))
	closeStream()
	if !errors.Is(err, failover.ErrNoLeader) || !strings.Contains(err.Error(), "not the leader") ||
		!strings.Contains(err.Error(), "no answer") {
		t.Errorf("got %v", err)
	}
}

func TestLinkLeavesASilentLeader(t *testing.T) {
	first, second := new(voter), new(voter)
	first.term.Store(1)
	errFollowed := errors.New("welcomed by the successor")
	var broken error
	err := failover.Link[heddlev1.MasterUpdate, heddlev1.MasterOrders]{
		Open: func(ctx context.Context, conn grpc.ClientConnInterface) (heddlev1.MasterService_ConnectClient, error) {
			return heddlev1.NewMasterServiceClient(conn).Connect(ctx)
		},
		Hello: func() *heddlev1.MasterUpdate { return new(heddlev1.MasterUpdate) },
		Next:  func() *heddlev1.MasterUpdate { return new(heddlev1.MasterUpdate) },
		Receive: func(orders *heddlev1.MasterOrders) error {
			if orders.GetWelcome().GetTerm() == 2 {
				return errFollowed
			}
			return nil
		},
		Broken: func(err error) {
			broken = err
			second.term.Store(2)
		},
	}.Run(t.Context(), dial(t, first, second))
	if !errors.Is(err, errFollowed) || broken == nil || !strings.Contains(broken.Error(), "silent") {
		t.Errorf("the link broke with %v and ended with %v", broken, err)
	}
}
