//go:build simulation

package simulation

import (
	"bytes"
	"fmt"
	"log/slog"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

// raft models what Raft promises and no more: there is one log, and only the
// voter elected for the current term adds to it. A deposed voter goes on acting
// as leader for a while, and what it had proposed may or may not survive it.
// An entry is on the disks of a bare majority at first, and elections go by
// those disks, so a voter that votes when it must not can lose one.
type raft struct {
	*World
	log         []entry
	term        uint64
	elected     *voter // Nil between terms.
	voters      []*voter
	memberships []membership
	rejoins     int
}

type entry struct {
	term uint64
	data []byte // Nil for a change of members.
}

// A voter is one ResourceManager.
type voter struct {
	*raft
	name    string
	process *actor
	state   *state.State
	applied int
	disk
	full bool

	leader   *leader.Leader
	proposed [][]byte
}

func tokenKey(node string) identity.TokenKey { return identity.TokenKey("the key of " + node) }

func newRaft(w *World) *raft {
	r := &raft{World: w}
	for i := range w.options.ResourceManagers {
		v := &voter{raft: r, name: fmt.Sprintf("rm-%d", i+1)}
		r.voters = append(r.voters, v)
		v.boot()
	}
	w.After(0, r.holdElections)
	w.every(w.outside, 400*time.Millisecond, r.holdElections)
	return r
}

func (v *voter) boot() {
	v.process, v.state, v.applied, v.leader, v.proposed = new(actor), state.New(), v.snapshotAt, nil, nil
	if v.snapshot != nil {
		restored, err := state.Restore(v.snapshot)
		if err != nil {
			v.Failf("%s cannot restart: %w", v.name, err)
			return
		}
		v.state = restored
	}
	v.every(v.process, leader.Tick, v.tick)
}

func (v *voter) tick() {
	if v.elected != v && v.leader != nil && v.rand.IntN(5) == 0 {
		v.resign() // Its lease has run out.
	}
	if v.elected == v && v.leader == nil && len(v.proposed) == 0 {
		v.takeOver()
	}
	if v.elected == v && v.leader != nil {
		v.keepMembers()
	}
	if v.leader != nil {
		v.act(func(*leader.Leader) {})
	} else if !v.isCut(v.process) && v.mishap(0.02) {
		v.catchUp()
	}
}

func (v *voter) canCommit() bool {
	voting := v.voting()
	return v.storesNow() && len(filter(voting, (*voter).storesNow)) > len(voting)/2
}

func (r *raft) holdElections() {
	if r.elected == nil || !r.elected.canCommit() {
		r.depose()
		r.callElection()
	}
}

func (r *raft) callElection() {
	if len(filter(r.voters, (*voter).wouldWin)) == 0 {
		return
	}
	r.depose()
	if winners := filter(r.voters, (*voter).wouldWin); len(winners) > 0 {
		r.elect(pick(r.World, winners))
	}
}

// depose ends the term. Its last proposals had reached a quorum up to some point,
// which may be voters that have been cut off or have crashed since.
func (r *raft) depose() {
	if v := r.elected; v != nil {
		for range r.rand.IntN(len(v.proposed) + 1) {
			v.commitNext((*voter).mayStore)
		}
		r.elected = nil
	}
}

func (r *raft) elect(v *voter) {
	if v.held < len(r.log) {
		r.Failf("%s is elected with %d of the %d committed entries", v.name, v.held, len(r.log))
	}
	r.term, r.elected = r.term+1, v
	r.Logf("%s is elected for term %d", v.name, r.term)
}

// takeOver is the barrier and what follows it.
func (v *voter) takeOver() {
	v.catchUp()
	v.leader = leader.New(v.state, v.term, leader.Config{
		NodeTimeout: 10 * time.Second, MasterTimeout: 10 * time.Second, LocalityWait: 500 * time.Millisecond,
		MaxAttempts: 3, MaxApplications: 1000, KeepEnded: 3, KeepEndedFor: time.Hour,
		TokenKey: tokenKey, Log: slog.New(slog.DiscardHandler),
	}, v.Now())
}

func (v *voter) resign() {
	if v.leader != nil {
		v.leader.Resign()
		v.leader = nil
	}
}

// act is one turn of the goroutine that owns the leader.
func (v *voter) act(change func(*leader.Leader)) {
	l := v.leader
	l.Advance(v.Now())
	change(l)
	for _, command := range l.Flush() {
		data, err := proto.MarshalOptions{Deterministic: true}.Marshal(command)
		if err != nil {
			v.Failf("encode a command: %w", err)
		}
		v.proposed = append(v.proposed, data)
		v.after(v.process, v.latency(), v.replicate)
	}
}

func (v *voter) replicate() {
	switch {
	case len(v.proposed) == 0:
	case v.elected != v && v.mishap(0.7), v.elected == v && !v.canCommit():
		// It may yet be appended, in a later term of the same voter.
		v.after(v.process, 200*time.Millisecond, v.replicate)
	case v.elected != v || v.mishap(0.005):
		v.proposed = v.proposed[1:]
		l := v.leader
		v.after(v.process, v.latency(), func() {
			if v.leader == l {
				v.resign()
			}
		})
	default:
		v.commitNext((*voter).storesNow)
	}
}

func (v *voter) commitNext(able func(*voter) bool) {
	holders := v.majority(v.voting(), able)
	if holders == nil {
		return
	}
	next := entry{term: v.term, data: v.proposed[0]}
	v.proposed = v.proposed[1:]
	v.commit(next, holders)
	// Raft never repeats an entry. It is done here because a sound scheduler
	// would otherwise leave the state's gates untried.
	if v.mishap(0.01) {
		v.Logf("the last entry is repeated")
		v.witness.repeats++
		v.commit(next, holders)
	}
	v.after(v.process, v.latency(), v.catchUp)
}

func (r *raft) commit(e entry, holders []*voter) {
	r.log = append(r.log, e)
	for _, v := range holders {
		v.held = len(r.log)
	}
	if e.data != nil {
		r.digest.Write(e.data)
		r.witness.see(e)
	}
}

func (v *voter) catchUp() {
	if v.elected != nil && v.mayStore() && !v.isRecovering() {
		v.held = len(v.log)
	}
	for ; v.applied < v.held; v.applied++ {
		e := v.log[v.applied]
		if e.data == nil {
			continue
		}
		command, err := state.DecodeCommand(e.data)
		switch {
		case err != nil:
			v.Failf("%s: %w", v.name, err)
		case v.leader == nil:
			v.state.Apply(e.term, command, nil)
		default:
			v.act(func(l *leader.Leader) { l.Apply(e.term, command) })
			if v.leader.Resigned() {
				v.leader = nil
			}
		}
	}
	if v.applied == len(v.log) && !v.full && v.mishap(0.03) {
		v.takeSnapshot()
	}
}

// takeSnapshot must follow catchUp, since it also compares the voter with the witness.
func (v *voter) takeSnapshot() {
	own, err := v.state.Snapshot()
	want, wantErr := v.witness.state.Snapshot()
	if err != nil || wantErr != nil || !bytes.Equal(own, want) {
		v.Failf("%s has diverged after %d entries (%v, %v)", v.name, v.applied, err, wantErr)
	}
	v.snapshot, v.snapshotAt = own, v.applied
}

func (r *raft) compareAll() {
	for _, v := range r.voters {
		v.held = len(r.log)
		v.catchUp()
		v.takeSnapshot()
		r.witness.accountant.audit(v.state)
	}
}

// guess is the voter that a caller tries next.
func (r *raft) guess() *voter {
	if r.elected == nil || r.mishap(0.3) {
		return pick(r.World, r.voters)
	}
	return r.elected
}

// statusOf is what the leader would say of a submission, or nil.
func (r *raft) statusOf(s *Submission) *heddlev1.Application {
	if r.elected == nil || r.elected.leader == nil || s.record == nil {
		return nil
	}
	status, _ := r.elected.leader.Application(user, failover.ByID(s.record.ID)) // Nil if it has been forgotten.
	return status
}
