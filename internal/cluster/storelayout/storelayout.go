// Package storelayout says where things are in the cluster store.
package storelayout

import (
	"crypto/sha256"
	"encoding/hex"
)

// The folders at the store's root.
const (
	// Files has the files that users ship, each under its [FileName].
	Files = "files"
	// Records has a folder for each application, with what its attempts leave for later ones.
	Records = "records"
	// Logs has a folder for each application, with its containers' logs and its reports.
	Logs = "logs"
	// History has a folder for each cluster, with the records of its ended applications.
	History = "history"
	// Snapshots has a folder for each cluster, with its latest saved states.
	Snapshots = "snapshots"
	// Members has a record of each ResourceManager that has had data.
	Members = "members"
	// ProbePrefix starts the name of a folder that heddle doctor makes and removes.
	// Probes share no folder: one that root left behind would be closed to the services.
	ProbePrefix = "probe-"
)

// FileName is the name of a file that user has uploaded. Each user has names of
// their own, so knowing a digest opens nobody else's file.
func FileName(user, digest string) string {
	sum := sha256.Sum256([]byte(digest + " " + user))
	return hex.EncodeToString(sum[:])
}
