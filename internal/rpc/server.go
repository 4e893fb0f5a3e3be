// Package rpc makes gRPC servers and connections that authenticate both ends.
package rpc

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/internal/identity"
)

// Access gives the one role that may call each service ("heddle.v1.NodeService")
// or, overriding that, each method ("/heddle.v1.NodeService/ReadLogs"). What it
// does not list, nobody may call.
type Access map[string]identity.Role

// NewServer makes a server that enforces access.
func NewServer(own *identity.Credentials, access Access, options ...grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.Creds(credentials.NewTLS(own.ServerTLS(slices.Collect(maps.Values(access))...))),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxRecvMsgSize(maxMessageSize),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2, PermitWithoutStream: true}),
		grpc.ChainUnaryInterceptor(access.guardUnary),
		grpc.ChainStreamInterceptor(access.guardStream),
	}, options...)...)
}

// Caller is who made the call that ctx belongs to. Outside a handler of a server
// from [NewServer] it is the zero identity, which has no role.
func Caller(ctx context.Context) identity.Identity {
	caller, ok := peer.FromContext(ctx)
	if !ok {
		return identity.Identity{}
	}
	info, ok := caller.AuthInfo.(credentials.TLSInfo)
	if !ok || len(info.State.VerifiedChains) == 0 {
		return identity.Identity{}
	}
	id, _ := identity.Of(info.State.VerifiedChains[0][0]) // The handshake checked it.
	return id
}

func (a Access) check(ctx context.Context, method string) error {
	role, listed := a[method]
	if !listed {
		service, _, _ := strings.Cut(strings.TrimPrefix(method, "/"), "/")
		role, listed = a[service]
	}
	if caller := Caller(ctx); !listed || caller.Role != role {
		return status.Errorf(codes.PermissionDenied, "%s may not call %s", caller, method)
	}
	return checkProtocols(ctx)
}

func (a Access) guardUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if err := a.check(ctx, info.FullMethod); err != nil {
		return nil, err
	}
	return next(ctx, request)
}

func (a Access) guardStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	if err := a.check(stream.Context(), info.FullMethod); err != nil {
		return err
	}
	return next(server, stream)
}
