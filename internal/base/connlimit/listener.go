package connlimit

import "net"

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
