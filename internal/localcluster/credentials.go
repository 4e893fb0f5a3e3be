package localcluster

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"time"

	"github.com/heddle/heddle/internal/cluster/identity"
)

const (
	authorityFile      = "authority.pem"
	credentialLifetime = 10 * 365 * 24 * time.Hour
	loopback           = "127.0.0.1"
)

// openAuthority returns the authority of the cluster in dir, and makes it if
// the cluster is new.
func openAuthority(dir string) (*identity.Authority, error) {
	path := filepath.Join(dir, authorityFile)
	authority, err := identity.LoadAuthority(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return authority, err
	}
	if authority, err = identity.NewAuthority(); err != nil {
		return nil, err
	}
	encoded, err := authority.PEM()
	if err != nil {
		return nil, err
	}
	return authority, os.WriteFile(path, encoded, 0o600)
}

func issue(authority *identity.Authority, role identity.Role, name, path string) error {
	encoded, err := authority.Issue(identity.Identity{Role: role, Name: name}, credentialLifetime, loopback, "localhost")
	if err != nil {
		return err
	}
	return os.WriteFile(path, encoded, 0o600)
}

func userName() string {
	if current, err := user.Current(); err == nil {
		return current.Username
	}
	return "uid-" + strconv.Itoa(os.Getuid())
}
