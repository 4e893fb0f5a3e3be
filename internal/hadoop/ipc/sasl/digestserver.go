package sasl

import (
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"fmt"
)

// The names that Hadoop's servers give themselves in a login with a token.
const (
	// Realm is also the server's id.
	Realm     = "default"
	serverURI = "/" + Realm
	// serverCipher is the stronger of the two that Java has.
	serverCipher = "3des"
)

// ErrWrongPassword means that a client's proof does not fit the password of the user that it names.
var ErrWrongPassword = errors.New("the password is wrong")

// A Challenge is the server's side of one DIGEST-MD5 login. It accepts only [Privacy].
type Challenge struct{ nonce string }

// NewChallenge returns one that no client has seen.
func NewChallenge() Challenge { return Challenge{rand.Text()} }

// Message is what the server sends first.
func (c Challenge) Message() []byte {
	return fmt.Appendf(nil, `realm=%q,nonce=%q,qop=%q,charset=utf-8,cipher=%q,algorithm=md5-sess`,
		Realm, c.nonce, qualities[Privacy], serverCipher)
}

// Verify checks the client's response, and returns the server's own proof and the connection's layer.
func (c Challenge) Verify(message []byte, passwordOf func(user string) (string, error)) (proof []byte, _ Layer, _ error) {
	response, err := parseDirectives(message)
	if err != nil {
		return nil, nil, err
	}
	if response["qop"] != qualities[Privacy] || response["cipher"] != serverCipher {
		return nil, nil, fmt.Errorf("%w: the server requires privacy", ErrNoCommonProtection)
	}
	password, err := passwordOf(response["username"])
	if err != nil {
		return nil, nil, err
	}
	// The nonce, realm and URI are the server's own, so a response that was made for others does not fit.
	s := &digestSession{nonce: c.nonce, clientNonce: response["cnonce"], uri: serverURI, cipher: serverCipher, protection: Privacy}
	s.deriveSecret(response["username"], Realm, password)
	if !hmac.Equal([]byte(response["response"]), []byte(s.proof("AUTHENTICATE"))) {
		return nil, nil, ErrWrongPassword
	}
	return []byte("rspauth=" + s.proof("")), s.layer(toClient, toServer), nil
}
