// Package token has Hadoop's tokens, and the files in which they travel.
package token

import (
	"encoding/base64"
	"errors"
	"time"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
)

// A Token is a name and a password that a server has issued.
type Token struct {
	Identifier []byte
	Password   []byte
	Kind       string
	// Service says which servers it is for. The holder sets it.
	Service string
}

// String leaves out the password.
func (t Token) String() string { return t.Kind + " for " + t.Service }

// FromProto converts a token of Hadoop's RPC.
func FromProto(t *hadooppb.Token) Token {
	return Token{Identifier: t.GetIdentifier(), Password: t.GetPassword(), Kind: t.GetKind(), Service: t.GetService()}
}

// Proto undoes [FromProto].
func (t Token) Proto() *hadooppb.Token {
	return &hadooppb.Token{Identifier: t.Identifier, Password: t.Password, Kind: &t.Kind, Service: &t.Service}
}

// Login returns the user name and password for DIGEST-MD5.
func (t Token) Login() (user, password string) {
	return base64.StdEncoding.EncodeToString(t.Identifier), base64.StdEncoding.EncodeToString(t.Password)
}

// A Delegation is what the identifier of a NameNode's delegation token says.
type Delegation struct {
	Owner, Renewer string
	// Ends is the time past which no renewal keeps the token valid.
	Ends time.Time
}

// Delegation decodes the identifier.
func (t Token) Delegation() (Delegation, error) {
	r := &reader{rest: t.Identifier}
	version := r.number()
	d := Delegation{Owner: string(r.bytes()), Renewer: string(r.bytes())}
	r.bytes()  // the proxy that asked for it
	r.number() // when it was issued
	d.Ends = time.UnixMilli(r.number())
	if r.failed || version != 0 {
		return Delegation{}, errors.New("the identifier of a delegation token is malformed")
	}
	return d, nil
}
