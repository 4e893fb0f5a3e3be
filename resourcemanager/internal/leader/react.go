package leader

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

// react passes a committed change on to everyone it concerns.
func (l *Leader) react(event state.Event) {
	switch e := event.(type) {
	case state.NodeJoined:
		l.nodeJoined(e)
	case state.NodeVoided:
		l.nodeVoided(e)
	case state.NodeUpdated:
		l.peers.staleNodes.add(e.Node.Name())
		l.config.Log.Info("node updated", "node", e.Node.Name(), "draining", e.Node.Draining,
			"capacity", e.Node.Offered().String(), "labels", e.Node.Labels)
	case state.ApplicationUpdated:
		l.markApplicationStale(e.App)
		l.config.Log.Info("application updated", "application", e.App.ID, "queue", e.App.Spec.GetQueue(), "priority", e.App.Spec.GetPriority())
	case state.QueuesChanged:
		l.scheduler.SetQueues(l.state.Queues())
		l.config.Log.Info("queues changed", "queues", len(l.state.Queues()))
	case state.NodeForgotten:
		l.peers.staleNodes.add(e.Name)
		l.mustCheckFit = true
	case state.Granted:
		l.throttle.count()
		l.granted(e.Container)
	case state.Revoked:
		l.peers.staleNodes.add(e.Container.Node)
		l.peers.sendOrder(e.Container.Node, func(orders *heddlev1.NodeOrders) { orders.Revoked = append(orders.Revoked, e.Container.Id) })
	case state.Exited:
		l.throttle.count()
		l.peers.staleNodes.add(e.Container.Node)
		l.markApplicationStale(e.Container.App)
		if c := e.Container; l.state.Keeps(c.App, c.Attempt) && !c.IsMaster() {
			l.peers.sendEvent(c.Application, endedEvent(e.Exit))
		}
	case state.AttemptEnded:
		l.attemptEnded(e)
	case state.Submitted:
		l.peers.addApplication(e.App)
		l.config.Log.Info("application submitted", "application", e.App.ID, "name", e.App.Spec.GetName(), "user", e.App.User)
	case state.Decided:
		l.markApplicationStale(e.App)
		if !e.App.IsCommitted() {
			// Its files may be what fills the disks, and so leaves no node to clean up on.
			l.peers.dropFiles(e.App, e.App.Nodes())
		}
	case state.Settled:
		l.settled(e)
	}
	if l.config.Observe != nil {
		l.config.Observe(event)
	}
}

func (l *Leader) markApplicationStale(app *state.Application) {
	l.peers.staleApps.add(app.Number)
	l.unsentStatus.add(app.Number)
}

func (l *Leader) nodeJoined(e state.NodeJoined) {
	l.peers.staleNodes.add(l.peers.node(e.Node.Name()).name)
	l.nodesChanged, l.mustCheckFit = l.liveness.uptime, true
	if e.Moved {
		for _, app := range l.state.ApplicationsOn(e.Node) {
			l.peers.sendEvent(app.Number, &heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_NodeMoved{NodeMoved: e.Node.Ref}})
		}
	}
}

func (l *Leader) nodeVoided(e state.NodeVoided) {
	n := l.peers.node(e.Ref.GetName())
	if n.isWelcomed() { // A stream that still awaits its welcome belongs to the next incarnation.
		l.peers.closeNode(n.link, status.Errorf(codes.Unavailable, "node %s was declared lost: %s", n.name, e.Reason))
	}
	l.peers.staleNodes.add(n.name)
	for _, app := range e.Applications {
		l.peers.sendEvent(app.Number, &heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_NodeLost{NodeLost: e.Ref}})
	}
	l.config.Log.Warn("node lost", "node", n.name, "incarnation", e.Ref.GetIncarnation(), "reason", e.Reason)
}

func (l *Leader) granted(c *state.Container) {
	l.planner.recount(l.peers.node(c.Node), c.On) // The scheduler has counted it since it was placed.
	l.markApplicationStale(c.App)
	public := c.Public()
	l.peers.sendOrder(c.Node, func(orders *heddlev1.NodeOrders) { orders.Assigned = append(orders.Assigned, assignment(c, public)) })
	if !c.IsMaster() {
		if link := l.peers.applications[c.Application].link; link != nil {
			link.unseen = append(link.unseen, c.Id)
		}
		l.peers.sendEvent(c.Application, grantedEvent(public, l.tokenFor(public)))
		return
	}
	l.peers.applications[c.Application].lastHeard = l.liveness.uptime
	l.config.Log.Info("attempt started", "application", c.App.ID, "attempt", c.Attempt, "node", c.Node)
}

// lastingSummary is what stays true when the attempt ends. Until a decision, the endpoint is one that ends with it.
func (a *application) lastingSummary() *heddlev1.Summary {
	if a.Decision != nil || a.summary.GetEndpoint() == nil {
		return a.summary
	}
	summary := proto.CloneOf(a.summary)
	summary.Endpoint = nil
	return summary
}

func (l *Leader) attemptEnded(e state.AttemptEnded) {
	app := l.peers.applications[e.App.Number]
	l.peers.closeMaster(app.link, l.state.Replaced(app.attempt()))
	app.plannedFor = map[uint32]int{}
	app.attemptEnded, app.notBefore = l.liveness.uptime, l.liveness.uptime+backoff(app.Application)
	app.summary = app.lastingSummary()
	if app.Spec.GetMaster().GetFront() != "" {
		for _, name := range app.Nodes() {
			l.peers.sendOrder(name, func(orders *heddlev1.NodeOrders) { addEndedAttempt(orders, e.App) })
		}
	}
	if app.Failures+app.Losses > 0 {
		app.failedOn = app.MasterNode
	}
	// The scheduler must see it without a master, to drop its requests and limit.
	l.scheduler.RemoveApplication(app.Number)
	l.markApplicationStale(e.App)
	l.config.Log.Info("attempt ended", "application", app.ID, "attempt", app.Attempt, "reason", e.Reason)
}

// backoff slows an application whose attempts keep ending. A committed one is
// tried without limit.
func backoff(app *state.Application) time.Duration {
	const free, shortest, doublings = 2, 250 * time.Millisecond, 7
	failures := int(app.Failures + app.Losses/5)
	if failures <= free {
		return 0
	}
	return shortest << min(failures-free-1, doublings)
}

func (l *Leader) settled(e state.Settled) {
	delete(l.peers.applications, e.App.Number)
	l.markApplicationStale(e.App)
	l.peers.dropFiles(e.App, e.Nodes)
	l.config.Log.Info("application ended", "application", e.App.ID, "state", StateName(e.App.State))
}

func (ps *peers) dropFiles(app *state.Application, nodes []string) {
	for _, name := range nodes {
		ps.sendOrder(name, func(orders *heddlev1.NodeOrders) {
			orders.EndedApplications = append(orders.EndedApplications, app.ID)
		})
	}
}
