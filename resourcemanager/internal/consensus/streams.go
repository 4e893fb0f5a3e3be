package consensus

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/internal/identity"
)

// A streamLayer gives Raft the connections on which both ends have proved who
// they are, and found that they can work together.
type streamLayer struct {
	*branch
	config Config
	// join stores the history of the first cluster that calls a newcomer.
	join func(history) error
	// superseded receives why this member must stop.
	superseded chan error

	mu      sync.Mutex
	history history
	builds  map[string]Build
	// objections has the last one logged against each caller.
	objections map[string]string
}

func newStreamLayer(config Config, own history, join func(history) error) *streamLayer {
	return &streamLayer{
		branch: newBranch(context.Background(), nameAddr(config.self().server().Address)), config: config, join: join, history: own,
		superseded: make(chan error, 1), builds: map[string]Build{}, objections: map[string]string{},
	}
}

type nameAddr string

func (nameAddr) Network() string  { return "tcp" }
func (a nameAddr) String() string { return string(a) }

// serve takes calls until the layer is closed.
func (s *streamLayer) serve(begun func() bool) {
	context.AfterFunc(s.open, func() { s.config.Listener.Close() })
	for conn, err := s.config.Listener.Accept(); err == nil; conn, err = s.config.Listener.Accept() {
		go func() {
			tracked := s.track(conn)
			secure := tls.Server(tracked, s.config.Credentials.ServerTLS(identity.ResourceManager))
			defer secure.Close()
			if s.answer(secure, begun) == nil {
				s.deliver(secure)
				s.config.Credentials.AwaitLapse(tracked.open, secure.ConnectionState())
			}
		}()
	}
}

func (s *streamLayer) answer(conn *tls.Conn, begun func() bool) error {
	// Raft reads with no deadline, so a caller that never proves itself would stay for good.
	defer time.AfterFunc(callTimeout, func() { conn.NetConn().Close() }).Stop()
	theirs, err := readGreeting(conn)
	if err != nil {
		return err
	}
	caller := peerName(conn)
	s.mu.Lock()
	if s.history == (history{}) && s.join(theirs.History) == nil {
		s.history = theirs.History
	}
	s.mu.Unlock()
	own := s.greeting()
	own.Begun = begun()
	// The caller is answered in any case, so that it too can tell what is wrong.
	if err := own.write(conn); err != nil {
		return err
	}
	return s.judge(own, theirs, caller)
}

func (s *streamLayer) greeting() greeting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return greeting{Build: s.config.Build, History: s.history}
}

// judge notes what a peer has said, and logs each new objection to it.
func (s *streamLayer) judge(own, theirs greeting, peer string) error {
	err := own.accepts(theirs, peer)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.builds[peer] = theirs.Build
	if err == nil {
		delete(s.objections, peer)
	} else if s.objections[peer] != err.Error() {
		s.objections[peer] = err.Error()
		s.config.Log.Error("cannot work with a ResourceManager", "reason", err)
	}
	return err
}

func (s *streamLayer) buildOf(name string) Build {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.builds[name]
}

// Dial is Raft's call to a member.
func (s *streamLayer) Dial(target raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	conn, _, err := s.meet(s.open, s.config.memberAt(target))
	s.stopIfSuperseded(err)
	return conn, err
}

func (s *streamLayer) stopIfSuperseded(err error) {
	if errors.Is(err, errSuperseded) {
		select {
		case s.superseded <- fmt.Errorf("%w: on this host, empty %s and set join: true, and then run heddle cluster add", err, s.config.Dir):
		default:
		}
	}
}

// meet connects to a ResourceManager and exchanges greetings.
func (s *streamLayer) meet(ctx context.Context, peer Member) (_ net.Conn, theirs greeting, _ error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	conn, err := s.connect(ctx, peer)
	if err != nil {
		return nil, theirs, fmt.Errorf("connect to %s at %s: %w", peer.Name, peer.Address, err)
	}
	defer context.AfterFunc(ctx, func() { conn.NetConn().Close() })()
	own := s.greeting()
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
