package ipc

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
)

const testProtocol = "org.example.EchoProtocol"

// hashedTokens takes any token whose password is the hash of its identifier, until it is revoked.
type hashedTokens struct{ revoked atomic.Bool }

func (*hashedTokens) Password(identifier []byte) ([]byte, error) {
	sum := sha256.Sum256(identifier)
	return sum[:], nil
}

func (h *hashedTokens) Caller(_ context.Context, identifier []byte) (string, error) {
	if h.revoked.Load() {
		return "", Errorf(InvalidToken, "revoked")
	}
	return string(identifier), nil
}

func ada() Credentials {
	password, _ := new(hashedTokens).Password([]byte("ada"))
	return Credentials{Token: &token.Token{Identifier: []byte("ada"), Password: password}, Protections: []sasl.Protection{sasl.Privacy}}
}

type text = wrapperspb.StringValue

func echoServer(tokens *hashedTokens) *Server[string] {
	s := NewServer(tokens, slog.New(slog.DiscardHandler))
	Handle(s, testProtocol, "echo", func(_ context.Context, caller string, request *text) (*text, error) {
		if request.GetValue() == "fail" {
			return nil, errors.New("as asked")
		}
		return wrapperspb.String(caller + ": " + request.GetValue()), nil
	})
	return s
}

func start(t *testing.T, s *Server[string]) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- s.Serve(t.Context(), listener) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return listener.Addr().String()
}

func TestServerAnswersCallsWhileTheTokenIsGood(t *testing.T) {
	tokens := new(hashedTokens)
	client := NewClient(testProtocol, []string{start(t, echoServer(tokens))}, ada(), time.Minute)
	defer client.Close()
	call := func(method, value string) string {
		var response text
		if err := client.Call(t.Context(), method, wrapperspb.String(value), &response); err != nil {
			return AsError(err).Error()
		}
		return response.GetValue()
	}
	long := strings.Repeat("x", 200<<10)
	for _, c := range [][3]string{
		{"echo", "hello", "ada: hello"},
		{"echo", long, "ada: " + long},
		{"echo", "fail", YarnException + ": as asked"},
		{"shout", "", Unsupported + ": Heddle does not support shout of EchoProtocol at this address"},
	} {
		if got := call(c[0], c[1]); got != c[2] {
			t.Errorf("%s(%.20s) gave %.200s", c[0], c[1], got)
		}
	}
	tokens.revoked.Store(true)
	if got := call("echo", "hello"); got != InvalidToken+": revoked" {
		t.Errorf("on the same connection, a revoked token gave %s", got)
	}
}

func TestARevokedTokenOpensNoSession(t *testing.T) {
	tokens := new(hashedTokens)
	tokens.revoked.Store(true)
	_, _, err := ada().logIn(t.Context(), dial(t, start(t, echoServer(tokens))), "server", nil)
	if err == nil || AsError(err).Error() != InvalidToken+": revoked" {
		t.Errorf("the login gave %v", err)
	}
}

func TestAHandlerGetsNoUnknownFields(t *testing.T) {
	s := echoServer(new(hashedTokens))
	Handle(s, testProtocol, "repeat", func(_ context.Context, _ string, m *emptypb.Empty) (*emptypb.Empty, error) { return m, nil })
	client := NewClient(testProtocol, []string{start(t, s)}, ada(), time.Minute)
	defer client.Close()
	var response text
	if err := client.Call(t.Context(), "repeat", wrapperspb.String("padding"), &response); err != nil || response.GetValue() != "" {
		t.Errorf("got %q, %v", response.GetValue(), err)
	}
}

