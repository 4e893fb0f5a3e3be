package identity

import (
	"crypto/sha256"
	"encoding/hex"
)

// StoredName is the name in the cluster store of a file that user has uploaded.
// Each user has names of their own, so knowing a digest opens nobody else's file.
func StoredName(user, digest string) string {
	sum := sha256.Sum256([]byte(digest + " " + user))
	return hex.EncodeToString(sum[:])
}
