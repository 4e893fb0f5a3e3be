package consensus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/internal/identity"
)

const (
	callTimeout = 3 * time.Second
	resendPause = 50 * time.Millisecond
	idleConns   = 3
)

// transport embeds Raft's own by its concrete type, which keeps pre-vote on.
type transport struct {
	*raft.NetworkTransport
	raft atomic.Pointer[raft.Raft]

	mu       sync.Mutex
	answered map[string]time.Time
}

func newTransport(config Config, logger hclog.Logger) *transport {
	layer := &streamLayer{config: config}
	layer.open, layer.cut = context.WithCancel(context.Background())
	return &transport{answered: map[string]time.Time{}, NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: layer, Logger: logger, MaxPool: idleConns, Timeout: callTimeout, MsgpackUseNewTimeFormat: true,
		// This turns off Raft's pipeline, which stops reading answers at the first
		// refusal. Its sender can then block for good, and with it both that
		// voter's replication and any shutdown. Entries are still sent in batches.
		MaxRPCsInFlight: 1,
	})}
}

// AppendEntries keeps resending entries for as long as the term lasts. Left to
// itself Raft backs off for up to ten seconds, during which a voter that has
// returned is no help to the quorum.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	isHeartbeat := request.PrevLogEntry == 0 && len(request.Entries) == 0
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, response)
		if err == nil {
			t.mu.Lock()
			t.answered[string(id)] = time.Now()
			t.mu.Unlock()
			return nil
		}
		if r := t.raft.Load(); isHeartbeat || r == nil || r.State() != raft.Leader || r.CurrentTerm() != request.Term {
			return err
		}
		time.Sleep(resendPause)
	}
}

func (t *transport) silence(name string) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	return time.Since(t.answered[name])
}

// A streamLayer makes Raft's connections, which it addresses by name.
type streamLayer struct {
	config Config
	open   context.Context
	cut    context.CancelFunc
}

type nameAddr string

func (nameAddr) Network() string  { return "tcp" }
func (a nameAddr) String() string { return string(a) }

func (s *streamLayer) Addr() net.Addr { return nameAddr(s.config.Credentials.Name) }

func (s *streamLayer) Close() error {
	s.cut()
	return s.config.Listener.Close()
}

func (s *streamLayer) Accept() (net.Conn, error) {
	conn, err := s.config.Listener.Accept()
	if err != nil {
		return nil, err
	}
	// Raft reads with no deadline, so a caller that never proves itself would stay for good.
	secure := tls.Server(s.track(conn), s.config.Credentials.ServerTLS(identity.ResourceManager))
	go func() {
		unproven := time.AfterFunc(callTimeout, func() { conn.Close() })
		defer unproven.Stop()
		_ = secure.Handshake() // Raft's first read gets the same error.
	}()
	return secure, nil
}

func (s *streamLayer) Dial(target raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.open, timeout)
	defer cancel()
	address := s.config.Addresses[string(target)]
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	secure := tls.Client(s.track(conn), s.config.Credentials.ClientTLS(identity.ResourceManager))
	if _, err = conn.Write([]byte{raftPreface}); err == nil {
		err = secure.HandshakeContext(ctx)
	}
	if err == nil {
		err = requireName(secure, string(target))
	}
	if err != nil {
		secure.Close()
		return nil, fmt.Errorf("connect to %s at %s: %w", target, address, err)
	}
	return secure, nil
}

// requireName keeps a mistaken address from counting one voter twice.
func requireName(conn *tls.Conn, name string) error {
	peer, err := identity.Of(conn.ConnectionState().PeerCertificates[0])
	if err == nil && peer.Name != name {
		return errors.New("the ResourceManager there is " + peer.Name)
	}
	return err
}

// track has conn closed along with the layer.
func (s *streamLayer) track(conn net.Conn) net.Conn {
	return trackedConn{Conn: conn, untrack: context.AfterFunc(s.open, func() { conn.Close() })}
}

type trackedConn struct {
	net.Conn
	untrack func() bool
}

func (c trackedConn) Close() error {
	c.untrack()
	return c.Conn.Close()
}