func TestServerRefusesOtherLogins(t *testing.T) {
	s := echoServer(new(hashedTokens))
	var refused atomic.Int32
	s.Observe = func(o Outcome[string]) {
		if o.Method != "" || o.Err == nil {
			t.Errorf("observed %+v", o)
		}
		refused.Add(1)
	}
	address, wrong, unprotected := start(t, s), ada(), ada()
	wrong.Token.Identifier = []byte("root")
	unprotected.Protections = []sasl.Protection{sasl.Authentication, sasl.Integrity}
	for want, credentials := range map[string]Credentials{
		"heddle yarn configure": {User: "root"}, "password is wrong": wrong, "offers [privacy]": unprotected,
	} {
		client := NewClient(testProtocol, []string{address}, credentials, time.Minute)
		if err := client.Call(t.Context(), "echo", new(text), new(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		client.Close()
	}
	if refused.Load() != 2 { // The third client gives up by itself.
		t.Errorf("%d refusals were observed", refused.Load())
	}
}

func dial(t *testing.T, address string) net.Conn {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func logIn(t *testing.T, conn net.Conn) io.ReadWriter {
	stream, _, err := ada().logIn(t.Context(), conn, "server", nil)
	if err != nil {
		t.Fatal(err)
	}
	return stream
}

func callPacket(id int32, method string) []byte {
	return appendPacket(nil, requestHeader(nil, id, 0), &hadooppb.Method{Name: &method, Protocol: new(testProtocol)}, new(text))
}

func TestASlowCallHoldsUpNoOther(t *testing.T) {
	s := echoServer(new(hashedTokens))
	Handle(s, testProtocol, "wait", func(ctx context.Context, _ string, _ *text) (*text, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	stream := logIn(t, dial(t, start(t, s)))
	ping := appendPacket(nil, requestHeader(nil, pingCall, -1))
	if _, err := stream.Write(slices.Concat(callPacket(1, "wait"), ping, callPacket(2, "echo"))); err != nil {
		t.Fatal(err)
	}
	if err := readResponse(stream, maxPacket, 2, new(text)); err != nil {
		t.Error(err)
	}
}

func TestServerEndsConnectionsThatBreakItsRules(t *testing.T) {
	address := start(t, echoServer(new(hashedTokens)))
	for want, send := range map[string]func(conn, stream io.Writer) (int, error){
		"the limit is 8388608":       func(_, stream io.Writer) (int, error) { return stream.Write([]byte{0, 0x80, 0, 1}) },
		"protected by a token's log": func(conn, _ io.Writer) (int, error) { return conn.Write(callPacket(1, "echo")) },
	} {
		conn := dial(t, address)
		stream := logIn(t, conn)
		if _, err := send(conn, stream); err != nil {
			t.Fatal(err)
		}
		if err := readResponse(stream, maxPacket, 1, new(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	hasty := echoServer(new(hashedTokens))
	hasty.loginTimeout = time.Millisecond
	if _, err := dial(t, start(t, hasty)).Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("a silent client got %v", err)
	}
}

// replayed is a connection from a client that sends some bytes and ends.
type replayed struct {
	Relay
	sent io.Reader
}

func (s *replayed) Read(data []byte) (int, error) { return s.sent.Read(data) }
func (*replayed) Write(data []byte) (int, error)  { return len(data), nil }

func FuzzServer(f *testing.F) {
	step := func(state uint32, token string) []byte {
		return appendPacket(nil, requestHeader(nil, saslCall, -1), &hadooppb.Sasl{State: &state, Token: []byte(token)})
	}
	response := `username="YWRh",cnonce="c",response=00,qop=auth-conf,cipher="3des"`
	f.Add(slices.Concat([]byte(saslPreamble), step(saslNegotiate, ""), step(saslInitiate, response), step(saslWrap, "x")))
	f.Add(slices.Concat([]byte(plainPreamble), callPacket(1, "echo")))
	f.Add(slices.Concat(callPacket(1, "echo"), callPacket(2, "other")))
	s := echoServer(new(hashedTokens))
	f.Fuzz(func(t *testing.T, data []byte) {
		if s.admit(t.Context(), &replayed{sent: bytes.NewReader(data)}) != nil {
			t.Error("a client logged in without reading the challenge")
		}
		// The same bytes, as those of a client that has logged in.
		client := newSession(&replayed{sent: bytes.NewReader(data)})
		for {
			header, body, err := client.nextCall()
			if err != nil {
				return
			}
			response, failure := s.call(t.Context(), client, body)
			if err := client.answer(header, response, failure); err != nil {
				t.Error(err)
			}
		}
	})
}
