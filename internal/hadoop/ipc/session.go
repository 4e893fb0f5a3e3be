package ipc

import (
	"bufio"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
)

// The codes that go with the statuses of failure. Java logs a warning for a failure without one.
const (
	codeApplication  uint32 = 1
	codeUnauthorized uint32 = 15
)

// lingerTimeout is how long a client has to read why its connection is closed.
const lingerTimeout = 2 * time.Second

// A session is the server's end of one connection.
type session struct {
	conn net.Conn
	// in and out are conn, and after the login its protected stream.
	in  io.Reader
	out io.Writer
	// identifier is that of the token with which the client has logged in.
	identifier []byte

	writing sync.Mutex
}

func newSession(conn net.Conn) *session {
	return &session{conn: conn, in: bufio.NewReader(conn), out: conn}
}

// logIn offers a token's login and nothing else. It returns an [*Error] for what the client should be told.
// Once the client has proved that it holds its token, check may still refuse it.
func (s *session) logIn(passwordOf func(identifier []byte) ([]byte, error), check func() error) error {
	if err := s.readPreamble(); err != nil {
		return err
	}
	raw, challenge := s.in, sasl.NewChallenge()
	if _, err := readSasl(raw, maxLoginPacket, saslNegotiate); err != nil {
		return err
	}
	method := &hadooppb.SaslMethod{
		Name: new("TOKEN"), Mechanism: new("DIGEST-MD5"), Protocol: new(""), ServerId: new(sasl.Realm), Challenge: challenge.Message(),
	}
	if err := s.writeSasl(&hadooppb.Sasl{State: new(saslNegotiate), Methods: []*hadooppb.SaslMethod{method}}); err != nil {
		return err
	}
	response, err := readSasl(raw, maxLoginPacket, saslInitiate)
	if err != nil {
		return err
	}
	proof, layer, err := challenge.Verify(response, func(user string) (_ string, err error) {
		if s.identifier, err = base64.StdEncoding.DecodeString(user); err != nil {
			return "", err
		}
		password, err := passwordOf(s.identifier)
		return base64.StdEncoding.EncodeToString(password), err
	})
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	} else if err != nil {
		return Errorf(InvalidToken, "the token is not accepted here: %v", err)
	}
	if err := check(); err != nil {
		return err
	}
	stream := &sasl.Stream{
		Layer: layer,
		Send:  func(wrapped []byte) error { return s.writeSasl(&hadooppb.Sasl{State: new(saslWrap), Token: wrapped}) },
		// Java wraps a request whole, however long it is.
		Receive: func() ([]byte, error) { return readSasl(raw, maxRequest+maxLoginPacket, saslWrap) },
	}
	s.in, s.out = stream, stream
	return s.writeSasl(&hadooppb.Sasl{State: new(saslSuccess), Token: proof})
}

func (s *session) readPreamble() error {
	preamble := make([]byte, len(saslPreamble))
	if _, err := io.ReadFull(s.in, preamble); err != nil {
		return err
	}
	const serviceClass = 5
	preamble[serviceClass] = 0
	switch string(preamble) {
	case saslPreamble:
		return nil
	case plainPreamble:
		return Errorf(AccessDenied, `Heddle takes only tokens, and this client has none: run "heddle yarn configure DIR", `+
			"set HADOOP_CONF_DIR to DIR, and do not set HADOOP_PROXY_USER or HEDDLE_ACT_FOR")
	default:
		return errNotRPC
	}
}

// readSasl returns the token of a SASL packet that must be in a given state.
func readSasl(r io.Reader, limit, state uint32) ([]byte, error) {
	var (
		header  hadooppb.RequestHeader
		message hadooppb.Sasl
	)
	if err := readPacket(r, limit, &header, &message); err != nil {
		return nil, err
	}
	if header.GetCallId() != saslCall || message.GetState() != state {
		return nil, Errorf(AccessDenied, "Heddle takes only calls that are protected by a token's login")
	}
	return message.GetToken(), nil
}

func (s *session) writeSasl(message *hadooppb.Sasl) error {
	call := int32(saslCall)
	_, err := s.conn.Write(appendPacket(nil, &hadooppb.ResponseHeader{CallId: new(uint32(call)), Status: new(statusSuccess)}, message))
	return err
}

// nextCall skips pings, and the connection's context: the token alone says who calls.
func (s *session) nextCall() (*hadooppb.RequestHeader, packet, error) {
	for {
		_ = s.conn.SetReadDeadline(time.Now().Add(idleTimeout)) // It fails only if the read will.
		body, err := nextPacket(s.in, maxRequest)
		if err != nil {
			return nil, nil, err
		}
		header := new(hadooppb.RequestHeader)
		if err := body.decode(header); err != nil {
			return nil, nil, err
		}
		if call := header.GetCallId(); call != pingCall && call != contextCall {
			return header, body, nil
		}
	}
}

func (s *session) answer(call *hadooppb.RequestHeader, response proto.Message, failure error) error {
	header := &hadooppb.ResponseHeader{
		CallId: new(uint32(call.GetCallId())), Status: new(statusSuccess), ClientId: call.GetClientId(), Retries: call.Retries,
	}
	if failure == nil {
		return s.write(appendPacket(nil, header, response))
	}
	exception := AsError(failure)
	header.Status, header.ErrorCode = new(statusError), new(codeApplication)
	header.ExceptionClass, header.ExceptionText = &exception.Class, &exception.Text
	return s.write(appendPacket(nil, header))
}

func (s *session) write(data []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout)) // It fails only if the write will.
	_, err := s.out.Write(data)
	return err
}

// hangUp tells the client why the connection is about to be closed, unless that has failed.
func (s *session) hangUp(reason error) {
	if _, refused := errors.AsType[*Error](reason); !refused && !errors.Is(reason, errNotRPC) {
		return
	}
	exception := AsError(reason)
	header := &hadooppb.ResponseHeader{
		CallId: new(^uint32(0)), Status: new(statusFatal), ErrorCode: new(codeUnauthorized),
		ExceptionClass: &exception.Class, ExceptionText: &exception.Text,
	}
	if s.write(appendPacket(nil, header)) == nil {
		// Closing with bytes unread would reset the connection, and the reason could be lost.
		_ = s.conn.SetReadDeadline(time.Now().Add(lingerTimeout))
		_, _ = io.Copy(io.Discard, s.conn)
	}
}
