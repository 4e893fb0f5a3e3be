// Package identitytest makes real credentials for tests.
package identitytest

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/cluster/identity"
)

// Cluster is an authority that fails the test on any error.
type Cluster struct {
	*identity.Authority
	t testing.TB
}

// New makes the authority of a new cluster.
func New(t testing.TB) Cluster {
	t.Helper()
	authority, err := identity.NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	return Cluster{Authority: authority, t: t}
}

// IssuePEM issues credentials that are good for a day.
func (c Cluster) IssuePEM(id identity.Identity) []byte {
	c.t.Helper()
	data, err := c.Issue(id, 24*time.Hour, "127.0.0.1")
	if err != nil {
		c.t.Fatal(err)
	}
	return data
}

// Credentials issues credentials ready for use.
func (c Cluster) Credentials(id identity.Identity) *identity.Credentials {
	c.t.Helper()
	credentials, err := identity.Parse(c.IssuePEM(id))
	if err != nil {
		c.t.Fatal(err)
	}
	return credentials
}

// File issues credentials and returns the path of a file that holds them.
func (c Cluster) File(id identity.Identity) string {
	c.t.Helper()
	return c.write(c.IssuePEM(id))
}

// AuthorityFile returns the path of a file that holds the authority.
func (c Cluster) AuthorityFile() string {
	c.t.Helper()
	data, err := c.PEM()
	if err != nil {
		c.t.Fatal(err)
	}
	return c.write(data)
}

func (c Cluster) write(data []byte) string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "credentials.pem")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		c.t.Fatal(err)
	}
	return path
}
