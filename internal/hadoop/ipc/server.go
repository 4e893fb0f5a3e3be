package ipc

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/base/connlimit"
	"github.com/heddle/heddle/internal/hadoop/hadooppb"
)

const (
	// maxRequest has room for a launch with tens of thousands of files.
	maxRequest = 8 << 20
	// maxSessions is how many connections may be logged in. Hadoop's clients close theirs when idle, and dial again.
	maxSessions = 8192
	// maxCalls is how many calls of one connection run at once. Further ones are left unread.
	maxCalls = 32

	loginTimeout = 30 * time.Second
	// idleTimeout is well above the minute after which a client that waits for an answer sends a ping.
	idleTimeout  = 5 * time.Minute
	writeTimeout = time.Minute
	acceptPause  = 100 * time.Millisecond
)

// An Authenticator knows the tokens that a [Server] takes. C is what its handlers learn of a caller.
type Authenticator[C any] interface {
	// Password returns that of the token with an identifier. The client has proved nothing yet.
	Password(identifier []byte) ([]byte, error)
	// Caller is asked at the end of a login and before every call. It fails if the token is no longer good.
	Caller(ctx context.Context, identifier []byte) (C, error)
}

// UnknownMethod stands in an [Outcome] for the protocol and the method of a call that is not served.
const UnknownMethod = "unknown"

// An Outcome is how a call ended, or how a login failed.
type Outcome[C any] struct {
	// Protocol and Method are empty for a login. Neither is ever a client's own text.
	Protocol, Method string
	Remote           net.Addr
	// Caller and Request are unset if the call was refused before they were known.
	Caller  C
	Request proto.Message
	Err     error
	Took    time.Duration
}

// A Server answers callers who log in with a token and accept privacy.
type Server[C any] struct {
	// Observe, if set before Serve, hears of every call and every failed login.
	Observe func(Outcome[C])

	tokens           Authenticator[C]
	log              *slog.Logger
	handlers         map[string]handler[C]
	logins, sessions *connlimit.Limiter
	loginTimeout     time.Duration
}

type handler[C any] func(ctx context.Context, caller C, body packet) (request, response proto.Message, _ error)

// NewServer returns a server without methods.
func NewServer[C any](tokens Authenticator[C], log *slog.Logger) *Server[C] {
	return &Server[C]{
		Observe: func(Outcome[C]) {}, tokens: tokens, log: log, handlers: map[string]handler[C]{},
		logins: connlimit.New(connlimit.Handshakes), sessions: connlimit.New(maxSessions), loginTimeout: loginTimeout,
	}
}

// Handle adds a method to a server that does not serve yet. The context of a call ends with its connection.
func Handle[C, R any, Request interface {
	*R
	proto.Message
}, Response proto.Message](s *Server[C], protocol, method string, serve func(context.Context, C, Request) (Response, error)) {
	s.handlers[protocol+"/"+method] = func(ctx context.Context, caller C, body packet) (proto.Message, proto.Message, error) {
		request := Request(new(R))
		// A response may repeat a part of its request many times, and with it any unknown fields that were kept.
		if err := body.decodeWith(proto.UnmarshalOptions{DiscardUnknown: true}, request); err != nil {
			return nil, nil, Errorf(YarnException, "the request of %s is malformed: %v", method, err)
		}
		response, err := serve(ctx, caller, request)
		return request, response, err
	}
}

// Serve answers until ctx ends. It then closes the listener and its connections, and waits for their calls.
func (s *Server[C]) Serve(ctx context.Context, listener net.Listener) error {
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer listener.Close()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			connections.Go(func() { s.serveConnection(ctx, conn) })
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // Such as a lack of file descriptors, which passes.
			s.log.Warn("cannot accept a connection", "address", listener.Addr().String(), "error", err)
			time.Sleep(acceptPause)
		}
	}
}

func (s *Server[C]) serveConnection(ctx context.Context, conn net.Conn) {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = conn.Close() })

	client := s.admit(ctx, conn)
	if client == nil {
		return
	}
	defer s.sessions.Hold(conn)()
	running := make(chan struct{}, maxCalls)
	for {
		header, body, err := client.nextCall()
		if err != nil {
			client.hangUp(err)
			return
		}
		select {
		case running <- struct{}{}:
		case <-ctx.Done():
			return
		}
		calls.Go(func() {
			defer func() { <-running }()
			response, err := s.call(ctx, client, body)
			// A call that the server's end cut short gets no answer, so that the client tries again elsewhere.
			if ctx.Err() == nil && client.answer(header, response, err) != nil {
				cancel()
			}
		})
	}
}

// admit returns nil unless the client logs in.
func (s *Server[C]) admit(ctx context.Context, conn net.Conn) *session {
	defer s.logins.Hold(conn)()
	began := time.Now()
	_ = conn.SetDeadline(began.Add(s.loginTimeout)) // It fails only if the next read will.
	client := newSession(conn)
	err := client.logIn(s.tokens.Password, func() error {
		// A void token must not hold a session, or send requests. Any other fault may pass, and is left to the calls.
		if _, err := s.tokens.Caller(ctx, client.identifier); err != nil && AsError(err).Class == InvalidToken {
			return AsError(err)
		}
		return nil
	})
	if err == nil {
		return client
	}
	if refusal, ok := errors.AsType[*Error](err); ok {
		s.Observe(Outcome[C]{Remote: conn.RemoteAddr(), Err: refusal, Took: time.Since(began)})
	}
	client.hangUp(err)
	return nil
}

func (s *Server[C]) call(ctx context.Context, client *session, body packet) (response proto.Message, err error) {
	began, outcome := time.Now(), Outcome[C]{Protocol: UnknownMethod, Method: UnknownMethod, Remote: client.conn.RemoteAddr()}
	defer func() {
		outcome.Err, outcome.Took = err, time.Since(began)
		s.Observe(outcome)
	}()
	var method hadooppb.Method
	if err := body.decode(&method); err != nil {
		return nil, Errorf(YarnException, "a call is malformed: %v", err)
	}
	serve := s.handlers[method.GetProtocol()+"/"+method.GetName()]
	if serve != nil {
		outcome.Protocol, outcome.Method = method.GetProtocol(), method.GetName()
	}
	if outcome.Caller, err = s.tokens.Caller(ctx, client.identifier); err != nil {
		return nil, err
	}
	if serve == nil {
		protocol := method.GetProtocol()[strings.LastIndex(method.GetProtocol(), ".")+1:]
		return nil, Errorf(Unsupported, "Heddle does not support %.80s of %.80s at this address", method.GetName(), protocol)
	}
	outcome.Request, response, err = serve(ctx, outcome.Caller, body)
	return response, err
}
