package leader

import (
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/failover"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const (
	// quietAfter is four missed heartbeats.
	quietAfter = 2 * time.Second
	// While the leader suspects itself, it waits this many timeouts at most.
	suspicionFactor = 3
	// An ApplicationMaster has this many timeouts, times its attempt's number,
	// to be fetched and started.
	launchFactor = 6
	keepLostFor  = 24 * time.Hour
	passPerPace  = 7 * time.Millisecond
)

// Pace is that of the links of nodes and ApplicationMasters. It does not quicken
// within a term, so nobody is held to a pace they have yet to hear of.
func (l *Leader) Pace() failover.Pace { return max(l.pace, 1) }

// ShortestPass is the least time that an owner should leave between flushes. On a
// large cluster news never stops, and each would otherwise get a Raft entry of its own.
func (l *Leader) ShortestPass() time.Duration { return time.Duration(l.Pace()-1) * passPerPace }

// The timeouts follow the pace, since the peers are told to take that much longer
// over connecting again.
func (l *Leader) nodeTimeout() time.Duration   { return l.Pace().Of(l.config.NodeTimeout) }
func (l *Leader) masterTimeout() time.Duration { return l.Pace().Of(l.config.MasterTimeout) }

func (l *Leader) checkLiveness() {
	l.pace = max(l.pace, l.paceNeeded())
	l.checkSelf()
	for record := range l.state.Nodes("") {
		if !record.IsLost() {
			l.checkNode(record)
		}
	}
	for record := range l.state.Applications(0) {
		if app := l.applications[record.Number]; app != nil {
			l.checkMaster(app)
			l.checkDeadline(app)
			if app.dormant && l.awake >= app.notBefore {
				l.staleApps.add(app.Number)
			}
		}
	}
}

func (l *Leader) paceNeeded() failover.Pace {
	return failover.PaceOf(len(l.nodes), min(l.config.NodeTimeout, l.config.MasterTimeout))
}

// checkSelf notes whether most nodes have fallen silent, which is more likely
// the leader's own network than theirs.
func (l *Leader) checkSelf() {
	live, silent := 0, 0
	for name, n := range l.nodes {
		if record := l.state.Node(name); record != nil && !record.IsLost() {
			live++
			if l.awake-n.heard >= l.nodeTimeout()/2 {
				silent++
			}
		}
	}
	suspecting := silent >= 2 && 2*silent > live
	// While a crowd is still connecting again, the silence of the rest proves nothing.
	gathering := l.Pace() > 1 && 100*silent > live && l.returned != 0 && l.awake-l.returned < l.config.NodeTimeout
	if suspecting || gathering {
		l.suspected = l.awake
	}
	if suspecting && !l.suspecting {
		l.config.Log.Warn("most nodes are silent; waiting longer in case the fault is here",
			"silent", silent, "nodes", live, "atMost", suspicionFactor*l.nodeTimeout())
	}
	l.suspecting = suspecting
}

// overdue reports whether a peer last heard at that time is to be given up. When
// suspicion ends, those who are slow to come back get half a timeout more.
func (l *Leader) overdue(heard, timeout time.Duration) bool {
	silence := l.awake - heard
	inDoubt := l.suspected != 0 && l.awake-l.suspected < l.nodeTimeout()/2
	return silence >= timeout && (!inDoubt || silence >= max(timeout, suspicionFactor*l.nodeTimeout()))
}

func (l *Leader) checkNode(record *state.Node) {
	n := l.node(record.Name())
	if !n.quiet && l.awake-n.heard >= l.Pace().Of(quietAfter) {
		n.quiet = true
		l.staleNodes.add(n.name)
	}
	if n.losing || !l.overdue(n.heard, l.nodeTimeout()) {
		return
	}
	n.losing = true
	l.staleNodes.add(n.name)
	op := &statepb.Lose{Node: n.name, Incarnation: record.Ref.GetIncarnation(), Reason: l.silentSince(n.heard)}
	l.propose(&statepb.Operation{Kind: &statepb.Operation_Lose{Lose: op}}, func(state.Outcome) {
		n.losing = false
		l.staleNodes.add(n.name)
	})
}

func (l *Leader) silentSince(heard time.Duration) string {
	return fmt.Sprintf("it was silent for %v", (l.awake - heard).Round(time.Second))
}

func (l *Leader) checkMaster(app *application) {
	if app.Master == 0 || app.replacing {
		return
	}
	switch launchTimeout := launchFactor * l.config.MasterTimeout * time.Duration(app.Attempt); {
	case app.Connected && l.overdue(app.heard, l.masterTimeout()):
		l.replace(app, "was given up: "+l.silentSince(app.heard), statepb.Blame_BLAME_CLUSTER)
	case !app.Connected && l.overdue(app.heard, launchTimeout) && !l.node(app.MasterNode).quiet:
		l.replace(app, fmt.Sprintf("did not connect to the ResourceManager within %v", launchTimeout), statepb.Blame_BLAME_MASTER)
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
		op := &statepb.Abort{Application: app.Number, Diagnostics: diagnostics, Summary: app.summary}
		l.propose(&statepb.Operation{Kind: &statepb.Operation_Abort{Abort: op}}, func(state.Outcome) { app.aborting = false })
	}
}

// tidy does what need not be prompt.
func (l *Leader) tidy() {
	l.refreshScheduler()
	expire := &statepb.Expire{
		KeepSettled:   uint32(l.config.KeepEnded),
		SettledBefore: l.now.Add(-l.config.KeepEndedFor).UnixNano(), LostBefore: l.now.Add(-keepLostFor).UnixNano(),
	}
	if l.pipeline.hasRoom() && l.state.WouldExpire(expire, l.now.UnixNano()) {
		l.propose(&statepb.Operation{Kind: &statepb.Operation_Expire{Expire: expire}}, nil)
	}
	if number, ok := l.scheduler.Deadlocked(); ok {
		if app := l.applications[number]; app.Master != 0 && !app.replacing {
			l.replace(app, "was requeued to make room for tasks", statepb.Blame_BLAME_UNSPECIFIED)
		}
	}
	if l.impossibleUnseen && l.awake-l.nodesChanged >= l.config.NodeTimeout {
		l.impossibleUnseen = false
		l.failImpossible()
	}
}

// failImpossible refuses, once the nodes have stopped coming, what was accepted
// before there were any to judge by.
func (l *Leader) failImpossible() {
	for _, app := range state.InOrder(l.applications) {
		if app.Attempt > 0 {
			continue
		}
		if reason := l.scheduler.Impossible(describeSpec(app.User, app.Spec)); reason != "" {
			l.fail(app, reason)
		}
	}
}
