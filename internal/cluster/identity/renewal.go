package identity

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/heddle/heddle/internal/base/checksum"
)

// A node keeps its renewals with its state, since it may not write to its configuration.
const renewalFile = "credentials.pem"

// SaveRenewal stores a node's renewed credentials for [LoadNode].
func SaveRenewal(stateDir string, data []byte) error {
	return renameio.WriteFile(filepath.Join(stateDir, renewalFile), checksum.Line.Add(data), 0o600)
}

// LoadNode reads the credentials that a node was issued, or their latest renewal.
func LoadNode(path, stateDir string) (*Credentials, error) {
	issued, err := Load(path, Node)
	if err != nil {
		return nil, err
	}
	renewed, err := loadRenewal(filepath.Join(stateDir, renewalFile))
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return issued, nil
	case err != nil:
		return nil, err
	case renewed.Identity == issued.Identity && renewed.Holder().Enrolled.Equal(issued.Holder().Enrolled):
		return renewed, nil
	default:
		return issued, nil
	}
}

func loadRenewal(path string) (renewed *Credentials, _ error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if data, err = checksum.Line.VerifyUnless("-----BEGIN", data); err == nil {
		renewed, err = Parse(data)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %w: remove it, and if the node is then refused, issue it new credentials", path, checksum.ErrDamaged)
	}
	return renewed, nil
}
