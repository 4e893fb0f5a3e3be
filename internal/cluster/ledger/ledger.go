// Package ledger keeps an ApplicationMaster's side of its account with the
// ResourceManager. It turns any succession of broken streams into one series of
// events in which each grant and each exit appears once, and it words demand so
// that sending it again is harmless. It does no I/O.
package ledger

import (
	"errors"
	"maps"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
)

// ErrStaleWelcome means that a stream leads to a deposed leader and must be dropped.
var ErrStaleWelcome = errors.New("the welcome is from an earlier term")

// A Ledger is the account of one attempt. The zero value is not usable.
type Ledger struct {
	term      uint64
	held      map[uint64]*holding
	nodes     map[string]*heddlev1.NodeRef
	limited   bool
	lastGrant uint64 // The newest that has arrived.
	lastTaken uint64 // The newest that the ApplicationMaster knows of.
	events    []*heddlev1.MasterEvent

	requests  []*heddlev1.ContainerRequest
	avoid     []string
	excluded  []string
	countedAt uint64
	summary   *heddlev1.Summary

	followsHeadroom             bool
	demandUnsent, summaryUnsent bool
}

type holding struct {
	container *heddlev1.Container
	released  bool
	vanished  bool
}

// New returns the ledger of an attempt that has yet to be welcomed.
func New() *Ledger {
	return &Ledger{held: map[uint64]*holding{}, nodes: map[string]*heddlev1.NodeRef{}}
}

// Receive takes in a message from the leader. It returns the containers that
// ended for an unknown reason while no stream was up. The caller owes each a
// call to [Ledger.Resolve].
func (l *Ledger) Receive(orders *heddlev1.MasterOrders) (vanished []*heddlev1.Container, err error) {
	if welcome := orders.GetWelcome(); welcome != nil {
		if welcome.GetTerm() < l.term {
			return nil, ErrStaleWelcome
		}
		vanished = l.catchUp(welcome)
	}
	for _, event := range orders.GetEvents() {
		l.record(event)
	}
	return vanished, nil
}

// Resolve ends a container that vanished. A nil exit means that its node could
// not tell how it ended.
func (l *Ledger) Resolve(container uint64, exit *heddlev1.Exit) {
	if exit == nil {
		exit = &heddlev1.Exit{
			ContainerId: container,
			Cause:       heddlev1.ExitCause_EXIT_CAUSE_LOST,
			Diagnostics: "the container ended while no ResourceManager was in reach, and its node cannot say how",
		}
	}
	// A node does not know why a container was revoked.
	if h := l.held[container]; h != nil && !h.released && exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_REVOKED {
		exit.Preempted = true
	}
	l.record(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Ended{Ended: exit}})
}

// Take returns the events that have come since it was last called.
func (l *Ledger) Take() []*heddlev1.MasterEvent {
	events := l.events
	l.events, l.lastTaken = nil, l.lastGrant
	return events
}

// Request replaces the demand. The counts are of containers wanted beyond those
// that [Ledger.Take] has returned.
func (l *Ledger) Request(requests []*heddlev1.ContainerRequest, avoidNodes []string) {
	l.requests, l.avoid, l.countedAt, l.demandUnsent = requests, avoidNodes, l.lastTaken, true
}

// Exclude replaces the nodes that are never to be used.
func (l *Ledger) Exclude(nodes []string) { l.excluded, l.demandUnsent = nodes, true }

// FollowHeadroom asks every leader for headroom events.
func (l *Ledger) FollowHeadroom() { l.followsHeadroom, l.demandUnsent = true, true }

// Release asks for a container to be stopped, unless it has ended.
func (l *Ledger) Release(container uint64) {
	if h := l.held[container]; h != nil && !h.released {
		h.released, l.demandUnsent = true, true
	}
}

// Report replaces the summary.
func (l *Ledger) Report(summary *heddlev1.Summary) {
	l.summary, l.summaryUnsent = summary, true
}

