package connlimit

import (
	"net"
	"testing"
	"time"
)

type conn struct {
	net.Conn
	host    byte
	closed  bool
	release func()
}

func (c *conn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, c.host), Port: 1} }

func (c *conn) Close() error {
	c.closed = true
	return nil
}

func TestAFloodKeepsNobodyElseOut(t *testing.T) {
	now := time.Now()
	l := New(4)
	l.now = func() time.Time { return now }
	hold := func(host byte) *conn {
		c := &conn{host: host}
		c.release = l.Hold(c)
		return c
	}
	other := hold(2)
	first, second, third, excess := hold(1), hold(1), hold(1), hold(1)
	if !excess.closed || first.closed {
		t.Error("a host cut off its own young connection, or passed the limit")
	}
	excess.release()
	if newcomer := hold(3); newcomer.closed || !first.closed || other.closed {
		t.Error("the busiest host did not make way for another")
	}
	first.release()
	now = now.Add(grace)
	if later := hold(1); later.closed || !second.closed || other.closed {
		t.Error("an old connection did not make way for a new one of its host")
	}
	third.release()
	if last := hold(1); last.closed || third.closed || l.count != 4 {
		t.Errorf("a released connection left no room, and %d are counted", l.count)
	}
}
