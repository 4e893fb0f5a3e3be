// Package rpc makes gRPC servers and connections that authenticate both ends.
package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/internal/base/connlimit"
	"github.com/heddle/heddle/internal/base/tally"
	"github.com/heddle/heddle/internal/cluster/identity"
)

// Access gives the one role that may call each service ("heddle.v1.NodeService")
// or, overriding that, each method ("/heddle.v1.NodeService/ReadLogs"). What it
// does not list, nobody may call.
type Access map[string]identity.Role

// How many calls and streams one caller may have open at a server. All of an
// application's containers are one caller.
const (
	maxUserCalls  = 20_000
	maxOtherCalls = 200_000
)

// NewServer makes a server that enforces access.
func NewServer(own *identity.Credentials, access Access, options ...grpc.ServerOption) *grpc.Server {
	return newServer(own, access, maxUserCalls, connlimit.Handshakes, options...)
}

func newServer(own *identity.Credentials, access Access, userCalls, handshakes int, options ...grpc.ServerOption) *grpc.Server {
	g := &guard{own: own, access: access, userCalls: userCalls, open: map[identity.Identity]int{}}
	callers := slices.Collect(maps.Values(access))
	transport := newLiveTLS(own, func() *tls.Config { return own.ServerTLS(callers...) })
	transport.unproven = connlimit.New(handshakes)
	for _, option := range options {
		if direct, ok := option.(*directServer); ok {
			transport.direct, direct.guard = direct, g
		}
	}
	return grpc.NewServer(append([]grpc.ServerOption{
		grpc.Creds(transport),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxRecvMsgSize(maxMessageSize),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: pingAfter / 2, PermitWithoutStream: true}),
		grpc.ChainUnaryInterceptor(g.unary),
		grpc.ChainStreamInterceptor(g.stream),
	}, options...)...)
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

// A guard stands before every handler of a server.
type guard struct {
	own       *identity.Credentials
	access    Access
	userCalls int

	mu   sync.Mutex
	open map[identity.Identity]int
}

func (g *guard) pass(ctx context.Context, method string, handle func() error) error {
	if err := g.own.Honours(Holder(ctx)); err != nil {
		return status.Error(codes.Unauthenticated, err.Error())
	}
	// The connection is about to be closed, and the next may bring renewed credentials.
	if err := g.own.Admits(connectionOf(ctx)); err != nil {
		return status.Error(codes.Unavailable, err.Error())
	}
	if err := g.access.check(ctx, method); err != nil {
		return err
	}
	caller, limit := Caller(ctx), maxOtherCalls
	if caller.Role == identity.User {
		limit = g.userCalls
	}
	defer g.count(caller, -1)
	if g.count(caller, 1) > limit {
		return status.Errorf(codes.ResourceExhausted, "%s has %d calls and streams open at %s, which is the limit", caller, limit, g.own.Name)
	}
	return handle()
}

func (g *guard) count(caller identity.Identity, change int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	tally.Add(g.open, caller, change)
	return g.open[caller]
}

func (g *guard) unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (response any, err error) {
	err = g.pass(ctx, info.FullMethod, func() error {
		response, err = next(ctx, request)
		return err
	})
	return response, err
}

func (g *guard) stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
	return g.pass(stream.Context(), info.FullMethod, func() error { return next(server, stream) })
}

// Serve runs server on listener. That it was stopped first is no failure.
func Serve(server *grpc.Server, listener net.Listener) error {
	if err := server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}
