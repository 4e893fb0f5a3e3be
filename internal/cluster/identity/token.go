package identity

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
)

// TokenKey signs and checks the container tokens of one node.
type TokenKey []byte

const (
	tokenVersion    = 1
	tokenHeaderSize = 1 + 8
)

// Sign makes the token that starts a container. It binds the container's id,
// application, attempt, user, size and node, but not the node's address.
func (k TokenKey) Sign(c *heddlev1.Container) []byte { return new(TokenSigner).Sign(k, c) }

// A TokenSigner signs faster than a key alone, if it is mostly given the same key.
// Its zero value is ready for use, by one goroutine.
type TokenSigner struct {
	key    TokenKey
	mac    hash.Hash
	signed []byte
}

// Sign is [TokenKey.Sign].
func (s *TokenSigner) Sign(key TokenKey, c *heddlev1.Container) []byte {
	if s.mac != nil && bytes.Equal(s.key, key) {
		s.mac.Reset()
	} else {
		s.key, s.mac = key, hmac.New(sha256.New, key)
	}
	header := binary.BigEndian.AppendUint64(append(make([]byte, 0, tokenHeaderSize+sha256.Size), tokenVersion), c.GetId())
	signed := append(slices.Grow(s.signed[:0], 96), header...)
	for _, text := range []string{c.GetApplicationId(), c.GetUser(), c.GetNode().GetName()} {
		signed = protowire.AppendString(signed, text)
	}
	signed = resource.Of(c.GetResources()).AppendTo(protowire.AppendVarint(signed, uint64(c.GetAttempt())))
	s.signed = protowire.AppendVarint(signed, c.GetNode().GetIncarnation())
	s.mac.Write(s.signed)
	return s.mac.Sum(header)
}

// Verify reports whether token was signed for exactly this container.
func (k TokenKey) Verify(token []byte, c *heddlev1.Container) bool {
	return len(k) > 0 && hmac.Equal(token, k.Sign(c))
}

// TokenContainer is the id of the container that a token claims to be for.
func TokenContainer(token []byte) (id uint64, ok bool) {
	if len(token) != tokenHeaderSize+sha256.Size || token[0] != tokenVersion {
		return 0, false
	}
	return binary.BigEndian.Uint64(token[1:]), true
}

const (
	bearerPrefix  = "heddle1."
	bearerPurpose = "bearer tokens"
)

// A Bearer is what a token says of whoever shows it over HTTP.
type Bearer struct {
	Identity Identity
	// Enrolled is that of the certificate that asked for the token.
	Enrolled time.Time
	Expires  time.Time
	// RedeemBy is set in a sign-in ticket, which is good for nothing but to be
	// traded for a token before then.
	RedeemBy time.Time `json:",omitzero"`
	// Session is set in a token that a ticket was traded for. Signing out voids both.
	Session int64 `json:",omitzero"`
}

// SignBearer makes a token that every ResourceManager of the cluster can check.
func (a *Authority) SignBearer(b Bearer) string {
	claims, err := json.Marshal(b)
	if err != nil {
		panic(err) // Only a year beyond 9999 fails, which no certificate reaches.
	}
	return signClaims(a.keys.Load().signer().derive(bearerPurpose), claims)
}

// CheckBearer reads a token or a ticket of this authority that is still good.
func (a *Authority) CheckBearer(token string, now time.Time) (Bearer, error) {
	encoded, _, _ := strings.Cut(strings.TrimPrefix(token, bearerPrefix), ".")
	claims, err := base64.RawURLEncoding.DecodeString(encoded)
	signedWith := func(key []byte) bool { return hmac.Equal([]byte(token), []byte(signClaims(key, claims))) }
	var b Bearer
	if err != nil || !slices.ContainsFunc(a.keys.Load().derive(bearerPurpose), signedWith) || json.Unmarshal(claims, &b) != nil {
		return Bearer{}, errors.New("the token is not one of this cluster's")
	}
	if now.After(b.Expires) || !b.RedeemBy.IsZero() && now.After(b.RedeemBy) {
		return Bearer{}, errors.New("the token has expired")
	}
	return b, nil
}

func signClaims(key, claims []byte) string {
	mac := hmac.New(sha256.New, key)
	mac.Write(claims)
	return bearerPrefix + base64.RawURLEncoding.EncodeToString(claims) + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
