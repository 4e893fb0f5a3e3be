package server

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/identity"
	"github.com/heddle/heddle/internal/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

func (s clientService) Submit(ctx context.Context, request *heddlev1.SubmitRequest) (*heddlev1.SubmitResponse, error) {
	if err := leader.CheckSubmission(request); err != nil {
		return nil, err
	}
	if err := s.requireFiles(ctx, request.GetSpec().GetMaster().GetFiles()); err != nil {
		return nil, err
	}
	if err := s.sealEnvironment(request.GetSpec().GetMaster()); err != nil {
		return nil, err
	}
	caller := rpc.Caller(ctx)
	return replica.Call(ctx, s.Replica, func(l *leader.Leader, reply func(*heddlev1.SubmitResponse, error)) {
		if err := s.admit(caller, l.State(), request); err != nil {
			reply(nil, err)
		} else {
			l.Submit(caller.Name, request, reply)
		}
	})
}

// admit runs on the replica's goroutine. It lets a retry through, whose caller
// must not hear that a running application was refused.
func (s *Server) admit(caller identity.Identity, current *state.State, request *heddlev1.SubmitRequest) error {
	if current.HasRequest(caller.Name, request.GetRequestId()) {
		return nil
	}
	if err := s.CheckSubmitter(caller, current.Queues(), cmp.Or(request.GetSpec().GetQueue(), state.DefaultQueue)); err != nil {
		return err
	}
	holder := cmp.Or(caller.Proxy, caller.Name)
	if s.allowances[holder] == nil {
		s.allowances[holder] = rate.NewLimiter(rate.Limit(float64(s.MaxSubmissionsPerHour)/time.Hour.Seconds()), s.MaxSubmissionsPerHour)
	}
	if !s.allowances[holder].Allow() {
		return status.Errorf(codes.ResourceExhausted, "%s has used up the %d submissions that are the cluster's maxSubmissionsPerHour; try again later", holder, s.MaxSubmissionsPerHour)
	}
	return nil
}
