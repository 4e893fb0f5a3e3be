package server

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

// attemptLifetime outlasts any application. It is the end of its attempt that
// takes the power out of a certificate.
const attemptLifetime = 5 * 365 * 24 * time.Hour

type trackerService struct {
	heddlev1.UnsafeTrackerServiceServer
	*Server
}

func (s trackerService) Connect(stream grpc.BidiStreamingServer[heddlev1.NodeReport, heddlev1.NodeOrders]) error {
	name, told := rpc.Caller(stream.Context()).Name, nodeTrust{holder: rpc.Holder(stream.Context())}
	return conversation[heddlev1.NodeReport, heddlev1.NodeOrders, *leader.NodeLink]{
		connect: func(l *leader.Leader, first *heddlev1.NodeReport, out leader.Stream[heddlev1.NodeOrders]) *leader.NodeLink {
			return l.ConnectNode(name, first.GetHello(), out)
		},
		receive: (*leader.Leader).NodeReport,
		gone:    (*leader.Leader).NodeGone,
		paced:   func(pace uint32) *heddlev1.NodeOrders { return &heddlev1.NodeOrders{Pace: pace} },
		send: func(orders *heddlev1.NodeOrders) error {
			if err := cmp.Or(s.updateTrust(&told, orders), s.addSecrets(orders)); err != nil {
				return status.Error(codes.Unavailable, err.Error())
			}
			return stream.Send(orders)
		},
	}.hold(s.Replica, stream)
}

// addSecrets gives each ApplicationMaster its credentials and environment.
func (s trackerService) addSecrets(orders *heddlev1.NodeOrders) (err error) {
	for _, assigned := range orders.GetAssigned() {
		if assigned.GetLaunch() == nil {
			continue
		}
		id := identity.Identity{
			Role: identity.Application, Name: assigned.GetContainer().GetApplicationId(), Attempt: assigned.GetContainer().GetAttempt(),
		}
		if assigned.Credentials, err = s.Authority.Issue(id, attemptLifetime); err != nil {
			return err
		}
		assigned.Launch = s.gate.Unsealed(assigned.GetLaunch())
	}
	return nil
}

type masterService struct {
	heddlev1.UnsafeMasterServiceServer
	*Server
}

func (s masterService) Connect(stream grpc.BidiStreamingServer[heddlev1.MasterUpdate, heddlev1.MasterOrders]) error {
	caller := rpc.Caller(stream.Context())
	return conversation[heddlev1.MasterUpdate, heddlev1.MasterOrders, *leader.MasterLink]{
		connect: func(l *leader.Leader, first *heddlev1.MasterUpdate, out leader.Stream[heddlev1.MasterOrders]) *leader.MasterLink {
			return l.ConnectMaster(caller, first.GetHello(), out)
		},
		receive: (*leader.Leader).MasterUpdate,
		gone:    (*leader.Leader).MasterGone,
		paced:   func(pace uint32) *heddlev1.MasterOrders { return &heddlev1.MasterOrders{Pace: pace} },
		send: func(orders *heddlev1.MasterOrders) error {
			if welcome := orders.GetWelcome(); welcome != nil {
				welcome.Spec = proto.CloneOf(welcome.GetSpec())
				welcome.Spec.Master = s.gate.Unsealed(welcome.Spec.GetMaster())
			}
			return stream.Send(orders)
		},
	}.hold(s.Replica, stream)
}

func (s masterService) Claim(ctx context.Context, request *heddlev1.ClaimRequest) (*heddlev1.ClaimResponse, error) {
	return replica.Call(ctx, s.Replica, func(l *leader.Leader, reply func(*heddlev1.ClaimResponse, error)) {
		l.Claim(rpc.Caller(ctx), request.GetName(), reply)
	})
}

func (s masterService) Decide(ctx context.Context, proposal *heddlev1.Decision) (*heddlev1.Decision, error) {
	return replica.Call(ctx, s.Replica, func(l *leader.Leader, reply func(*heddlev1.Decision, error)) {
		l.Decide(rpc.Caller(ctx), proposal, reply)
	})
}

func (s masterService) Finish(ctx context.Context, request *heddlev1.FinishRequest) (*heddlev1.FinishResponse, error) {
	return replica.Call(ctx, s.Replica, func(l *leader.Leader, reply func(*heddlev1.FinishResponse, error)) {
		l.Finish(rpc.Caller(ctx), request, reply)
	})
}
