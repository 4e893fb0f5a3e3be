package identity_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/base/checksum/damagetest"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
)

func TestADamagedRenewalIsRefused(t *testing.T) {
	ca, node, stateDir := identitytest.New(t), identity.Identity{Role: identity.Node, Name: "node-1"}, t.TempDir()
	issued, renewal, path := ca.File(node), ca.IssuePEM(node), filepath.Join(stateDir, "credentials.pem")
	load := func(stored []byte) error {
		if err := os.WriteFile(path, stored, 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := identity.LoadNode(issued, stateDir)
		return err
	}
	if err := load(renewal); err != nil {
		t.Errorf("with no checksum: %v", err)
	}
	if err := identity.SaveRenewal(stateDir, renewal); err != nil {
		t.Fatal(err)
	}
	stored, err := os.ReadFile(path)
	if err != nil || load(stored) != nil {
		t.Fatal(err, load(stored))
	}
	if _, err := identity.Load(path, identity.Node); err != nil {
		t.Errorf("as plain PEM: %v", err)
	}
	for how, damaged := range damagetest.Copies(stored) {
		if err := load(damaged); err == nil || !strings.Contains(err.Error(), path+" is damaged: remove it") {
			t.Fatalf("%s: got %v", how, err)
		}
	}
}
