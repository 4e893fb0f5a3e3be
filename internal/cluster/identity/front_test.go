package identity_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
)

func TestAFrontsTokenAndSecretsLastUntilTheirKeyIsRetired(t *testing.T) {
	authority := identitytest.New(t).Authority
	identifier, password := authority.SignForFront("yarn", identity.Bearer{Identity: identity.Identity{Role: identity.User, Name: "ada"}})
	opens := func(front string, identifier []byte) bool {
		_, expected, err := authority.FrontToken(front, identifier)
		return err == nil && bytes.Equal(expected, password)
	}
	if opens("other", identifier) || opens("yarn", bytes.Replace(identifier, []byte("ada"), []byte("eve"), 1)) {
		t.Error("the password fits another front, or another user")
	}
	earlier, later := time.Now().Add(-time.Minute), time.Now().Add(time.Minute)
	earlierSecret := authority.FrontSecret("yarn", "earlier", earlier)
	var laterSecret []byte
	for step, change := range []func() error{authority.AddKey, authority.UseKey, authority.RetireKey} {
		if err := change(); err != nil {
			t.Fatal(err)
		}
		if step == 0 {
			laterSecret = authority.FrontSecret("yarn", "later", later)
		}
		got := [3]bool{
			opens("yarn", identifier), bytes.Equal(earlierSecret, authority.FrontSecret("yarn", "earlier", earlier)),
			bytes.Equal(laterSecret, authority.FrontSecret("yarn", "later", later)),
		}
		if got != [3]bool{step < 2, step < 2, true} {
			t.Errorf("after step %d, the token and the two secrets hold: %v", step+1, got)
		}
	}
}
