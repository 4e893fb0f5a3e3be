package consensus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// handOverTimeout leaves time to ask a second voter, which Raft refuses until its call to a frozen first one has ended.
const handOverTimeout = callTimeout + time.Second

// HandOver passes the lead to another voter, if this one has it. It asks each at most once.
func (n *Node) HandOver() {
	ctx, cancel := context.WithTimeout(context.Background(), handOverTimeout)
	defer cancel()
	var failed []raft.ServerID
	for {
		successors := n.awaitSuccessors(ctx, failed...)
		if len(successors) == 0 {
			// One whose disk stalled when it was asked will still stand for election.
			n.awaitNewLeader(ctx, func() bool {
				return slices.ContainsFunc(failed, func(id raft.ServerID) bool { return n.Reachable(string(id)) })
			})
			return
		}
		next := successors[0]
		err := await(ctx, n.raft.LeadershipTransferToServer(next.ID, next.Address))
		if err == nil {
			// Raft reports success for any loss of the lead, whoever wins it.
			if leader := n.awaitNewLeader(ctx, func() bool { return true }); leader != "" {
				n.config.Log.Info("handed over the lead", "to", leader)
			} else {
				n.config.Log.Warn("gave up the lead, but has heard of no new leader", "asked", string(next.ID))
			}
			return
		}
		if !errors.Is(err, raft.ErrLeadershipTransferInProgress) { // That is only the last try, which has yet to end.
			n.config.Log.Warn("could not hand over the lead", "to", string(next.ID), "error", err)
			failed = append(failed, next.ID)
		}
		if !sleep(ctx, time.Millisecond) {
			return
		}
	}
}

// awaitNewLeader keeps this voter running while one is expected, since it may need this one's vote.
// It returns the leader's name, or nothing if none has come.
func (n *Node) awaitNewLeader(ctx context.Context, expected func() bool) string {
	for n.running.Err() == nil && expected() && sleep(ctx, time.Millisecond) {
		if leader := n.Status().Leader; leader != "" && leader != n.config.Credentials.Name {
			return leader
		}
	}
	return ""
}

// awaitSuccessors returns the healthy voters that hold all that this leader held at the call, once there is one.
//
// Raft's own choice is the first with the longest log, even if that one is down. And if
// it is told twice to wait for one that stores nothing, it refuses all writes from then on.
func (n *Node) awaitSuccessors(ctx context.Context, except ...raft.ServerID) []raft.Server {
	term, last := n.raft.CurrentTerm(), n.raft.LastIndex()
	for n.leads(term) && !n.store.hangs() && n.running.Err() == nil {
		healthy := slices.DeleteFunc(slices.Clone(n.raft.GetConfiguration().Configuration().Servers), func(server raft.Server) bool {
			name := string(server.ID)
			return name == n.config.Credentials.Name || server.Suffrage != raft.Voter || slices.Contains(except, server.ID) ||
				!n.Reachable(name) || n.layer.lastGreeting(name).DiskProblem != ""
		})
		if len(healthy) == 0 {
			return nil
		}
		matched := n.transport.matchedIn(term)
		if ready := slices.DeleteFunc(healthy, func(server raft.Server) bool { return matched[string(server.ID)] < last }); len(ready) > 0 {
			return ready
		}
		if !sleep(ctx, time.Millisecond) {
			n.config.Log.Warn("could not hand over the lead, since no other voter has caught up")
			return nil
		}
	}
	return nil
}
