package consensus

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"time"
)

const (
	// raftPreface is sent ahead of TLS, whose own first byte is never this.
	raftPreface     = 'R'
	prefacePatience = 10 * time.Second
	acceptPause     = 50 * time.Millisecond
)

// Split lets Raft share a port with a TLS server. It hands out connections until
// listener is closed, which is the caller's to do.
func Split(listener net.Listener) (forRaft, forOthers net.Listener) {
	open, closeAll := context.WithCancel(context.Background())
	raftSide, otherSide := newBranch(open, listener.Addr()), newBranch(open, listener.Addr())
	go func() {
		defer closeAll()
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // Out of descriptors, most likely.
				time.Sleep(acceptPause)
			default:
				go route(open, conn, raftSide, otherSide)
			}
		}
	}()
	return raftSide, otherSide
}

func route(open context.Context, conn net.Conn, raftSide, otherSide *branch) {
	waiting, cancel := context.WithTimeout(open, prefacePatience)
	defer cancel()
	keep := context.AfterFunc(waiting, func() { conn.Close() })
	first := make([]byte, 1)
	_, err := io.ReadFull(conn, first)
	switch inTime := keep(); {
	case err != nil || !inTime:
		conn.Close()
	case first[0] == raftPreface:
		raftSide.deliver(conn)
	default:
		otherSide.deliver(replayedConn{Conn: conn, all: io.MultiReader(bytes.NewReader(first), conn)})
	}
}

type replayedConn struct {
	net.Conn
	all io.Reader
}

func (c replayedConn) Read(p []byte) (int, error) { return c.all.Read(p) }

type branch struct {
	addr  net.Addr
	conns chan net.Conn
	open  context.Context
	close context.CancelFunc
}

func newBranch(parent context.Context, addr net.Addr) *branch {
	b := &branch{addr: addr, conns: make(chan net.Conn)}
	b.open, b.close = context.WithCancel(parent)
	return b
}

func (b *branch) deliver(conn net.Conn) {
	select {
	case b.conns <- conn:
	case <-b.open.Done():
		conn.Close()
	}
}

func (b *branch) Accept() (net.Conn, error) {
	select {
	case conn := <-b.conns:
		return conn, nil
	case <-b.open.Done():
		return nil, net.ErrClosed
	}
}

func (b *branch) Addr() net.Addr { return b.addr }

func (b *branch) Close() error {
	b.close()
	return nil
}