// Update returns what the current stream has not been told, or else a heartbeat.
func (l *Ledger) Update() *heddlev1.MasterUpdate {
	update := new(heddlev1.MasterUpdate)
	if l.demandUnsent {
		update.Demand = &heddlev1.Demand{
			Requests: l.requests, AvoidNodes: l.avoid, ExcludedNodes: l.excluded, LastSeenContainer: l.countedAt, FollowHeadroom: l.followsHeadroom,
		}
		for id, h := range l.held {
			if h.released {
				update.Demand.Release = append(update.Demand.Release, id)
			}
		}
		slices.Sort(update.Demand.Release)
	}
	if l.summaryUnsent {
		update.Summary = l.summary
	}
	l.demandUnsent, l.summaryUnsent = false, false
	return update
}

// record queues an event, unless it is a repeat.
func (l *Ledger) record(event *heddlev1.MasterEvent) {
	switch e := event.GetEvent().(type) {
	case *heddlev1.MasterEvent_Granted:
		container := e.Granted.GetContainer()
		if container.GetId() <= l.lastGrant {
			return
		}
		l.lastGrant = container.GetId()
		l.held[container.GetId()] = &holding{container: container}
		l.nodes[container.GetNode().GetName()] = container.GetNode()
	case *heddlev1.MasterEvent_Ended:
		if l.held[e.Ended.GetContainerId()] == nil {
			return
		}
		delete(l.held, e.Ended.GetContainerId())
	case *heddlev1.MasterEvent_NodeLost:
		if !sameLife(l.nodes[e.NodeLost.GetName()], e.NodeLost) {
			return
		}
		delete(l.nodes, e.NodeLost.GetName())
	case *heddlev1.MasterEvent_NodeMoved:
		l.nodes[e.NodeMoved.GetName()] = e.NodeMoved
	case *heddlev1.MasterEvent_Allowance:
		l.limited = e.Allowance.GetLimit() != nil
	}
	l.events = append(l.events, event)
}

// catchUp derives the events that a broken stream lost from the state they led to.
func (l *Ledger) catchUp(welcome *heddlev1.MasterWelcome) (vanished []*heddlev1.Container) {
	l.term, l.demandUnsent, l.summaryUnsent = welcome.GetTerm(), true, true
	l.catchUpNodes(welcome.GetNodes())
	vanished = l.catchUpExits(welcome.GetGrants())
	for _, grant := range welcome.GetGrants() {
		l.record(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Granted{Granted: grant}})
	}
	if l.limited {
		l.record(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Allowance{Allowance: new(heddlev1.Allowance)}})
	}
	return vanished
}

func (l *Ledger) catchUpNodes(nodes []*heddlev1.NodeRef) {
	current := make(map[string]*heddlev1.NodeRef, len(nodes))
	for _, node := range nodes {
		current[node.GetName()] = node
	}
	for _, name := range slices.Sorted(maps.Keys(l.nodes)) {
		switch before, now := l.nodes[name], current[name]; {
		case !sameLife(before, now):
			l.record(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_NodeLost{NodeLost: before}})
		case before.GetAddress() != now.GetAddress() || !maps.Equal(before.GetFronts(), now.GetFronts()):
			l.record(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_NodeMoved{NodeMoved: now}})
		}
	}
	l.nodes = current
}

func (l *Ledger) catchUpExits(grants []*heddlev1.Grant) (vanished []*heddlev1.Container) {
	live := make(map[uint64]bool, len(grants))
	for _, grant := range grants {
		live[grant.GetContainer().GetId()] = true
	}
	for _, id := range slices.Sorted(maps.Keys(l.held)) {
		h := l.held[id]
		node := h.container.GetNode()
		switch {
		case live[id] || h.vanished:
		case h.released:
			l.Resolve(id, &heddlev1.Exit{ContainerId: id, Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED})
		case !sameLife(node, l.nodes[node.GetName()]):
			l.Resolve(id, &heddlev1.Exit{
				ContainerId: id, Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, NodeLost: true, Diagnostics: "node " + node.GetName() + " was lost",
			})
		default:
			h.vanished = true
			vanished = append(vanished, h.container)
		}
	}
	return vanished
}

func sameLife(a, b *heddlev1.NodeRef) bool {
	return a != nil && b != nil && a.GetIncarnation() == b.GetIncarnation()
}
