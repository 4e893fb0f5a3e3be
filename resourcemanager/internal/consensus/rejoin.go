package consensus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

var (
	errWaiting = errors.New("this ResourceManager has no data, and waits for a leader to admit it: that takes a majority that have theirs, " +
		"and heddle cluster add if it is not a member. If most have lost theirs, see heddle resourcemanager recover and restore")
	errAdmitted = errors.New("the leader has admitted it")
)

// An admission lets a waiting member copy the log.
type admission struct {
	// Ticket is the one that the member showed before the entry was proposed.
	Ticket string `json:"ticket"`
	// Term and Index are of a committed entry, as of which the member has no vote.
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
}

// An outdatedError says that a peer has seen this member hold more than it does.
type outdatedError struct {
	dir, peer      string
	position, held uint64
}

func (e *outdatedError) Error() string {
	return fmt.Sprintf("%s is an old copy: its log ends at entry %d, and %s knows that it held entry %d", e.dir, e.position, e.peer, e.held)
}

func (n *Node) isWaiting() bool { return !n.standing.Load().MayAppend() }

func (n *Node) mayVote() bool { return n.standing.Load().MayVote(n.store.dir.Position()) }

func (n *Node) isCopying() bool { return !n.isWaiting() && !n.mayVote() }

// resumeElections gives Raft its timeouts back once the log has been copied.
func (n *Node) resumeElections() {
	for n.isCopying() {
		if !sleep(n.running, catchUpCheck) {
			return
		}
	}
	settings := n.raft.ReloadableConfig()
	settings.HeartbeatTimeout, settings.ElectionTimeout = n.config.ElectionTimeout, n.config.ElectionTimeout
	if err := n.raft.ReloadConfig(settings); err != nil {
		n.fail(err)
	}
}

// describe is this member's part of a greeting to a peer.
func (n *Node) describe(peer string) greeting {
	n.noteHeld()
	g := greeting{Begun: n.begun(), Held: n.store.dir.Held(peer)}
	if n.isWaiting() {
		g.Ticket = n.ticket
	}
	if n.raft.State() == raft.Leader {
		g.Committed = n.raft.CommitIndex()
	}
	if err := n.store.problem(); err != nil {
		g.DiskProblem = err.Error()
	}
	return g
}

// hear acts on the greeting of a peer of the same history. After an error the connection is not used.
func (n *Node) hear(peer string, theirs greeting) error {
	if theirs.Committed > 0 {
		n.lag.expect(theirs.Committed, time.Now())
	}
	position := n.store.dir.Position()
	switch {
	case theirs.Admission != nil && theirs.Admission.Ticket == n.ticket:
		n.acceptAdmission(*theirs.Admission)
	case theirs.Held > position && n.standing.Load().MayVote(position):
		n.fail(&outdatedError{n.config.Dir, peer, position, theirs.Held})
	}
	return context.Cause(n.running)
}

// acceptAdmission stops the member, since Raft reads its term only when it starts.
func (n *Node) acceptAdmission(a admission) {
	n.leavingWait.Lock()
	defer n.leavingWait.Unlock()
	if n.isWaiting() && n.store.write(func() error { return storeOrigin(n.store.dir, n.layer.ownHistory(), a.Term, a.Index) }) == nil {
		n.fail(errAdmitted)
	}
}

// noteHeld records how much of the committed log the others are known to have stored.
func (n *Node) noteHeld() {
	term, committed := n.raft.CurrentTerm(), n.raft.CommitIndex()
	if !n.leads(term) {
		// A leader has every entry that was committed before this member heard of it.
		if _, leader := n.raft.LeaderWithID(); leader != "" && string(leader) != n.config.Credentials.Name {
			n.store.dir.NoteHeld(string(leader), committed)
		}
		return
	}
	for name, matched := range n.transport.matchedIn(term) {
		n.store.dir.NoteHeld(name, min(matched, committed))
	}
}

// keepMembers is the leader's part. It admits members that wait, and gives a vote
// to those that have caught up. It returns when the members are no longer those
// with which the lead began: every stream must tell of a newcomer before it can
// lead, and a leader must stop counting on being alone.
func (n *Node) keepMembers(ctx context.Context, term Term) error {
	for committed := n.raft.CommitIndex(); sleep(ctx, watchInterval); committed = max(committed, n.raft.CommitIndex()) {
		for _, m := range n.Members() {
			var err error
			switch heard := n.layer.lastGreeting(m.Name); {
			case !term.has(m.Name):
				return fmt.Errorf("%s has been added", m.Name)
			case heard.isWaiting():
				err = n.admit(ctx, term.Number, m)
			case m.Joining && heard.DiskProblem == "" && n.Reachable(m.Name) && n.transport.matchedIn(term.Number)[m.Name] >= committed:
				err = n.promote(ctx, m)
			}
			if err != nil && ctx.Err() == nil {
				n.config.Log.Debug("could not bring a ResourceManager in", "name", m.Name, "error", err)
			}
		}
	}
	return context.Cause(ctx)
}

func (n *Node) admit(ctx context.Context, term uint64, m Member) error {
	answer, err := n.layer.greet(ctx, m, nil)
	if err != nil || !answer.isWaiting() {
		return err
	}
	index, err := n.takeVote(ctx, m)
	if err != nil {
		return err
	}
	if !n.leads(term) {
		return raft.ErrLeadershipLost
	}
	n.transport.forget(m.Name)
	_, err = n.layer.greet(ctx, m, &admission{Ticket: answer.Ticket, Term: term, Index: index})
	return err
}

// takeVote commits an entry as of which a member has no vote, even if it had none.
func (n *Node) takeVote(ctx context.Context, m Member) (index uint64, _ error) {
	n.changing.Lock()
	defer n.changing.Unlock()
	if !m.Joining {
		n.config.Log.Warn("a ResourceManager has lost its data: it has no vote until it has copied the log", "name", m.Name)
	}
	future := n.raft.DemoteVoter(m.server().ID, 0, callTimeout)
	if err := await(ctx, future); err != nil {
		return 0, err
	}
	return future.Index(), nil
}

func (n *Node) promote(ctx context.Context, m Member) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if _, ok := n.Member(m.Name); !ok {
		return nil // Raft would add it again.
	}
	server := m.server()
	err := await(ctx, n.raft.AddVoter(server.ID, server.Address, 0, callTimeout))
	if err == nil {
		n.config.Log.Info("a ResourceManager has copied the log, and now votes", "name", m.Name)
	}
	return err
}
