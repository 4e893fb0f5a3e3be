package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/heddle/heddle/internal/cluster/identity"
)

const (
	// maxDirectCalls bounds the memory of a server's batches.
	maxDirectCalls = 128
	// A batch is sent once it has batchSize bytes, or with the first write after batchAge.
	batchSize = 256 << 10
	batchAge  = 100 * time.Millisecond
	// batchTimeout is how long the other end may take to read a batch, or to send its next bytes.
	batchTimeout = 2 * time.Minute
)

// A Direct is a way to make one call of a method on a TLS connection of its own,
// at the server's usual address. It is for large transfers, on which gRPC's copies
// and hand-overs between goroutines cost more than the encryption.
//
// A server that refuses such a call, or is too busy, just closes the connection.
// The caller then uses gRPC, which gives any reason.
type Direct struct {
	// Protocol is what the caller asks for in the handshake, by ALPN.
	Protocol string
	// Method is the gRPC method whose [Access] applies. A server's other interceptors do not run.
	Method string
	// LargeRequests has the caller gather its writes, as the server always does.
	LargeRequests bool
}

// A DirectHandler reads a request from conn and writes the answer. It finds the [Caller] in ctx.
type DirectHandler func(ctx context.Context, conn io.ReadWriter) error

// Handle is an option of [NewServer], which takes one at most. The calls are cut
// off when ctx ends, and the server's Stop waits for them.
func (d Direct) Handle(ctx context.Context, handler DirectHandler) grpc.ServerOption {
	return &directServer{Direct: d, ctx: ctx, handler: handler}
}

// Call connects to a server that must show its own credentials, and passes the
// connection to talk. Reads and writes fail once ctx has ended.
func (d Direct) Call(
	ctx context.Context, address string, own *identity.Credentials, server identity.Identity, talk func(io.ReadWriter) error,
) error {
	connecting, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(connecting, "tcp", address)
	if err != nil {
		return err
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	config := own.ClientTLSFor(server)
	config.NextProtos = []string{d.Protocol}
	records := &batchingConn{Conn: raw}
	conn := tls.Client(records, config)
	if err := conn.HandshakeContext(connecting); err != nil {
		return err
	}
	if d.LargeRequests {
		return records.batching(func() error { return talk(conn) })
	}
	return talk(conn)
}

type directServer struct {
	grpc.EmptyServerOption
	Direct
	ctx     context.Context //nolint:containedctx // gRPC passes none to a handshake.
	handler DirectHandler
	guard   *guard
	open    atomic.Int32
}

// serve answers the call on conn, whose TLS records go to records.
func (s *directServer) serve(conn net.Conn, records *batchingConn, info credentials.AuthInfo) {
	// This outlasts conn.Close, which writes, and so waits for a caller that does not read.
	defer context.AfterFunc(s.ctx, func() { records.Close() })()
	defer conn.Close()
	defer s.open.Add(-1)
	if s.open.Add(1) > maxDirectCalls {
		return
	}
	ctx := peer.NewContext(s.ctx, &peer.Peer{Addr: conn.RemoteAddr(), AuthInfo: info})
	// The two ends have agreed on s.Protocol, so their other protocols do not matter.
	ctx = metadata.NewIncomingContext(ctx, metadata.New(stateProtocols()))
	// After a failure, the caller finds the answer cut short.
	_ = s.guard.pass(ctx, s.Method, func() error {
		return records.batching(func() error { return s.handler(ctx, conn) })
	})
}

// A batchingConn can gather writes, since TLS makes one for each record of 16 KiB.
type batchingConn struct {
	net.Conn
	batch  []byte // nil while writes pass straight through
	sentAt time.Time
}

// A batch has room for the record that fills it.
var batches = sync.Pool{New: func() any { return new([batchSize + 32<<10]byte) }}

// batching gathers the writes of work.
func (c *batchingConn) batching(work func() error) error {
	buffer := batches.Get().(*[batchSize + 32<<10]byte)
	defer batches.Put(buffer)
	c.batch, c.sentAt = buffer[:0], time.Now()
	defer func() { c.batch = nil }()
	if err := work(); err != nil {
		return err
	}
	return c.flush()
}

func (c *batchingConn) Write(p []byte) (int, error) {
	if c.batch == nil {
		return c.Conn.Write(p)
	}
	c.batch = append(c.batch, p...)
	if len(c.batch) < batchSize && time.Since(c.sentAt) < batchAge {
		return len(p), nil
	}
	return len(p), c.flush()
}

// Read first sends what has been gathered, since the other end may be waiting for that.
func (c *batchingConn) Read(p []byte) (int, error) {
	if c.batch != nil {
		if err := errors.Join(c.flush(), c.SetReadDeadline(time.Now().Add(batchTimeout))); err != nil {
			return 0, err
		}
	}
	return c.Conn.Read(p)
}

func (c *batchingConn) flush() error {
	if len(c.batch) == 0 {
		return nil
	}
	if err := c.SetWriteDeadline(time.Now().Add(batchTimeout)); err != nil {
		return err
	}
	_, err := c.Conn.Write(c.batch)
	c.batch, c.sentAt = c.batch[:0], time.Now()
	return err
}
