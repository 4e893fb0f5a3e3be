//go:build simulation

package simulation

import (
	"slices"

	"github.com/heddle/heddle/resourcemanager/internal/consensus"
)

// A disk is what a voter keeps through a crash. Who may take entries and vote is
// decided by the real [consensus.Standing].
type disk struct {
	consensus.Standing
	// held is how many of the log's entries it has.
	held       int
	snapshot   []byte
	snapshotAt int
}

// A membership says who has a vote from an entry on.
type membership struct {
	from   int
	voting []*voter
}

// votingAt is who has a vote, to one that holds so many entries.
func (r *raft) votingAt(held int) []*voter {
	for _, m := range slices.Backward(r.memberships) {
		if m.from <= held {
			return m.voting
		}
	}
	return r.voters
}

func (r *raft) voting() []*voter { return r.votingAt(len(r.log)) }

func (v *voter) mayStore() bool { return v.MayAppend() && !v.full }

func (v *voter) storesNow() bool { return v.mayStore() && v.answers(v.process) }

func (v *voter) votesNow() bool { return v.MayVote(uint64(v.held)) && !v.full && v.answers(v.process) }

func filter(voters []*voter, keep func(*voter) bool) []*voter {
	return slices.DeleteFunc(slices.Clone(voters), func(v *voter) bool { return !keep(v) })
}

// majority picks the leader and just enough others to commit an entry, or returns nil.
func (v *voter) majority(voting []*voter, able func(*voter) bool) []*voter {
	others := filter(voting, func(other *voter) bool { return other != v && able(other) })
	if len(others) < len(voting)/2 || !able(v) {
		return nil
	}
	v.rand.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	return append(others[:len(voting)/2], v)
}

// wouldWin counts the votes by the membership that the candidate knows of, which may be old.
func (v *voter) wouldWin() bool {
	voting := v.votingAt(v.held)
	votes := filter(voting, func(other *voter) bool { return other.votesNow() && other.held <= v.held })
	return slices.Contains(votes, v) && len(votes) > len(voting)/2
}

// keepMembers is one step of the leader toward giving every voter its vote back.
func (v *voter) keepMembers() {
	for _, other := range v.voters {
		hasVote := slices.Contains(v.voting(), other)
		switch {
		case !v.answers(other.process) || other.full || hasVote && !other.Waiting:
		case other.Waiting:
			if v.changeMembers(filter(v.voting(), func(kept *voter) bool { return kept != other })) {
				other.admit(len(v.log))
			}
		case other.held < len(v.log):
			other.held += 1 + v.rand.IntN(len(v.log)-other.held)
		case v.changeMembers(append(slices.Clone(v.voting()), other)):
			v.Logf("%s has its vote again", other.name)
			v.rejoins++
		}
	}
}

// changeMembers commits an entry with no command. As in hashicorp/raft, that takes a majority of the new members.
func (v *voter) changeMembers(voting []*voter) (committed bool) {
	holders := v.majority(voting, (*voter).storesNow)
	if holders != nil {
		v.commit(entry{term: v.term}, holders)
		v.memberships = append(v.memberships, membership{len(v.log), voting})
		v.after(v.process, v.latency(), v.catchUp)
	}
	return holders != nil
}

func (v *voter) admit(entry int) {
	v.after(v.process, v.latency(), func() {
		if v.Waiting {
			v.Logf("%s is admitted as of entry %d", v.name, entry)
			v.Standing = consensus.Standing{VoteFrom: uint64(entry)}
		}
	})
}

func (v *voter) isRecovering() bool {
	return v.Waiting || uint64(v.held) < v.VoteFrom || !slices.Contains(v.voting(), v)
}

// loseDisk also stands for a damaged disk, which a real voter sets aside. It may
// strike one that is down or still recovering, but never more than a minority.
func (w *World) loseDisk() {
	v := w.raft.guess()
	if len(filter(w.raft.voters, func(other *voter) bool { return other == v || other.isRecovering() })) > len(w.raft.voters)/2 {
		return
	}
	v.crash()
	w.Logf("FAULT %s loses its disk", v.name)
	v.disk = disk{Standing: consensus.Standing{Waiting: true}}
}

func (w *World) fillDisk() {
	if v := w.raft.guess(); !v.full {
		w.Logf("FAULT the disk of %s is full", v.name)
		v.full = true
		w.After(w.outage(), func() { v.full = false })
	}
}
