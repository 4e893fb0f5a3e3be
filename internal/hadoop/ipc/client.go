// Package ipc is Hadoop's RPC: its packets, its logins, a client for a service that may have standby
// servers, and a server that takes only tokens. Packages sasl and token have what does not depend on RPC's framing.
package ipc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
)

// The classes of [Error] that callers tell apart.
const (
	// StandbyException is the answer of a server that is not the active one.
	StandbyException = "org.apache.hadoop.ipc.StandbyException"
	// InvalidToken is the answer to a token that has expired or been cancelled.
	InvalidToken = "org.apache.hadoop.security.token.SecretManager$InvalidToken"
	// AccessDenied is the answer to a caller who may not do what it asks.
	AccessDenied = "org.apache.hadoop.security.AccessControlException"
	// YarnException is the class that a [Server] gives an error that has none. An IOException would
	// not do, as YARN's clients take that for a server's failure and try again for many minutes.
	YarnException = "org.apache.hadoop.yarn.exceptions.YarnException"
	// Unsupported is the answer to a method or a feature that a [Server] does not have.
	Unsupported = "org.apache.hadoop.yarn.exceptions.YARNFeatureNotEnabledException"
	// LoginFailed is the class of a login that cannot succeed as things are. Its text is ours, and says why.
	LoginFailed = "heddle.LoginFailed"
	// Unreachable is the class under which a [Relay] passes on an error that is no server's answer.
	Unreachable = "heddle.Unreachable"
)

// An Error is an exception, as a server sends it.
type Error struct {
	Class, Text string
	fatal       bool
}

// Errorf returns an [*Error] of a Java class.
func Errorf(class, format string, args ...any) error {
	return &Error{Class: class, Text: fmt.Sprintf(format, args...)}
}

// AsError returns the exception with which a [Server] reports err.
func AsError(err error) *Error {
	if exception, ok := errors.AsType[*Error](err); ok {
		return exception
	}
	return &Error{Class: YarnException, Text: err.Error()}
}

func (e *Error) Error() string { return e.Class + ": " + e.Text }

// Exception returns the name of the Java class.
func (e *Error) Exception() string { return e.Class }

// Message returns the exception's text and stack trace.
func (e *Error) Message() string { return e.Text }

// A Client talks to whichever of a service's servers is active.
type Client struct {
	protocol    string
	addresses   []string
	credentials Credentials
	timeout     time.Duration
	id          [16]byte

	mu       sync.Mutex
	lastCall int32
	current  int
	conn     net.Conn
	// stream is conn, behind the protection that the login agreed on.
	stream io.ReadWriter
}

// NewClient returns a client of the named protocol that connects on first use, and gives each server
// timeout to answer.
func NewClient(protocol string, addresses []string, credentials Credentials, timeout time.Duration) *Client {
	c := &Client{protocol: protocol, addresses: addresses, credentials: credentials, timeout: timeout}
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
		c.conn, c.stream = nil, nil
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

// Call sends a new call.
func (c *Client) Call(ctx context.Context, method string, request, response proto.Message) error {
	return c.Send(ctx, c.NewCall(method, request), response)
}

// Send offers a call to each server until the active one answers.
func (c *Client) Send(ctx context.Context, call *Call, response proto.Message) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var loginErr error

	for tries := len(c.addresses); tries > 0; tries-- {
		reused := c.conn != nil
		err = c.exchange(ctx, call, response)
		remote, answered := errors.AsType[*Error](err)
		if err != nil && (!answered || remote.fatal || remote.Class == StandbyException || c.stream == nil) {
			c.disconnect()
		}
		switch {
		case answered && remote.Class == LoginFailed:
			loginErr = err // The fault may be this server's alone.
		case err == nil || answered && remote.Class != StandbyException:
			return err
		case ctx.Err() != nil:
			return ctx.Err()
		case reused && !answered:
			tries++ // Servers drop idle connections, so this one gets another try.
			continue
		}
		c.current = (c.current + 1) % len(c.addresses)
	}
	if loginErr != nil {
		return loginErr
	}
	return err
}

func (c *Client) exchange(ctx context.Context, call *Call, response proto.Message) (err error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	address := c.addresses[c.current]
	if c.conn == nil {
		if c.conn, err = new(net.Dialer).DialContext(ctx, "tcp", address); err != nil {
			return err
		}
	}
	conn := c.conn
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()

	var out []byte
	if c.stream == nil {
		stream, user, err := c.credentials.logIn(ctx, conn, address, c.id[:])
		if err != nil {
			return fmt.Errorf("server %s: %w", address, err)
		}
		c.stream = stream
		out = appendPacket(nil, requestHeader(c.id[:], contextCall, -1), &hadooppb.ConnectionContext{User: user, Protocol: &c.protocol})
	}
	method := &hadooppb.Method{Name: &call.method, Protocol: &c.protocol, ProtocolVersion: new(uint64(1))}
	out = appendPacket(out, requestHeader(c.id[:], call.id, call.tries), method, call.request)
	call.tries++
	_, writeErr := c.stream.Write(out)
	// A server that has hung up may have said why.
	if err := readResponse(c.stream, maxPacket, call.id, response); err != nil {
		return fmt.Errorf("server %s: %w", address, err)
	}
	return writeErr
}
