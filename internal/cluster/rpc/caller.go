package rpc

import (
	"context"
	"crypto/tls"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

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
