package server

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/identity"
	"github.com/heddle/heddle/internal/rpc"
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
	now := time.Now()
	bearer := identity.Bearer{Identity: rpc.Caller(ctx), Expires: now.Add(min(lifetime, certificateExpiry(ctx).Sub(now)))}
	if request.GetSignIn() {
		bearer.RedeemBy = now.Add(ticketLifetime)
	}
	return &heddlev1.Token{Secret: s.Authority.SignBearer(bearer), Expires: timestamppb.New(bearer.Expires)}, nil
}

func certificateExpiry(ctx context.Context) time.Time {
	if caller, ok := peer.FromContext(ctx); ok {
		if info, ok := caller.AuthInfo.(credentials.TLSInfo); ok && len(info.State.PeerCertificates) > 0 {
			return info.State.PeerCertificates[0].NotAfter
		}
	}
	return time.Time{}
}
