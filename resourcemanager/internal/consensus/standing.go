package consensus

// A Standing is how far a member may take part in Raft. The zero value is that of
// a member with all its data.
type Standing struct {
	// Waiting is set while it has no data, and no leader has admitted it.
	Waiting bool
	// VoteFrom is the entry of its last admission.
	VoteFrom uint64
}

// MayAppend reports whether the member may take entries, and so count toward a commit.
func (s Standing) MayAppend() bool { return !s.Waiting }

// MayVote reports whether the member may vote, if it holds the log up to position.
func (s Standing) MayVote(position uint64) bool { return !s.Waiting && position >= s.VoteFrom }
