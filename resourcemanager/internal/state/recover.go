package state

import (
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// A recovered or restored state lacks the end of its cluster's history. The ids
// given out there live on in nodes and in the store, so they are skipped.
const (
	skippedApplications = 1000
	// applicationRate, a second, is far above what any cluster keeps up.
	applicationRate = 100
	skippedAttempts = 10
)

// Recover readies the state of a member that has outlived its quorum. Each
// running application gets a new attempt, at no cost, since its ApplicationMaster
// may have heard of grants that were lost.
func (s *State) Recover(now time.Time) {
	s.skipIDs(max(now.Sub(s.lastKnown()), 0))
	s.now = now.UnixNano()
	for app := range s.Applications(0) {
		if !app.IsSettled() {
			app.Attempt += skippedAttempts
			if app.Master != 0 {
				s.failAttempt(app, "was replaced when the cluster recovered from a lost quorum", statepb.Blame_BLAME_UNSPECIFIED)
			}
			s.revokeAll(app) // None is kept, since the lost end of the log may have revoked it.
		}
	}
	s.events = nil
}

// lastKnown is a time up to which the state lacks nothing. A snapshot does not
// keep that of the last command.
func (s *State) lastKnown() time.Time {
	last := max(s.now, time.UnixMilli(s.cluster.Id).UnixNano())
	for app := range s.Applications(0) {
		last = max(last, app.Submitted)
	}
	return time.Unix(0, last)
}

// Rewind readies the state of a snapshot that was taken a while ago. What was
// unfinished then may have run since, so it fails rather than run twice.
func (s *State) Rewind(taken, now time.Time) {
	const diagnostics = "The cluster was restored from a snapshot in which this application was unfinished. It " +
		"may have finished since: look at its output."
	s.now = now.UnixNano()
	s.skipIDs(max(now.Sub(taken), 0))
	for app := range s.Applications(0) {
		if app.IsSettled() {
			continue
		}
		if app.Decision == nil {
			s.setDecision(app, &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_ABORT, Diagnostics: diagnostics})
		}
		if app.Ended == 0 {
			s.end(app, failed, diagnostics)
		}
		s.endAttempt(app, "")
		s.settle(app)
	}
	s.now = taken.UnixNano() // Nobody is charged for a time in which their containers may not have run.
	for node := range s.Nodes("") {
		if !node.IsLost() {
			node.Lost, node.LostReason = now.UnixNano(), "the cluster was restored from a snapshot"
			s.void(node, node.LostReason)
		}
	}
	s.events = nil
}

// skipIDs skips more the longer the gap, so that restoring one snapshot twice
// does not give out the same ids twice. Those that were reserved may have been used.
func (s *State) skipIDs(gap time.Duration) {
	s.reservations.Clear(false)
	clear(s.reservedBy)
	s.cluster.LastApplication += skippedApplications + uint64(gap.Seconds()*applicationRate)
	others := uint64((gap + time.Second).Microseconds())
	s.cluster.LastContainer += others
	s.cluster.LastIncarnation += others
}
