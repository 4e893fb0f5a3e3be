package consensus

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/internal/base/connlimit"
	"github.com/heddle/heddle/internal/cluster/identity"
)

// A greeter is the member behind a [streamLayer].
type greeter interface {
	describe(peer string) greeting
	hear(peer string, theirs greeting) error
	stopIfSuperseded(error)
}

var errNotEntered = errors.New("one of the two ResourceManagers takes no part in Raft yet")

// A streamLayer gives Raft the connections on which both ends have proved who
// they are, and found that they can work together.
type streamLayer struct {
	*branch
	config Config
	member greeter
	// entered is closed when Raft may have connections. Until then they carry only greetings.
	entered chan struct{}

	mu      sync.Mutex
	history history
	heard   map[string]greeting
	// objections has the last one logged against each caller.
	objections map[string]string
}

func newStreamLayer(ctx context.Context, config Config, own history, member greeter) *streamLayer {
	return &streamLayer{
		branch: newBranch(ctx, nameAddr(config.self().server().Address), make(chan net.Conn)), config: config, member: member,
		entered: make(chan struct{}), history: own, heard: map[string]greeting{}, objections: map[string]string{},
	}
}

type nameAddr string

func (nameAddr) Network() string  { return "tcp" }
func (a nameAddr) String() string { return string(a) }

// serve takes calls until the layer is closed.
func (s *streamLayer) serve() {
	context.AfterFunc(s.open, func() { s.config.Listener.Close() })
	unproven := connlimit.New(connlimit.Handshakes)
	for conn, err := s.config.Listener.Accept(); err == nil; conn, err = s.config.Listener.Accept() {
		go func() {
			tracked := s.track(conn)
			secure := tls.Server(tracked, s.config.Credentials.ServerTLS(identity.ResourceManager))
			defer secure.Close()
			release := unproven.Hold(tracked)
			err := s.answer(tracked.open, secure)
			release()
			if err == nil {
				s.deliver(secure)
				s.config.Credentials.AwaitLapse(tracked.open, secure.ConnectionState())
			}
		}()
	}
}

func (s *streamLayer) answer(ctx context.Context, conn *tls.Conn) error {
	// Raft reads with no deadline, so a caller that never proves itself would stay for good.
	defer time.AfterFunc(callTimeout, func() { conn.NetConn().Close() }).Stop()
	theirs, err := readGreeting(conn)
	if err != nil {
		return err
	}
	caller := peerName(conn)
	s.mu.Lock()
	s.history = cmp.Or(s.history, theirs.History)
	s.mu.Unlock()
	// The caller is answered in any case, so that it too can tell what is wrong.
	own := s.greeting(caller)
	if err := own.write(conn); err != nil {
		return err
	}
	if err := s.judge(own, theirs, caller); err != nil {
		return err
	}
	if own.isWaiting() {
		return errNotEntered
	}
	select {
	case <-s.entered:
		return nil
	case <-ctx.Done():
		return errNotEntered
	}
}

func (s *streamLayer) ownHistory() history {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.history
}

func (s *streamLayer) greeting(peer string) greeting {
	own := s.member.describe(peer)
	own.Build, own.History = s.config.Build, s.ownHistory()
	return own
}

// judge notes what a peer has said, and logs each new objection to it.
func (s *streamLayer) judge(own, theirs greeting, peer string) error {
	err := own.accepts(theirs, peer)
	s.mu.Lock()
	s.heard[peer] = theirs
	if err == nil {
		delete(s.objections, peer)
	} else if s.objections[peer] != err.Error() {
		s.objections[peer] = err.Error()
		s.config.Log.Error("cannot work with a ResourceManager", "reason", err)
	}
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return s.member.hear(peer, theirs)
}

func (s *streamLayer) lastGreeting(name string) greeting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heard[name]
}

// Dial is Raft's call to a member.
func (s *streamLayer) Dial(target raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	select {
	case <-s.entered:
	default:
		return nil, errNotEntered
	}
	conn, theirs, err := s.meet(s.open, s.config.memberAt(target), nil)
	s.member.stopIfSuperseded(err)
	if err == nil && theirs.isWaiting() {
		conn.Close()
		return nil, errNotEntered
	}
	return conn, err
}

// greet is [streamLayer.meet] for the greetings alone.
func (s *streamLayer) greet(ctx context.Context, peer Member, with *admission) (greeting, error) {
	conn, theirs, err := s.meet(ctx, peer, with)
	if err == nil {
		conn.Close()
	}
	return theirs, err
}

// meet connects to a ResourceManager and exchanges greetings.
func (s *streamLayer) meet(ctx context.Context, peer Member, with *admission) (_ net.Conn, theirs greeting, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := s.connect(ctx, peer)
	if err != nil {
		return nil, theirs, fmt.Errorf("connect to %s at %s: %w", peer.Name, peer.Address, err)
	}
	defer context.AfterFunc(ctx, func() { conn.NetConn().Close() })()
	own := s.greeting(peer.Name)
	own.Admission = with
	if err = own.write(conn); err == nil {
		theirs, err = readGreeting(conn)
	}
	if err == nil {
		err = s.judge(own, theirs, peer.Name)
	}
	if err != nil {
		conn.Close()
		return nil, theirs, err
	}
	return conn, theirs, nil
}

func (s *streamLayer) connect(ctx context.Context, peer Member) (*tls.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", peer.Address)
	if err != nil {
		return nil, err
	}
	secure := tls.Client(s.track(conn), s.config.Credentials.ClientTLS(identity.ResourceManager))
	if _, err = conn.Write([]byte{raftPreface}); err == nil {
		err = secure.HandshakeContext(ctx)
	}
	// A mistaken address must not count one voter twice.
	if err == nil && peerName(secure) != peer.Name {
		err = errors.New("the ResourceManager there is " + peerName(secure))
	}
	if err != nil {
		secure.Close()
		return nil, err
	}
	return secure, nil
}

func peerName(conn *tls.Conn) string {
	peer, _ := identity.Of(conn.ConnectionState().PeerCertificates[0]) // The handshake has checked it.
	return peer.Name
}

// track has conn closed along with the layer.
func (s *streamLayer) track(conn net.Conn) trackedConn {
	open, closed := context.WithCancel(s.open)
	context.AfterFunc(open, func() { conn.Close() })
	return trackedConn{conn, open, closed}
}

type trackedConn struct {
	net.Conn
	open   context.Context
	closed context.CancelFunc
}

func (c trackedConn) Close() error {
	defer c.closed()
	return c.Conn.Close()
}
