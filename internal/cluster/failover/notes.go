package failover

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/heddle/heddle/internal/base/checksum"
)

// notesSuffix sets the file apart from 0.1.0's, which is a bare list that no checksum fits into.
const notesSuffix = ".checked"

func saveNotes(path string, addresses []string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	data := checksum.Line.Add([]byte(strings.Join(addresses, "\n") + "\n"))
	if err := renameio.WriteFile(path+notesSuffix, data, 0o600, renameio.WithTempDir(dir)); err != nil {
		return err
	}
	return os.RemoveAll(path)
}

func loadNotes(path string) ([]string, error) {
	data, err := os.ReadFile(path + notesSuffix)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = os.ReadFile(path)
	} else if err == nil {
		if data, err = checksum.Line.Verify(data); err != nil {
			return nil, fmt.Errorf("%s %w: remove it, and see that the configuration names a present ResourceManager", path+notesSuffix, err)
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(data)), err
}
