// Package ipc is a client of Hadoop's RPC with simple authentication, for a
// service that may have standby servers.
package ipc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
)

const (
	// The magic word, version 9, the default service class, and no SASL.
	preamble    = "hrpc\x09\x00\x00"
	contextCall = -3

	// standbyException is the answer of a server that is not the active one.
	standbyException = "org.apache.hadoop.ipc.StandbyException"
)

// An Error is an exception that the server threw.
type Error struct{ class, message string }

func (e *Error) Error() string { return e.class + ": " + e.message }

// Exception returns the name of the Java class.
func (e *Error) Exception() string { return e.class }

// Message returns the exception's text and stack trace.
func (e *Error) Message() string { return e.message }

// A Client talks to whichever of a service's servers is active.
type Client struct {
	protocol  string
	addresses []string
	user      string
	timeout   time.Duration
	id        [16]byte

	mu       sync.Mutex
	lastCall int32
	current  int
	conn     net.Conn
}

// NewClient returns a client of the named protocol that connects on first use, and gives each server
// timeout to answer.
func NewClient(protocol string, addresses []string, user string, timeout time.Duration) *Client {
	c := &Client{protocol: protocol, addresses: addresses, user: user, timeout: timeout}
	_, _ = rand.Read(c.id[:]) // never fails
	return c
}

// Close ends the connection.
func (c *Client) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disconnect()
}

func (c *Client) disconnect() {
	if c.conn != nil {
		_ = c.conn.Close()
		c.conn = nil
	}
}

// A Call keeps its id when it is sent again. NameNodes remember the ids of the
// changes they made, across a failover too, and answer a repeat with success.
type Call struct {
	id, tries int32
	method    string
	request   proto.Message
}

// NewCall returns a call that is yet to be sent.
func (c *Client) NewCall(method string, request proto.Message) *Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastCall = (c.lastCall + 1) & (1<<31 - 1)
	return &Call{id: c.lastCall, method: method, request: request}
}

// Send offers a call to each server until the active one answers.
func (c *Client) Send(ctx context.Context, call *Call, response proto.Message) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// One try more than there are servers, as they drop idle connections.
	for range len(c.addresses) + 1 {
		reused := c.conn != nil
		err = c.exchange(ctx, call, response)
		remote, answered := errors.AsType[*Error](err)
		if err == nil || answered && remote.class != standbyException {
			return err
		}
		c.disconnect()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if answered || !reused {
			c.current = (c.current + 1) % len(c.addresses)
		}
	}
	return err
}

func (c *Client) exchange(ctx context.Context, call *Call, response proto.Message) error {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var out []byte
	if c.conn == nil {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.addresses[c.current])
		if err != nil {
			return err
		}
		c.conn = conn
		caller := &hadooppb.ConnectionContext{User: &hadooppb.User{Name: &c.user}, Protocol: &c.protocol}
		out = appendPacket([]byte(preamble), c.header(contextCall, -1), caller)
	}
	conn := c.conn
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()

	method := &hadooppb.Method{Name: &call.method, Protocol: &c.protocol, ProtocolVersion: new(uint64(1))}
	out = appendPacket(out, c.header(call.id, call.tries), method, call.request)
	call.tries++
	if _, err := conn.Write(out); err != nil {
		return err
	}
	var header hadooppb.ResponseHeader
	switch err := readPacket(conn, &header, response); {
	case err != nil:
		return fmt.Errorf("server %s: %w", c.addresses[c.current], err)
	case header.GetStatus() != 0:
		return &Error{class: header.GetExceptionClass(), message: header.GetExceptionText()}
	case header.GetCallId() != uint32(call.id):
		return fmt.Errorf("server %s answered another call", c.addresses[c.current])
	}
	return nil
}

func (c *Client) header(call, tries int32) *hadooppb.RequestHeader {
	const protocolBuffers, finalPacket uint32 = 2, 0
	return &hadooppb.RequestHeader{
		Encoding: new(protocolBuffers), Operation: new(finalPacket), CallId: &call, ClientId: c.id[:], Retries: &tries,
	}
}
