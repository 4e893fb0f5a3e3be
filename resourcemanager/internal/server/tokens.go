package server

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

// ticketLifetime is short because a ticket travels in a link.
const ticketLifetime = 2 * time.Minute

func (s clientService) IssueToken(ctx context.Context, request *heddlev1.IssueTokenRequest) (*heddlev1.Token, error) {
	lifetime := request.GetLifetime().AsDuration()
	if lifetime <= 0 {
		return nil, status.Error(codes.InvalidArgument, "a token's lifetime must be above zero")
	}
	if err := s.requireLead(ctx); err != nil {
		return nil, err
	}
	now, holder := time.Now(), rpc.Holder(ctx)
	bearer := identity.Bearer{Identity: holder.Identity, Enrolled: holder.Enrolled, Expires: now.Add(min(lifetime, holder.Expires.Sub(now)))}
	if front := request.GetFront(); front != "" {
		identifier, password := s.Authority.SignForFront(front, bearer)
		return &heddlev1.Token{Identifier: identifier, Password: password, Expires: timestamppb.New(bearer.Expires)}, nil
	}
	if request.GetSignIn() {
		bearer.RedeemBy = now.Add(ticketLifetime)
	}
	return &heddlev1.Token{Secret: s.Authority.SignBearer(bearer), Expires: timestamppb.New(bearer.Expires)}, nil
}

func (s clientService) GetSession(ctx context.Context, session *heddlev1.Session) (*heddlev1.SessionStatus, error) {
	return replica.Read(ctx, s.Replica, func(l *leader.Leader) (*heddlev1.SessionStatus, error) {
		return &heddlev1.SessionStatus{Ended: l.State().HasSessionEnded(rpc.Caller(ctx).Name, session.GetId())}, nil
	})
}

func (s clientService) EndSession(ctx context.Context, session *heddlev1.Session) (*heddlev1.SessionStatus, error) {
	return replica.Call(ctx, s.Replica, func(l *leader.Leader, reply func(*heddlev1.SessionStatus, error)) {
		l.EndSession(rpc.Caller(ctx).Name, session.GetId(), reply)
	})
}
