package identity_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A stage is all that an authority made at one step of a rotation.
type stage struct {
	authority      *identity.Authority
	client, server *identity.Credentials
	bearer         string
	sealed         []byte
}

func TestOnlyRetiringAKeyVoidsWhatItMade(t *testing.T) {
	cluster := identitytest.New(t)
	var stages []stage
	for _, step := range []func() error{func() error { return nil }, cluster.AddKey, cluster.UseKey, cluster.RetireKey} {
		check(t, step())
		saved, err := identity.LoadAuthority(cluster.AuthorityFile())
		check(t, err)
		stages = append(stages, stage{
			saved, cluster.Credentials(user), cluster.Credentials(manager),
			cluster.SignBearer(identity.Bearer{Identity: user, Expires: time.Now().Add(time.Hour)}), cluster.Seal([]byte("secret")),
		})
	}
	const first, added, used, retired = 0, 1, 2, 3
	for i, maker := range stages {
		for j, checker := range stages {
			err := handshake(t, maker.client.ClientTLS(identity.ResourceManager), checker.server.ServerTLS(identity.User))
			if want := max(i, j) < retired || min(i, j) >= used; (err == nil) != want {
				t.Errorf("a client of step %d and a server of step %d: %v", i, j, err)
			}
			if want := i <= added && j == retired; errors.Is(err, identity.ErrRetiredKey) != want {
				t.Errorf("a client of step %d is told by a server of step %d: %v", i, j, err)
			}
			want := i <= added && j < retired || i >= used && j > first
			_, bearerErr := checker.authority.CheckBearer(maker.bearer, time.Now())
			opened, _ := checker.authority.Open(maker.sealed)
			keys := bytes.Join(checker.authority.TokenKeys("n"), nil)
			if (bearerErr == nil) != want || (string(opened) == "secret") != want || bytes.Contains(keys, maker.authority.TokenKey("n")) != want {
				t.Errorf("at step %d, the tokens and secrets of step %d give %v and %q", j, i, bearerErr, opened)
			}
			if !checker.authority.Issued(maker.server) {
				t.Errorf("step %d takes the credentials of step %d for another cluster's", j, i)
			}
		}
	}
}

func TestRotationStepsKeepTheirOrder(t *testing.T) {
	cluster := identitytest.New(t)
	steps := []func() error{cluster.AddKey, cluster.UseKey, cluster.RetireKey}
	for due := range 2 * len(steps) {
		before := cluster.String()
		for _, ahead := range []int{1, 2} {
			if err := steps[(due+ahead)%len(steps)](); err == nil || cluster.String() != before {
				t.Fatalf("a step out of turn changed %q to %q", before, cluster)
			}
		}
		check(t, steps[due%len(steps)]())
	}
	if !strings.HasPrefix(cluster.String(), "key 3 signs (") {
		t.Errorf("after two rotations: %s", cluster)
	}
}

func TestReloadKeepsTheKeysUnlessTheFileIsGood(t *testing.T) {
	cluster := identitytest.New(t)
	loaded, err := identity.LoadAuthority(cluster.AuthorityFile())
	check(t, err)
	before, path := loaded.String(), filepath.Join(t.TempDir(), "authority.pem")
	check(t, cluster.AddKey())
	check(t, cluster.UseKey())
	good, err := cluster.PEM()
	check(t, err)
	foreign, err := identitytest.New(t).PEM()
	check(t, err)
	// Only a cut between the keys leaves a whole file.
	between := bytes.LastIndex(good, []byte("-----BEGIN CERTIFICATE"))
	bad := [][]byte{foreign, append(good, good...)}
	for end := 0; end < len(good)-len("-----\n"); end += 7 {
		if end != between && end != between-1 {
			bad = append(bad, good[:end])
		}
	}
	for _, data := range bad {
		check(t, os.WriteFile(path, data, 0o600))
		if err := loaded.Reload(path); loaded.String() != before {
			t.Fatalf("%d bytes gave %s and %v", len(data), loaded, err)
		}
	}
	check(t, os.WriteFile(path, bytes.ReplaceAll(good, []byte("\n"), []byte("\r\n")), 0o600))
	if err := loaded.Reload(path); err != nil || loaded.String() != cluster.String() {
		t.Errorf("the whole file gave %s and %v", loaded, err)
	}
}

func TestRenewalIsDueLateInLifeOrAfterARotation(t *testing.T) {
	cluster := identitytest.New(t)
	held := cluster.Credentials(node)
	first := held.Holder()
	if renewed, err := cluster.Renew(first); renewed != nil || err != nil {
		t.Errorf("new credentials are renewed: %v", err)
	}
	check(t, cluster.AddKey())
	renewed, err := cluster.Renew(first)
	check(t, err)
	check(t, held.Replace(renewed))
	if got := held.Holder(); !got.Enrolled.Equal(first.Enrolled) || got.Expires.Before(first.Expires.Add(-time.Second)) {
		t.Errorf("%+v became %+v", first, got)
	}
	if again, _ := cluster.Renew(held.Holder()); again != nil {
		t.Error("renewed credentials are renewed again")
	}
	if err := held.Replace(cluster.IssuePEM(user)); err == nil {
		t.Error("a node took a user's credentials for its own")
	}

	synctest.Test(t, func(t *testing.T) {
		held := cluster.Credentials(node) // For 24 hours.
		for hour := range 100 {
			renewed, err := cluster.Renew(held.Holder())
			check(t, err)
			if renewed != nil {
				check(t, held.Replace(renewed))
			}
			if due := hour > 0 && hour%16 == 0; due != (renewed != nil) {
				t.Fatalf("in hour %d, a renewal is due: %v", hour, due)
			}
			time.Sleep(time.Hour)
		}
	})
}

func TestANodePrefersItsRenewalUntilItIsIssuedAnew(t *testing.T) {
	cluster, stateDir := identitytest.New(t), t.TempDir()
	issued := cluster.File(node)
	load := func(path string) identity.Holder {
		t.Helper()
		held, err := identity.LoadNode(path, stateDir)
		check(t, err)
		return held.Holder()
	}
	renewal := load(issued)
	renewal.Expires = renewal.Expires.Add(time.Hour)
	data, err := cluster.IssueTo(renewal)
	check(t, err)
	check(t, identity.SaveRenewal(stateDir, data))
	if got := load(issued); !got.Expires.Equal(renewal.Expires) {
		t.Errorf("the renewal is passed over for %+v", got)
	}
	if got := load(cluster.File(node)); got.Enrolled.Equal(renewal.Enrolled) {
		t.Error("new credentials are passed over for a renewal of the old ones")
	}
}
