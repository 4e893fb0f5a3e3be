// Package connlimit bounds the connections that a server holds for callers who
// have not shown who they are, so that a flood of them keeps nobody else out.
package connlimit

import (
	"net"
	"slices"
	"sync"
	"time"
)

// Handshakes is how many connections may be at one step of proving themselves.
const Handshakes = 4096

// grace is the time that a connection has before it must make way for an equal.
// Without it, many callers that connect at once would cut off each other's handshakes
// and none would finish.
const grace = 2 * time.Second

// A Limiter is safe for concurrent use.
type Limiter struct {
	limit int
	now   func() time.Time

	mu     sync.Mutex
	count  int
	byHost map[string][]*held // Oldest first.
}

type held struct {
	conn  net.Conn
	host  string
	since time.Time
}

// New returns a limiter of so many connections.
func New(limit int) *Limiter {
	return &Limiter{limit: limit, now: time.Now, byHost: map[string][]*held{}}
}

// Hold counts conn until release is called. At the limit it closes the oldest
// connection of the host that has the most. If that one is young and its host
// has no more than conn's would, it closes conn instead.
func (l *Limiter) Hold(conn net.Conn) (release func()) {
	host, _, _ := net.SplitHostPort(conn.RemoteAddr().String()) // Callers with no host count as one.
	h := &held{conn: conn, host: host, since: l.now()}
	if closed := l.add(h); closed != nil {
		closed.conn.Close()
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.remove(h)
	}
}

// add returns the connection that is one too many, if there is one.
func (l *Limiter) add(h *held) (excess *held) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.count >= l.limit {
		most := l.busiest()
		if len(most) <= len(l.byHost[h.host])+1 && h.since.Sub(most[0].since) < grace {
			return h
		}
		excess = most[0]
		l.remove(excess)
	}
	l.byHost[h.host] = append(l.byHost[h.host], h)
	l.count++
	return excess
}

// busiest returns the connections of the host that has the most, and among
// equals the oldest.
func (l *Limiter) busiest() (most []*held) {
	for _, conns := range l.byHost {
		if len(conns) > len(most) || len(conns) == len(most) && conns[0].since.Before(most[0].since) {
			most = conns
		}
	}
	return most
}

func (l *Limiter) remove(h *held) {
	conns := l.byHost[h.host]
	at := slices.Index(conns, h)
	if at < 0 {
		return
	}
	l.count--
	if len(conns) == 1 {
		delete(l.byHost, h.host)
	} else {
		l.byHost[h.host] = slices.Delete(conns, at, at+1)
	}
}

// Listener holds each connection of inner until it is closed.
func (l *Limiter) Listener(inner net.Listener) net.Listener { return listener{inner, l} }

type listener struct {
	net.Listener
	limiter *Limiter
}

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return OnClose(conn, l.limiter.Hold(conn)), nil
}

// OnClose returns conn with a Close that first calls release.
func OnClose(conn net.Conn, release func()) net.Conn { return heldConn{conn, release} }

type heldConn struct {
	net.Conn
	release func()
}

func (c heldConn) Close() error {
	c.release()
	return c.Conn.Close()
}
