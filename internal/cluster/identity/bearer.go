package identity

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"
)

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
