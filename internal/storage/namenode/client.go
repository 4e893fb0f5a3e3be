// Package namenode makes the two calls to an HDFS NameNode that the client
// library does not offer: a rename that never replaces and can be repeated, and
// the lookup of a file's blocks. It speaks Hadoop's RPC with simple
// authentication.
package namenode

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

const (
	protocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol"
	// The magic word, version 9, the default service class, and no SASL.
	preamble    = "hrpc\x09\x00\x00"
	contextCall = -3

	// StandbyException is the answer of a NameNode that is not the active one.
	StandbyException = "org.apache.hadoop.ipc.StandbyException"
)

// An Error is an exception that the NameNode threw.
type Error struct{ class, message string }

func (e *Error) Error() string { return e.class + ": " + e.message }

// Exception returns the name of the Java class.
func (e *Error) Exception() string { return e.class }

// Message returns the exception's text and stack trace.
func (e *Error) Message() string { return e.message }

// A Client talks to whichever of a name service's NameNodes is active.
type Client struct {
	addresses []string
	user      string
	timeout   time.Duration
	id        [16]byte

	mu       sync.Mutex
	lastCall int32
	current  int
	conn     net.Conn
}

// New returns a client that connects on first use, and gives each NameNode
// timeout to answer.
func New(addresses []string, user string, timeout time.Duration) *Client {
	c := &Client{addresses: addresses, user: user, timeout: timeout}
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

// A call keeps its id when it is sent again. NameNodes remember the ids of the
// changes they made, across a failover too, and answer a repeat with success.
type call struct {
	id, tries int32
	method    string
	request   message
}

func (c *Client) newCall(method string, request message) *call {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastCall = (c.lastCall + 1) & (1<<31 - 1)
	return &call{id: c.lastCall, method: method, request: request}
}

// send offers a call to each NameNode until the active one answers.
func (c *Client) send(ctx context.Context, call *call) (response message, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// One try more than there are NameNodes, as they drop idle connections.
	for range len(c.addresses) + 1 {
		reused := c.conn != nil
		response, err = c.exchange(ctx, call)
		remote, answered := errors.AsType[*Error](err)
		if err == nil || answered && remote.class != StandbyException {
			return response, err
		}
		c.disconnect()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if answered || !reused {
			c.current = (c.current + 1) % len(c.addresses)
		}
	}
	return nil, err
}

func (c *Client) exchange(ctx context.Context, call *call) (message, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	var out []byte
	if c.conn == nil {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.addresses[c.current])
		if err != nil {
			return nil, err
		}
		c.conn = conn
		user := message{}.withString(1, c.user)
		out = appendPacket([]byte(preamble), c.header(contextCall, -1), message{}.withBytes(2, user).withString(3, protocol))
	}
	conn := c.conn
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()

	method := message{}.withString(1, call.method).withString(2, protocol).withUint(3, 1)
	out = appendPacket(out, c.header(call.id, call.tries), method, call.request)
	call.tries++
	if _, err := conn.Write(out); err != nil {
		return nil, err
	}
	header, body, err := readPacket(conn)
	switch {
	case err != nil:
		return nil, fmt.Errorf("NameNode %s: %w", c.addresses[c.current], err)
	case header.uint(2) != 0:
		return nil, &Error{class: string(header.child(4)), message: string(header.child(5))}
	case header.uint(1) != uint64(call.id):
		return nil, fmt.Errorf("NameNode %s answered another call", c.addresses[c.current])
	}
	return body, nil
}

// header returns an RpcRequestHeaderProto.
func (c *Client) header(call, tries int32) message {
	const protocolBuffers, finalPacket = 2, 0
	return message{}.withUint(1, protocolBuffers).withUint(2, finalPacket).
		withUint(3, protowire.EncodeZigZag(int64(call))).withBytes(4, c.id[:]).
		withUint(5, protowire.EncodeZigZag(int64(tries)))
}
