package server

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

const maxSecret = 64 << 10

func (s clientService) SetSecret(ctx context.Context, request *heddlev1.SetSecretRequest) (*heddlev1.SetSecretResponse, error) {
	if size := len(request.GetSecret()); size > maxSecret {
		return nil, status.Errorf(codes.InvalidArgument, "the secret takes %s, but the limit is %s", units.Bytes(size), units.Bytes(maxSecret))
	}
	sealed := s.Authority.Seal(request.GetSecret())
	return replica.Call(ctx, s.Replica, func(l *leader.Leader, reply func(*heddlev1.SetSecretResponse, error)) {
		l.SetSecret(rpc.Caller(ctx).Name, request.GetId(), request.GetChangeId(), sealed, reply)
	})
}

func (s masterService) GetSecret(ctx context.Context, _ *heddlev1.GetSecretRequest) (*heddlev1.GetSecretResponse, error) {
	sealed, err := replica.Ask(ctx, s.Replica, (*leader.Leader).SealedSecret, rpc.Caller(ctx))
	if err != nil || len(sealed) == 0 {
		return new(heddlev1.GetSecretResponse), err
	}
	secret, err := s.Authority.Open(sealed)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, "the application's secret was encrypted under a signing key that has been retired")
	}
	return &heddlev1.GetSecretResponse{Secret: secret}, nil
}
