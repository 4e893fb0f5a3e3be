package consensus

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/heddle/heddle/internal/base/connlimit"
)

const (
	// raftPreface is sent ahead of TLS, whose own first byte is never this.
	raftPreface    = 'R'
	prefaceTimeout = 10 * time.Second
	acceptPause    = 50 * time.Millisecond
)

// Split lets Raft share a port with a TLS server. It hands out connections until
// listener is closed, which is the caller's to do. Each result makes a listener,
// and can make another once that is closed.
func Split(listener net.Listener) (forRaft, forOthers func() net.Listener) {
	open, closeAll := context.WithCancel(context.Background())
	raftSide, otherSide := newBranch(open, listener.Addr(), make(chan net.Conn)), newBranch(open, listener.Addr(), make(chan net.Conn))
	go func() {
		defer closeAll()
		silent := connlimit.New(connlimit.Handshakes)
		for {
			conn, err := listener.Accept()
			switch {
			case errors.Is(err, net.ErrClosed):
				return
			case err != nil: // Out of descriptors, most likely.
				time.Sleep(acceptPause)
			default:
				go route(open, conn, silent.Hold(conn), raftSide, otherSide)
			}
		}
	}()
	return raftSide.listen, otherSide.listen
}

func route(open context.Context, conn net.Conn, release func(), raftSide, otherSide *branch) {
	waiting, cancel := context.WithTimeout(open, prefaceTimeout)
	defer cancel()
	keep := context.AfterFunc(waiting, func() { conn.Close() })
	first := make([]byte, 1)
	_, err := io.ReadFull(conn, first)
	release()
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

func newBranch(parent context.Context, addr net.Addr, conns chan net.Conn) *branch {
	b := &branch{addr: addr, conns: conns}
	b.open, b.close = context.WithCancel(parent)
	return b
}

func (b *branch) listen() net.Listener { return newBranch(b.open, b.addr, b.conns) }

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
