package harness

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
)

// Digest is the SHA-256 of the files that match a glob, joined in name order.
// It is for output that is too large for [Sandbox.Output].
func (s *Sandbox) Digest(glob string) string {
	s.T.Helper()
	paths, err := filepath.Glob(s.Path(glob))
	if err != nil || len(paths) == 0 {
		s.T.Fatalf("no file matches %s: %v", glob, err)
	}
	sum := sha256.New()
	for _, path := range paths {
		file, err := os.Open(path)
		if err == nil {
			_, err = io.Copy(sum, file)
			file.Close()
		}
		if err != nil {
			s.T.Fatal(err)
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}
