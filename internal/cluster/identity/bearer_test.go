package identity

import (
	"strings"
	"testing"
	"time"
)

func TestBearerTokens(t *testing.T) {
	own, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	other, err := NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	now := time.Now()
	ada := Bearer{Identity: Identity{Role: User, Name: "ada"}, Expires: now.Add(time.Hour)}
	token := own.SignBearer(ada)
	if got, err := own.CheckBearer(token, now); err != nil || got.Identity.Name != "ada" {
		t.Errorf("a good token gave %v, %v", got, err)
	}
	bob := own.SignBearer(Bearer{Identity: Identity{Role: User, Name: "bob"}, Expires: ada.Expires})
	for what, bad := range map[string]string{
		"empty":             "",
		"another cluster's": other.SignBearer(ada),
		"altered":           bob[:strings.LastIndex(bob, ".")] + token[strings.LastIndex(token, "."):],
		"expired":           own.SignBearer(Bearer{Identity: ada.Identity, Expires: now.Add(-time.Second)}),
		"late":              own.SignBearer(Bearer{Identity: ada.Identity, Expires: ada.Expires, RedeemBy: now.Add(-time.Second)}),
	} {
		if _, err := own.CheckBearer(bad, now); err == nil {
			t.Errorf("the %s token was accepted", what)
		}
	}
}
