package leader

import (
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const (
	// An ApplicationMaster has this many timeouts, times its attempt's number,
	// to be fetched and started.
	launchFactor = 6
	keepLostFor  = 24 * time.Hour
	// Kept containers may be what leaves no room for the next ApplicationMaster.
	keepContainersFor = time.Minute
	passPerPace       = 7 * time.Millisecond
)

// Pace is that of the links of nodes and ApplicationMasters. It is never lowered
// within a term, so nobody is held to a pace they have yet to hear of.
func (l *Leader) Pace() failover.Pace { return l.liveness.pace }

// ShortestPass is the least time that an owner should leave between flushes. On a
// large cluster events never stop, and each would otherwise get a Raft entry of its own.
func (l *Leader) ShortestPass() time.Duration { return time.Duration(l.Pace()-1) * passPerPace }

func (l *Leader) checkLiveness() {
	l.liveness.followSize(len(l.peers.nodes))
	l.checkOwnNetwork()
	for record := range l.state.Nodes("") {
		if !record.IsLost() {
			l.checkNode(record)
		}
		if record.Draining {
			l.checkDrain(record)
		}
	}
	for record := range l.state.Applications(0) {
		if app := l.peers.applications[record.Number]; app != nil {
			l.checkMaster(app)
			l.checkKept(app)
			l.checkDeadline(app)
			if app.demand.GetFollowHeadroom() {
				l.peers.unsentMasters.add(app.Number)
			}
			if app.backingOff && l.liveness.uptime >= app.notBefore {
				l.peers.staleApps.add(app.Number)
			}
		}
	}
}

// checkOwnNetwork notes whether most nodes have fallen silent, which is more likely
// the leader's own network than theirs.
func (l *Leader) checkOwnNetwork() {
	live, silent := 0, 0
	for name, n := range l.peers.nodes {
		if record := l.state.Node(name); record != nil && !record.IsLost() {
			live++
			if l.liveness.uptime-n.lastHeard >= l.liveness.nodeTimeout()/2 {
				silent++
			}
		}
	}
	l.liveness.countSilent(silent, live)
}

func (l *Leader) checkNode(record *state.Node) {
	n := l.peers.node(record.Name())
	if !n.silent && l.liveness.isSilent(n.lastHeard) {
		n.silent = true
		l.peers.staleNodes.add(n.name)
	}
	if n.beingLost || !l.liveness.overdue(n.lastHeard, l.liveness.nodeTimeout()) {
		return
	}
	n.beingLost = true
	l.peers.staleNodes.add(n.name)
	op := &statepb.Lose{Node: n.name, Incarnation: record.Ref.GetIncarnation(), Reason: l.liveness.silentSince(n.lastHeard)}
	l.propose(&statepb.Operation{Kind: &statepb.Operation_Lose{Lose: op}}, func(state.Outcome) {
		n.beingLost = false
		l.peers.staleNodes.add(n.name)
	})
}

func (l *Leader) checkMaster(app *application) {
	if app.Master == 0 || app.replacing {
		return
	}
	switch launchTimeout := launchFactor * l.config.MasterTimeout * time.Duration(app.Attempt); {
	case app.Connected && l.liveness.overdue(app.lastHeard, l.liveness.masterTimeout()):
		l.replace(app, "was given up: "+l.liveness.silentSince(app.lastHeard), statepb.Blame_BLAME_CLUSTER)
	case !app.Connected && l.liveness.overdue(app.lastHeard, launchTimeout) && !l.peers.node(app.MasterNode).silent:
		l.replace(app, fmt.Sprintf("did not connect to the ResourceManager within %v", launchTimeout), statepb.Blame_BLAME_MASTER)
	}
}

// checkKept revokes the containers that have waited too long for an ApplicationMaster.
func (l *Leader) checkKept(app *application) {
	if app.Master != 0 || len(app.Containers) == 0 || app.releasing || l.liveness.uptime-app.attemptEnded < keepContainersFor {
		return
	}
	op := &statepb.Release{Attempt: app.attempt(), Reason: fmt.Sprintf("it had no ApplicationMaster for %v", keepContainersFor)}
	for _, c := range state.InOrder(app.Containers) {
		if !c.Revoked && len(op.Containers) < maxPlacements {
			op.Containers = append(op.Containers, c.Id)
		}
	}
	if len(op.Containers) > 0 {
		app.releasing = true
		l.propose(&statepb.Operation{Kind: &statepb.Operation_Release{Release: op}}, func(state.Outcome) { app.releasing = false })
	}
}

func (l *Leader) replace(app *application, reason string, blame statepb.Blame) {
	app.replacing = true
	op := &statepb.Replace{Attempt: app.attempt(), Reason: reason, Blame: blame}
	l.propose(&statepb.Operation{Kind: &statepb.Operation_Replace{Replace: op}}, func(state.Outcome) { app.replacing = false })
}

func (l *Leader) checkDeadline(app *application) {
	timeout := app.Spec.GetTimeout().AsDuration()
	if timeout == 0 || app.Decision != nil || l.now.Sub(time.Unix(0, app.Submitted)) < timeout {
		return
	}
	diagnostics := fmt.Sprintf("it did not finish within its timeout of %v", timeout)
	if reason := l.waiting(app); reason != "" {
		diagnostics += "; it was waiting because " + reason
	}
	l.fail(app, diagnostics)
}

func (l *Leader) fail(app *application, diagnostics string) {
	if !app.aborting {
		app.aborting = true
		op := &statepb.Abort{Application: app.Number, Diagnostics: diagnostics, Summary: app.lastingSummary()}
		l.propose(&statepb.Operation{Kind: &statepb.Operation_Abort{Abort: op}}, func(state.Outcome) { app.aborting = false })
	}
}

// doUpkeep does what need not be prompt.
func (l *Leader) doUpkeep() {
	l.throttle.adjust(l.Pace())
	l.planner.refreshScheduler()
	expire := &statepb.Expire{
		KeepSettled: uint32(l.config.KeepEnded), OnlyArchived: l.KeepsHistory(),
		SettledBefore: l.now.Add(-l.config.KeepEndedFor).UnixNano(), LostBefore: l.now.Add(-keepLostFor).UnixNano(),
	}
	if l.pipeline.hasRoom() && l.state.WouldExpire(expire, l.now.UnixNano()) {
		l.propose(&statepb.Operation{Kind: &statepb.Operation_Expire{Expire: expire}}, nil)
	}
	if number, ok := l.scheduler.Deadlocked(); ok {
		if app := l.peers.applications[number]; app.Master != 0 && !app.replacing {
			l.replace(app, "was requeued to make room for tasks", statepb.Blame_BLAME_UNSPECIFIED)
		}
	}
	if l.mustCheckFit && l.liveness.uptime-l.nodesChanged >= l.config.NodeTimeout {
		l.mustCheckFit = false
		l.failImpossible()
	}
}

// failImpossible refuses, once the nodes have stopped coming, what was accepted
// before there were any to judge by.
func (l *Leader) failImpossible() {
	for _, app := range state.InOrder(l.peers.applications) {
		if app.Attempt > 0 {
			continue
		}
		if reason := l.scheduler.Impossible(describeSpec(app.User, app.Spec)); reason != "" {
			l.fail(app, reason)
		}
	}
}
