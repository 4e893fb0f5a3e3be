package rpc

import (
	"crypto/tls"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/keepalive"

	"github.com/heddle/heddle/internal/cluster/identity"
)

const (
	maxMessageSize = 16 << 20
	// ChunkSize is how much of a file one message of a stream should carry.
	ChunkSize = 256 << 10
	// Window is how much may be in flight on a connection of small messages. Unless
	// it is fixed, gRPC follows nearly each one with a ping to measure the link.
	Window = 2 << 20

	// handshakeTimeout is also how long a frozen caller can keep a server from stopping.
	handshakeTimeout = 5 * time.Second

	// Pings only clear away dead connections. Failures are found by heartbeats.
	pingAfter   = 10 * time.Second
	pingTimeout = 20 * time.Second
)

// WithShortKeepalive has a connection replaced once its packets have gone unanswered
// for a few seconds. Otherwise TCP backs off, and after a partition the connection
// stays dead for up to as long again. It is for calls that can all be repeated.
func WithShortKeepalive() grpc.DialOption {
	// On Linux gRPC also makes this timeout the socket's TCP_USER_TIMEOUT.
	return grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: 3 * time.Second})
}

// Dial prepares a connection to any server of the given role. It connects on
// first use. Nodes are not equals, so a call to one needs [DialNamed].
func Dial(address string, own *identity.Credentials, server identity.Role, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	return dial(address, newLiveTLS(own, func() *tls.Config { return own.ClientTLS(server) }), options)
}

// DialNamed is [Dial] for one server, which must show its own credentials.
func DialNamed(address string, own *identity.Credentials, server identity.Identity) (*grpc.ClientConn, error) {
	if server.Name == "" {
		return nil, fmt.Errorf("connect to %s: the name of the %s there is not known", address, server.Role)
	}
	return dial(address, newLiveTLS(own, func() *tls.Config { return own.ClientTLSFor(server) }), nil)
}

func dial(address string, transport liveTLS, options []grpc.DialOption) (*grpc.ClientConn, error) {
	// gRPC's own back-off reaches two minutes, for which a server that came
	// back would go unnoticed.
	retry := backoff.DefaultConfig
	retry.BaseDelay, retry.MaxDelay = 20*time.Millisecond, 500*time.Millisecond
	stated := stateProtocols()
	if user := transport.own.ActFor; user != "" {
		stated[actForKey] = user
	}
	// passthrough resolves the name at each connect; the default caches it.
	conn, err := grpc.NewClient("passthrough:///"+address, append([]grpc.DialOption{
		grpc.WithTransportCredentials(transport),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: handshakeTimeout}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessageSize)),
		grpc.WithPerRPCCredentials(stated),
		grpc.WithNoProxy(),
	}, options...)...)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", address, err)
	}
	return conn, nil
}
