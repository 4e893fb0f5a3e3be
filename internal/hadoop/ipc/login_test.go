package ipc

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/hadoop/ipc/sasl"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/kerberos"
)

// scripted is a connection to a server that says the same whatever it hears.
func scripted(said []byte) io.ReadWriter {
	return struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(said), io.Discard}
}

func saslPackets(messages ...*hadooppb.Sasl) (said []byte) {
	for _, message := range messages {
		said = appendResponse(said, saslCall, message, nil)
	}
	return said
}

var (
	withToken  = Credentials{User: "ada", Token: &token.Token{Password: []byte("p")}, Protections: []sasl.Protection{sasl.Authentication}}
	success    = &hadooppb.Sasl{State: new(saslSuccess)}
	tokenOffer = &hadooppb.Sasl{State: new(saslNegotiate), Methods: []*hadooppb.SaslMethod{{Name: new("TOKEN"), Challenge: []byte("nonce=n")}}}
)

func FuzzLogin(f *testing.F) {
	f.Add(saslPackets(success))
	f.Add(saslPackets(tokenOffer, success))
	f.Add(saslPackets(tokenOffer, &hadooppb.Sasl{State: new(saslChallenge), Token: []byte("rspauth=0")}, success))
	f.Add([]byte("HTTP/1.1 400 Bad Request"))
	f.Fuzz(func(t *testing.T, said []byte) {
		if _, _, err := withToken.logIn(t.Context(), scripted(said), "server", nil); err == nil {
			t.Error("logged in to a server that does not know the password")
		}
	})
}

func TestFallsBackOnlyIfAllowed(t *testing.T) {
	simpleOffer := &hadooppb.Sasl{State: new(saslNegotiate), Methods: []*hadooppb.SaslMethod{{Name: new("SIMPLE")}}}
	for _, said := range [][]byte{saslPackets(success), saslPackets(simpleOffer, success)} {
		c := withToken
		if _, _, err := c.logIn(t.Context(), scripted(said), "server", nil); err == nil || !strings.Contains(err.Error(), "fallback-to-simple") {
			t.Errorf("got %v", err)
		}
		c.AllowSimple = true
		if _, user, err := c.logIn(t.Context(), scripted(said), "server", nil); err != nil || user.GetName() != "ada" {
			t.Errorf("got %v, %v", user, err)
		}
	}
}

func TestChecksWhoTheServerIs(t *testing.T) {
	for _, test := range []struct {
		principal, pattern, claimed string
		want                        bool
	}{
		{"nn/_HOST@R", "", "nn/localhost", true},
		{"nn/_HOST@R", "", "hive/localhost", false},
		{"nn/_HOST@R", "", "nn/elsewhere", false},
		{"nn/fixed@R", "", "nn/fixed", true},
		{"", "", "nn/localhost", false},
		{"", "*", "hdfs/any", true},
		{"", "{nn,hdfs}/*@R", "hdfs/any", true},
		{"nn/_HOST@R", "hdfs/*", "nn/localhost", false},
	} {
		c := Credentials{ServerPrincipal: test.principal, ServerPattern: test.pattern}
		if err := c.checkServer(t.Context(), kerberos.Principal{Name: test.claimed}, "127.0.0.1:8020"); (err == nil) != test.want {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}

func TestAnUnprotectedErrorIsNoAnswer(t *testing.T) {
	said := appendResponse(nil, saslCall, nil, &Error{Class: "java.io.FileNotFoundException"})
	_, err := saslPeer{conn: scripted(said)}.protect(struct{ sasl.Layer }{}).Read(make([]byte, 1))
	if _, answered := errors.AsType[*Error](err); answered || err == nil {
		t.Errorf("got %v", err)
	}
}

func TestRefusesALongPacketUnread(t *testing.T) {
	packet := appendPacket(nil, &hadooppb.Sasl{Token: make([]byte, maxLoginPacket)})
	if r := bytes.NewReader(packet); readPacket(r, maxLoginPacket, new(hadooppb.Sasl)) == nil || r.Len() != len(packet)-4 {
		t.Errorf("%d of %d bytes are left", r.Len(), len(packet))
	}
}

func FuzzRelay(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01\x05"), uint8(9))
	f.Add([]byte("\xff\xff\xff\xff"), uint8(0))
	f.Fuzz(func(t *testing.T, data []byte, cut uint8) {
		echo := func(_ string, request proto.Message) (proto.Message, error) { return request, nil }
		sent := appendPacket([]byte(plainPreamble), requestHeader(nil, contextCall, -1), new(hadooppb.ConnectionContext))
		sent = appendPacket(sent, requestHeader(nil, 7, 0), new(hadooppb.Method), &hadooppb.Sasl{Token: data})
		relay, at, response := NewRelay(echo), int(cut)%len(sent), new(hadooppb.Sasl)
		_, _ = relay.Write(sent[:at])
		_, _ = relay.Write(sent[at:])
		if err := readResponse(relay, maxPacket, 7, response); err != nil || !bytes.Equal(response.GetToken(), data) {
			t.Errorf("%q comes back as %q, %v", data, response.GetToken(), err)
		}
		_, _ = relay.Write(data) // No bytes may cause a panic.
	})
}
