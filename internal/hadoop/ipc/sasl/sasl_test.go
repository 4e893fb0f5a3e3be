package sasl

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/iana/etypeID"
	"github.com/jcmturner/gokrb5/v8/types"

	"github.com/heddle/heddle/internal/hadoop/kerberos"
)

// The exchange in section 4 of RFC 2831.
const (
	exampleChallenge = `realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",qop="auth",algorithm=md5-sess,charset=utf-8`
	exampleResponse  = "response=d388dad90d4bbd760a152321f2143af7"
	exampleProof     = "rspauth=ea40f60335c427b5527b84dbabcdfffd"
)

func exampleDigest(accepted ...Protection) *Digest {
	return &Digest{User: "chris", Password: "secret", URI: "imap/elwood.innosoft.com", Accepted: accepted, clientNonce: "OA6MHXh6VqTrRk"}
}

func TestDigestFollowsTheRFC(t *testing.T) {
	for proof, right := range map[string]bool{exampleProof: true, exampleProof[:20]: false, "": false} {
		d := exampleDigest(Authentication)
		if response, err := d.Step([]byte(exampleChallenge)); err != nil || !strings.Contains(string(response), exampleResponse) {
			t.Fatalf("got %s, %v", response, err)
		}
		if _, err := d.Finish(); err == nil {
			t.Error("finished without the server's proof")
		}
		_, _ = d.Step([]byte(proof))
		if _, err := d.Finish(); (err == nil) != right {
			t.Errorf("after %q, got %v", proof, err)
		}
	}
}

func TestDigestTakesTheClientsFirstLevelAndNoWeakCipher(t *testing.T) {
	const all = `nonce="n",qop="auth,auth-int,auth-conf",`
	for _, test := range []struct{ challenge, want string }{
		{all + `cipher="des,rc4"`, `qop=auth-conf,cipher="rc4"`},
		{`nonce="n",qop="auth,auth-int"`, "qop=auth-int"},
		{all + `cipher="des,rc4-40,rc4-56"`, "none of"},
		{`nonce="n",qop="auth"`, ErrNoCommonProtection.Error()},
		{all + "x=" + strings.Repeat("x", maxLoginMessage), "too long"},
	} {
		response, err := exampleDigest(Privacy, Integrity).Step([]byte(test.challenge))
		if got := errors.Join(errors.New(string(response)), err).Error(); !strings.Contains(got, test.want) {
			t.Errorf("%.80s: got %s, want %s", test.challenge, got, test.want)
		}
	}
}

func FuzzDigestLogin(f *testing.F) {
	f.Add([]byte(exampleChallenge), []byte("rspauth=0"))
	f.Add([]byte(`nonce="a\"b", qop="auth-conf" ,cipher=3des,,`), []byte(`a="`))
	f.Fuzz(func(t *testing.T, challenge, proof []byte) {
		d := exampleDigest(levels...)
		d.Password = "another"
		if response, err := d.Step(challenge); err == nil && len(response) <= maxLoginMessage {
			if echoed, err := parseDirectives(response); err != nil || echoed["nonce"] != d.session.nonce {
				t.Errorf("the response %q does not give the nonce back: %v", response, err)
			}
		}
		_, _ = d.Step(proof)
		if _, err := d.Finish(); err == nil {
			t.Error("a server was believed that does not know the password")
		}
	})
}

var testKey = types.EncryptionKey{KeyType: etypeID.AES128_CTS_HMAC_SHA1_96, KeyValue: []byte("sixteen byte key")}

func FuzzGSSAPILogin(f *testing.F) {
	f.Add([]byte("\x60\x0d"+replyPrefix), []byte("\x05\x04\x01\xff\x00\x0c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x07\x01\x00\x00"))
	// A well-formed reply, whose encrypted part has one byte.
	f.Add([]byte("\x60\x29"+replyPrefix+
		"\x6f\x1a\x30\x18\xa0\x03\x02\x01\x05\xa1\x03\x02\x01\x0f\xa2\x0c\x30\x0a\xa0\x03\x02\x01\x11\xa2\x03\x04\x01x"), []byte{})
	f.Fuzz(func(t *testing.T, reply, offer []byte) {
		g := &GSSAPI{Ticket: kerberos.Ticket{Key: testKey}, Accepted: levels, sent: &types.Authenticator{SubKey: testKey}}
		_, replyErr := g.Step(reply)
		g.layer = &gssLayer{key: testKey}
		_, _ = g.Step(offer)
		if _, err := g.Finish(); err == nil || replyErr == nil {
			t.Error("a server was believed that does not have the key")
		}
	})
}

// layerPairs returns the client's and the server's end of every kind of layer.
func layerPairs() map[string][2]Layer {
	pairs := map[string][2]Layer{}
	for _, cipher := range append([]string{""}, ciphers...) {
		s := &digestSession{protection: Integrity, cipher: cipher}
		pairs["digest "+cipher] = [2]Layer{s.layer(toServer, toClient), s.layer(toClient, toServer)}
	}
	for name, flags := range map[string]byte{"signed": 0, "sealed": sealed} {
		pairs["gssapi "+name] = [2]Layer{&gssLayer{key: testKey, flags: flags}, &gssLayer{key: testKey, flags: flags | fromAcceptor}}
	}
	return pairs
}

func FuzzLayers(f *testing.F) {
	f.Add([]byte("a message of some length"), uint16(0))
	f.Add([]byte("sixsix"), uint16(3))
	f.Add([]byte{}, uint16(9))
	f.Fuzz(func(t *testing.T, message []byte, fromEnd uint16) {
		for name, pair := range layerPairs() {
			client, server := pair[0], pair[1]
			var wrapped []byte
			for range 2 {
				wrapped, _ = server.Wrap(message)
				if got, err := client.Unwrap(bytes.Clone(wrapped)); err != nil || !bytes.Equal(got, message) {
					t.Fatalf("%s: %q comes back as %q, %v", name, message, got, err)
				}
			}
			own, _ := layerPairs()[name][0].Wrap(message)
			altered, _ := layerPairs()[name][1].Wrap(message)
			altered[len(altered)-1-int(fromEnd)%(len(message)+macSize)] ^= 1
			refused := map[string][]byte{"out of order": wrapped, "reflected": own, "altered": altered, "made up": bytes.Clone(message)}
			for what, bad := range refused {
				if _, err := layerPairs()[name][0].Unwrap(bad); err == nil {
					t.Errorf("%s: a message that is %s was accepted", name, what)
				}
			}
		}
	})
}

// Windows and Heimdal move the end of a message to its front.
func TestGSSAPIUnwrapsARotatedMessage(t *testing.T) {
	for _, name := range []string{"gssapi signed", "gssapi sealed"} {
		pair := layerPairs()[name]
		wrapped, _ := pair[1].Wrap([]byte("message"))
		end := len(wrapped) - 12
		rotated := bytes.Join([][]byte{wrapped[:gssHeaderSize], wrapped[end:], wrapped[gssHeaderSize:end]}, nil)
		rotated[7] = 12
		if got, err := pair[0].Unwrap(rotated); err != nil || string(got) != "message" {
			t.Errorf("%s: got %q, %v", name, got, err)
		}
	}
}
