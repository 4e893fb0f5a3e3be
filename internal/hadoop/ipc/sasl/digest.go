package sasl

import (
	"crypto/hmac"
	"crypto/md5"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/base/lazy"
)

// Digest is the client's side of DIGEST-MD5 (RFC 2831).
type Digest struct {
	User, Password string
	// URI is PROTOCOL/SERVER.
	URI      string
	Accepted []Protection

	// clientNonce is set beforehand only by tests.
	clientNonce string
	session     *digestSession
	proven      bool
}

// A digestSession is what both parties know after the client's response.
type digestSession struct {
	nonce, clientNonce, uri, cipher string
	protection                      Protection
	// secret is the RFC's H(A1).
	secret [md5.Size]byte
}

// Step implements [Mechanism]. It takes the challenge, and then the server's proof.
func (d *Digest) Step(message []byte) ([]byte, error) {
	directives, err := parseDirectives(message)
	if err != nil {
		return nil, err
	}
	if d.session == nil {
		return d.respond(directives)
	}
	d.proven = hmac.Equal([]byte(directives["rspauth"]), []byte(d.session.proof("")))
	if !d.proven {
		return nil, errUnproven
	}
	return nil, nil
}

func (d *Digest) respond(challenge map[string]string) (_ []byte, err error) {
	offers := func(name, value string) bool {
		return slices.Contains(strings.FieldsFunc(challenge[name], func(r rune) bool { return r == ',' || r == ' ' }), value)
	}
	s := &digestSession{nonce: challenge["nonce"], clientNonce: d.clientNonce, uri: d.URI}
	if s.nonce == "" {
		return nil, errors.New("the server's DIGEST-MD5 challenge has no nonce")
	}
	if s.clientNonce == "" {
		s.clientNonce = rand.Text()
	}
	s.protection, err = choose(d.Accepted, func(level Protection) bool {
		return offers("qop", qualities[level]) || level == Authentication && challenge["qop"] == ""
	})
	if err != nil {
		return nil, err
	}
	s.deriveSecret(d.User, challenge["realm"], d.Password)
	response := fmt.Appendf(nil, "charset=utf-8,username=%s,realm=%s,nonce=%s,nc=00000001,cnonce=%s,digest-uri=%s,response=%s,qop=%s",
		quote(d.User), quote(challenge["realm"]), quote(s.nonce), quote(s.clientNonce), quote(s.uri),
		s.proof("AUTHENTICATE"), qualities[s.protection])
	if s.protection == Privacy {
		at := slices.IndexFunc(ciphers, func(name string) bool { return offers("cipher", name) })
		if at < 0 {
			return nil, fmt.Errorf("the server offers the ciphers %.80q, and none of %v", challenge["cipher"], ciphers)
		}
		s.cipher = ciphers[at]
		response = append(response, ",cipher="+quote(s.cipher)...)
	}
	d.session = s
	return response, nil
}

func (s *digestSession) deriveSecret(user, realm, password string) {
	credentials := md5.Sum([]byte(user + ":" + realm + ":" + password))
	s.secret = md5.Sum(fmt.Appendf(credentials[:], ":%s:%s", s.nonce, s.clientNonce))
}

// proof is the client's response for the method AUTHENTICATE, and the server's for none.
func (s *digestSession) proof(method string) string {
	request := method + ":" + s.uri
	if s.protection != Authentication {
		request += ":" + strings.Repeat("0", 32)
	}
	text := fmt.Appendf(nil, "%x:%s:00000001:%s:%s:%x", s.secret, s.nonce, s.clientNonce, qualities[s.protection], md5.Sum([]byte(request)))
	return fmt.Sprintf("%x", md5.Sum(text))
}

// Finish implements [Mechanism].
func (d *Digest) Finish() (Layer, error) {
	if !d.proven {
		return nil, errUnproven
	}
	return d.session.layer(toServer, toClient), nil
}

var (
	directive = lazy.Regexp(`(?s)^[\s,]*([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,"]*))\s*(?:,[\s,]*|$)`)
	escaped   = lazy.Regexp(`(?s)\\(.)`)
)

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// parseDirectives reads a list such as realm="default",charset=utf-8.
func parseDirectives(message []byte) (map[string]string, error) {
	if len(message) > maxLoginMessage {
		return nil, fmt.Errorf("a DIGEST-MD5 message of %d bytes is too long", len(message))
	}
	directives := map[string]string{}
	for rest := string(message); rest != ""; {
		parts := directive().FindStringSubmatch(rest)
		if parts == nil {
			return nil, fmt.Errorf("a DIGEST-MD5 message is malformed at byte %d", len(message)-len(rest))
		}
		directives[strings.ToLower(parts[1])] = escaped().ReplaceAllString(parts[2], "$1") + parts[3]
		rest = rest[len(parts[0]):]
	}
	return directives, nil
}
