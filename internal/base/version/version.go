// Package version says which release of Heddle this build is, and which others
// it works with.
package version

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/heddle/heddle/api/heddlev1"
)

// These are set by the linker, with -X.
var release, commit string

// oldestProtocol is the oldest that a peer may speak. A job ships its own
// ApplicationMaster, so raising this retires every job that was built before.
const oldestProtocol = 1

// Release names this build.
func Release() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(release, build.Main.Version, "(devel)")
	}
	return cmp.Or(release, "(devel)")
}

// Commit names the source of this build, or is "unknown".
func Commit() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				return cmp.Or(commit, setting.Value)
			}
		}
	}
	return cmp.Or(commit, "unknown")
}

// A Range is the protocols that one end of a connection works with.
type Range struct {
	Oldest uint32 `json:"oldest"`
	Newest uint32 `json:"newest"`
}

// Protocols is the range of this build.
func Protocols() Range {
	return Range{Oldest: oldestProtocol, Newest: heddlev1.ProtocolVersion}
}

// Meet says which end must be upgraded, unless the two have a protocol in common.
func (r Range) Meet(own string, other Range, peer string) error {
	const format = "%s speaks protocol %d at most, but %s needs %d or later: upgrade %[1]s"
	switch {
	case other.Newest < r.Oldest:
		return fmt.Errorf(format, peer, other.Newest, own, r.Oldest)
	case r.Newest < other.Oldest:
		return fmt.Errorf(format, own, r.Newest, peer, other.Oldest)
	default:
		return nil
	}
}
