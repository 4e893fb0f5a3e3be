// Package version says which release of Heddle this build is, and which others
// it works with.
package version

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/heddle/heddle/api/heddlev1"
)

// The linker sets these, with -X.
var (
	release string
	// rehearsal makes a stand-in for the next release, to test upgrades with. It
	// is one protocol and one Raft format ahead, and counts the operation that
	// is named here as new in that format.
	rehearsal string
)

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

// Rehearsal returns the operation that a stand-in for the next release counts as
// new. In any other build it is empty.
func Rehearsal() string { return rehearsal }

// A Range is the protocols that one end of a connection works with.
type Range struct {
	Oldest uint32 `json:"oldest"`
	Newest uint32 `json:"newest"`
}

// Protocols is the range of this build.
func Protocols() Range {
	own := Range{Oldest: oldestProtocol, Newest: heddlev1.ProtocolVersion}
	if rehearsal != "" {
		own.Newest++
	}
	return own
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
