package identity

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// A node keeps its renewals with its state, since it may not write to its configuration.
const renewalFile = "credentials.pem"

// SaveRenewal stores a node's renewed credentials for [LoadNode].
func SaveRenewal(stateDir string, data []byte) error {
	return renameio.WriteFile(filepath.Join(stateDir, renewalFile), data, 0o600)
}

// LoadNode reads the credentials that a node was issued, or their latest renewal.
func LoadNode(path, stateDir string) (*Credentials, error) {
	issued, err := Load(path, Node)
	if err != nil {
		return nil, err
	}
	renewed, err := Load(filepath.Join(stateDir, renewalFile), Node)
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
