package rpc

import (
	"context"
	"crypto/tls"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/internal/base/version"
	"github.com/heddle/heddle/internal/cluster/identity"
)

// actForKey is binary because a name need not be ASCII.
const actForKey = "heddle-act-for-bin"

type callerKey struct{}

// Caller is who made the call that ctx belongs to. Outside a handler of a server
// from [NewServer] it is the zero identity, which has no role.
func Caller(ctx context.Context) identity.Identity {
	if standIn, ok := ctx.Value(callerKey{}).(identity.Identity); ok {
		return standIn
	}
	return Holder(ctx).Identity
}

// Holder is what the caller's certificate says.
func Holder(ctx context.Context) identity.Holder {
	state := connectionOf(ctx)
	if len(state.VerifiedChains) == 0 {
		return identity.Holder{}
	}
	h, _ := identity.HolderOf(state.PeerCertificates[0]) // The handshake checked it.
	return h
}

func connectionOf(ctx context.Context) tls.ConnectionState {
	if caller, ok := peer.FromContext(ctx); ok {
		if info, ok := caller.AuthInfo.(credentials.TLSInfo); ok {
			return info.State
		}
	}
	return tls.ConnectionState{}
}

// ActsFor is the user for whom the caller asks to act, if any. That has no effect
// until the server grants it with [WithCaller].
func ActsFor(ctx context.Context) (user string, asked bool) {
	if values := metadata.ValueFromIncomingContext(ctx, actForKey); len(values) > 0 {
		return values[0], true
	}
	return "", false
}

// WithCaller makes [Caller] return caller.
func WithCaller(ctx context.Context, caller identity.Identity) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

const (
	protocolKey    = "heddle-protocols"
	protocolFormat = "%d-%d"
)

// callMetadata is sent with every call of a connection.
type callMetadata map[string]string

func stateProtocols() callMetadata {
	own := version.Protocols()
	return callMetadata{protocolKey: fmt.Sprintf(protocolFormat, own.Oldest, own.Newest)}
}

func (m callMetadata) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return m, nil
}

func (callMetadata) RequireTransportSecurity() bool { return true }

// checkProtocols refuses a caller that has no protocol in common with this build.
// One that states none, as generated clients do, speaks the first.
func checkProtocols(ctx context.Context) error {
	caller := version.Range{Oldest: 1, Newest: 1}
	for _, stated := range metadata.ValueFromIncomingContext(ctx, protocolKey) {
		if _, err := fmt.Sscanf(stated, protocolFormat, &caller.Oldest, &caller.Newest); err != nil {
			return status.Errorf(codes.InvalidArgument, "%s is %.40q, but must be the oldest and the newest, as in 1-2", protocolKey, stated)
		}
	}
	if err := version.Protocols().Meet("the server", caller, "the caller"); err != nil {
		return status.Error(codes.FailedPrecondition, err.Error())
	}
	return nil
}
