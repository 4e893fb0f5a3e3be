package leader

import (
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// peers are the nodes and the unsettled applications as this leader knows them,
// with what has yet to be sent to them.
type peers struct {
	liveness     *liveness
	log          *slog.Logger
	nodes        map[string]*node
	applications map[uint64]*application

	// The scheduler has yet to hear of changes to these.
	staleNodes worklist[string]
	staleApps  worklist[uint64]
	// These have messages for the next flush, or for deferredNodes, one soon after.
	unsentNodes, deferredNodes worklist[string]
	unsentMasters              worklist[uint64]
}

// A node is what this leader alone knows of a node.
type node struct {
	name      string
	link      *NodeLink
	lastHeard time.Duration
	silent    bool // It has missed enough heartbeats to be given nothing new.
	beingLost bool
	hungUp    bool // A stream of its has broken.
	releasing int  // Its drain has proposed so many releases that are not yet applied.
	health    *heddlev1.NodeHealth
	planned   plan
	counted   Totals
	signer    identity.TokenSigner
}

// A NodeLink is one stream from a NodeManager.
type NodeLink struct {
	node      *node
	stream    Stream[heddlev1.NodeOrders]
	stateID   string
	welcomed  bool
	hasFronts bool
	unsent    *heddlev1.NodeOrders
}

func (link *NodeLink) isOpen() bool { return link != nil && link.node.link == link }

func (n *node) isWelcomed() bool { return n.link != nil && n.link.welcomed }

func (ps *peers) node(name string) *node {
	n := ps.nodes[name]
	if n == nil {
		n = &node{name: name, lastHeard: ps.liveness.uptime}
		ps.nodes[name] = n
	}
	return n
}

// ConnectNode takes a node's hello. A refusal closes the stream and returns nil,
// which the other methods accept as a link.
func (l *Leader) ConnectNode(name string, hello *heddlev1.NodeHello, stream Stream[heddlev1.NodeOrders]) *NodeLink {
	if err := checkNodeHello(name, hello); err != nil {
		stream.Close(err)
		return nil
	}
	n := l.peers.node(name)
	if n.link != nil && n.link.stateID != hello.GetStateId() && !n.silent {
		// Two hosts with one name would otherwise void each other without end.
		stream.Close(status.Errorf(codes.Unavailable, "another NodeManager is connected as %s; each node needs credentials of its own", name))
		return nil
	}
	l.peers.closeNode(n.link, status.Errorf(codes.Unavailable, "a newer stream of node %s has replaced this one", name))
	link := &NodeLink{node: n, stream: stream, stateID: hello.GetStateId(), hasFronts: len(hello.GetFronts()) > 0}
	n.link = link
	if n.silent {
		l.liveness.lastReconnect = l.liveness.uptime
	}
	l.peers.noteHeartbeat(n)
	l.peers.setHealth(n, hello.GetHealth())
	op := &statepb.Join{Node: name, Hello: proto.CloneOf(hello)}
	op.Hello.Health = nil // It is not replicated.
	l.propose(&statepb.Operation{Kind: &statepb.Operation_Join{Join: op}}, func(outcome state.Outcome) {
		if outcome.Err != nil {
			l.peers.closeNode(link, outcome.Err)
		} else if link.isOpen() {
			l.welcomeNode(link)
		}
	})
	return link
}

func (l *Leader) welcomeNode(link *NodeLink) {
	record := l.state.Node(link.node.name)
	orders := &heddlev1.NodeOrders{Welcome: &heddlev1.NodeWelcome{
		Term: l.Term(), ClusterId: l.state.ClusterID(), Incarnation: record.Ref.GetIncarnation(),
	}}
	for _, app := range l.state.ApplicationsOn(record) {
		if !app.IsSettled() && !app.IsCleaningUp() {
			orders.Welcome.Applications = append(orders.Welcome.Applications, app.ID)
		}
		if app.Spec.GetMaster().GetFront() != "" {
			addEndedAttempt(orders, app)
		}
	}
	for _, c := range state.InOrder(record.Containers) {
		orders.Assigned = append(orders.Assigned, assignment(c, c.Public()))
		if c.Revoked {
			orders.Revoked = append(orders.Revoked, c.Id)
		}
	}
	link.welcomed = true
	link.stream.Send(orders)
	l.peers.staleNodes.add(record.Name())
	l.config.Log.Info("node connected", "node", record.Name(), "incarnation",
		record.Ref.GetIncarnation(), "containers", len(record.Containers))
}

// addEndedAttempt lets a node's front refuse an ApplicationMaster that has been replaced.
func addEndedAttempt(orders *heddlev1.NodeOrders, app *state.Application) {
	ended := app.Attempt
	if app.Master != 0 {
		ended--
	}
	if ended == 0 {
		return
	}
	if orders.EndedAttempts == nil {
		orders.EndedAttempts = map[string]uint32{}
	}
	orders.EndedAttempts[app.ID] = ended
}

// assignment leaves out the credentials that go with a launch. Minting them
// takes randomness, so that falls to the stream.
func assignment(c *state.Container, public *heddlev1.Container) *heddlev1.Assignment {
	assigned := &heddlev1.Assignment{Container: public}
	if c.IsMaster() && !c.Revoked {
		assigned.Launch = c.App.Spec.GetMaster()
	}
	return assigned
}

// NodeReport takes a later message of a node's stream.
func (l *Leader) NodeReport(link *NodeLink, report *heddlev1.NodeReport) {
	if !link.isOpen() {
		return
	}
	n := link.node
	l.peers.noteHeartbeat(n)
	if report.GetHealth() != nil {
		l.peers.setHealth(n, report.GetHealth())
	}
	for _, exit := range report.GetExits() {
		l.propose(exitOperation(n.name, trimExit(exit)), func(outcome state.Outcome) {
			if outcome.Err == nil {
				l.peers.acknowledge(n, exit.GetContainerId())
			}
		})
	}
}

// NodeGone tells that a node's stream has broken. Only silence loses the node.
func (l *Leader) NodeGone(link *NodeLink) {
	if link.isOpen() {
		link.node.hungUp = true
	}
	l.peers.closeNode(link, status.Error(codes.Unavailable, "the stream broke"))
}

func (ps *peers) closeNode(link *NodeLink, cause error) {
	if link.isOpen() {
		link.node.link = nil
		link.stream.Close(cause)
		ps.staleNodes.add(link.node.name)
	}
}

func (ps *peers) noteHeartbeat(n *node) {
	n.lastHeard = ps.liveness.uptime
	if n.silent {
		n.silent = false
		ps.staleNodes.add(n.name)
	}
}

func (ps *peers) setHealth(n *node, health *heddlev1.NodeHealth) {
	problem := clip.Text(health.GetProblem(), maxProblem)
	if problem != n.health.GetProblem() || health.GetScratchFreeBytes() != n.health.GetScratchFreeBytes() {
		ps.staleNodes.add(n.name)
	}
	if (problem == "") != (n.health.GetProblem() == "") {
		if problem == "" {
			ps.log.Info("node healthy again", "node", n.name)
		} else {
			ps.log.Warn("node unhealthy", "node", n.name, "problem", problem)
		}
	}
	n.health = &heddlev1.NodeHealth{Problem: problem, ScratchFreeBytes: health.GetScratchFreeBytes()}
}

// sendOrder adds to a node's next message. One that is not connected will learn the
// same from its welcome.
func (ps *peers) sendOrder(name string, add func(*heddlev1.NodeOrders)) {
	if n := ps.nodes[name]; n != nil && n.isWelcomed() {
		add(n.link.next())
		ps.unsentNodes.add(name)
	}
}

// acknowledge lets a node forget an exit. On a large cluster that waits a moment,
// to share a message with the grant that fills the room.
func (ps *peers) acknowledge(n *node, container uint64) {
	if !n.isWelcomed() {
		return
	}
	orders := n.link.next()
	orders.Acknowledged = append(orders.Acknowledged, container)
	if ps.liveness.pace > 1 {
		ps.deferredNodes.add(n.name)
	} else {
		ps.unsentNodes.add(n.name)
	}
}

func (link *NodeLink) next() *heddlev1.NodeOrders {
	if link.unsent == nil {
		link.unsent = new(heddlev1.NodeOrders)
	}
	return link.unsent
}

func (ps *peers) flushNode(name string) {
	if n := ps.nodes[name]; n != nil && n.link != nil && n.link.unsent != nil {
		n.link.stream.Send(n.link.unsent)
		n.link.unsent = nil
	}
}

// isUsable reports whether a node counts toward the cluster's capacity.
func (n *node) isUsable(record *state.Node) bool {
	return !record.IsLost() && !record.Draining && n.health.GetProblem() == ""
}

// Totals are sums over the nodes that can take containers.
type Totals struct {
	Nodes          int
	Capacity, Used resource.Amount
	ScratchFree    int64
}

func (t *Totals) add(part Totals, sign int) {
	t.Nodes += part.Nodes * sign
	t.Capacity, t.Used = t.Capacity.Plus(part.Capacity.Times(sign)), t.Used.Plus(part.Used.Times(sign))
	t.ScratchFree += part.ScratchFree * int64(sign)
}

// recount brings a node's part of the totals up to date.
func (pl *planner) recount(n *node, record *state.Node) {
	pl.totals.add(n.counted, -1)
	n.counted = Totals{}
	if n.isUsable(record) {
		n.counted = Totals{Nodes: 1, Capacity: pl.capacityOf(record), Used: record.Used, ScratchFree: n.health.GetScratchFreeBytes()}
	}
	pl.totals.add(n.counted, 1)
}

// Totals adds up the nodes that can take containers.
func (l *Leader) Totals() Totals {
	l.planner.refreshScheduler()
	return l.planner.totals
}
