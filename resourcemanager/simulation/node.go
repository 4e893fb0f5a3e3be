//go:build simulation

package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

// A node models a machine and its NodeManager, as tracker.proto describes one.
type node struct {
	*World
	name, rack string
	machine    *actor
	manager    *actor
	link       *link[heddlev1.NodeReport, heddlev1.NodeOrders]
	port       int
	problem    string
	unsent     []*heddlev1.Exit
	hasFront   bool
	gpus       []string
	devices    *resource.Devices // In the NodeManager's memory.

	// These are on its disk.
	stateID           string
	clusterID         int64
	incarnation, term uint64
	containers        map[uint64]*container
	files             map[string]bool // By application.
	exits             map[uint64]*heddlev1.Exit
}

type container struct {
	*heddlev1.Container
	process *Process
	gpus    []string
	revoked bool
	exit    *heddlev1.Exit
}

func newNode(w *World, index int) *node {
	n := &node{World: w, name: fmt.Sprintf("node-%d", index+1), rack: fmt.Sprintf("rack-%d", index%2), machine: new(actor)}
	for i := 0; index < len(w.options.GPUs) && i < w.options.GPUs[index]; i++ {
		n.gpus = append(n.gpus, fmt.Sprint(i))
	}
	n.hasFront = index < w.options.Fronts
	n.format()
	n.startManager()
	return n
}

func (n *node) capacity() resource.Amount {
	return resource.Of(n.options.Capacity).WithGPUs(int64(len(n.gpus)))
}

func (n *node) format() {
	n.stateID, n.clusterID, n.incarnation, n.term = fmt.Sprint(n.rand.Uint64()), 0, 0, 0
	n.containers, n.files, n.exits = map[uint64]*container{}, map[string]bool{}, map[uint64]*heddlev1.Exit{}
}

func (n *node) isInUse() bool { return len(n.containers)+len(n.files) > 0 }

func (w *World) nodeOf(ref *heddlev1.NodeRef) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.name == ref.GetName() })]
}

// Serves reports whether the files of that incarnation of a node still exist.
func (w *World) Serves(ref *heddlev1.NodeRef) bool {
	return w.nodeOf(ref).incarnation == ref.GetIncarnation()
}

// Reachable reports whether they exist and their NodeManager answers now.
func (w *World) Reachable(ref *heddlev1.NodeRef) bool {
	return w.Serves(ref) && w.answers(w.nodeOf(ref).manager)
}

func (n *node) startManager() {
	n.manager, n.devices = &actor{in: n.machine}, resource.NewDevices(n.gpus)
	for _, c := range state.InOrder(n.containers) {
		if c.exit == nil {
			n.devices.Restore(c.GetId(), c.gpus)
		}
	}
	n.link = &link[heddlev1.NodeReport, heddlev1.NodeOrders]{
		World: n.World, owner: n.manager, receive: n.receive,
		hello: func() *heddlev1.NodeReport {
			hello := &heddlev1.NodeHello{
				ProtocolVersion: heddlev1.ProtocolVersion, Incarnation: n.incarnation, StateId: n.stateID, ClusterId: n.clusterID,
				Address: fmt.Sprintf("%s:%d",
					n.name, n.port), Rack: n.rack, Capacity: n.capacity().Proto(), Health: &heddlev1.NodeHealth{Problem: n.problem},
			}
			if n.hasFront {
				hello.Fronts = map[string]string{Front: hello.Address}
			}
			return &heddlev1.NodeReport{Hello: hello}
		},
		next: func() *heddlev1.NodeReport {
			report := &heddlev1.NodeReport{Exits: n.unsent, Health: &heddlev1.NodeHealth{Problem: n.problem}}
			n.unsent = nil
			return report
		},
		refused: func(err error) { n.Failf("%s was refused: %w", n.name, err) },
		attach: func(l *leader.Leader, first *heddlev1.NodeReport, s leader.Stream[heddlev1.NodeOrders]) (func(*heddlev1.NodeReport), func()) {
			link := l.ConnectNode(n.name, first.GetHello(), s)
			return func(report *heddlev1.NodeReport) { l.NodeReport(link, report) }, func() { l.NodeGone(link) }
		},
	}
	n.link.start()
}

func (n *node) receive(orders *heddlev1.NodeOrders) error {
	if welcome := orders.GetWelcome(); welcome != nil {
		if welcome.GetTerm() < n.term {
			return failover.ErrStaleLeader
		}
		n.reconcile(welcome, orders.GetAssigned())
	}
	for _, assigned := range orders.GetAssigned() {
		n.take(assigned)
	}
	for _, id := range orders.GetRevoked() {
		if c := n.containers[id]; c == nil {
			n.Failf("%s was told to stop container %d, which it was never given", n.name, id)
		} else {
			c.revoked = true
			n.after(n.manager, n.latency(), func() { n.end(c, heddlev1.ExitCause_EXIT_CAUSE_REVOKED, 0) })
		}
	}
	for _, id := range orders.GetAcknowledged() {
		n.witness.acknowledged(n.name, id)
		delete(n.containers, id)
	}
	for _, id := range orders.GetEndedApplications() {
		n.dropFiles(id)
	}
	for _, id := range slices.Sorted(maps.Keys(orders.GetEndedAttempts())) {
		n.witness.toldEnded(n.name, id, orders.GetEndedAttempts()[id])
	}
	if orders.GetWelcome() != nil {
		n.keepFiles(orders.GetWelcome().GetApplications())
	}
	return nil
}

func (n *node) reconcile(welcome *heddlev1.NodeWelcome, assigned []*heddlev1.Assignment) {
	if welcome.GetIncarnation() != n.incarnation {
		clear(n.files)
	}
	n.clusterID, n.incarnation, n.term = welcome.GetClusterId(), welcome.GetIncarnation(), welcome.GetTerm()
	for _, c := range state.InOrder(n.containers) {
		if !slices.ContainsFunc(assigned, func(a *heddlev1.Assignment) bool { return a.GetContainer().GetId() == c.GetId() }) {
			if c.exit == nil && c.GetNode().GetIncarnation() == n.incarnation {
				n.Failf("%s was told to forget container %d, which has not ended", n.name, c.GetId())
			}
			n.end(c, heddlev1.ExitCause_EXIT_CAUSE_LOST, 0)
			delete(n.containers, c.GetId())
		}
	}
	n.unsent = nil
	for _, c := range state.InOrder(n.containers) {
		if c.exit != nil {
			n.unsent = append(n.unsent, c.exit)
		}
	}
}

func (n *node) keepFiles(applications []string) {
	for _, id := range slices.Sorted(maps.Keys(n.files)) {
		if !slices.Contains(applications, id) {
			n.dropFiles(id)
		}
	}
}

func (n *node) dropFiles(application string) {
	n.witness.dropsFiles(n, application)
	delete(n.files, application)
}

func (n *node) take(assigned *heddlev1.Assignment) {
	id := assigned.GetContainer().GetId()
	if n.containers[id] != nil {
		return
	}
	c := &container{Container: assigned.GetContainer()}
	n.witness.told(n.name, c.Container)
	n.containers[id], n.files[c.GetApplicationId()] = c, true
	var held resource.Amount
	for _, other := range n.containers {
		if other.exit == nil {
			held = held.Plus(resource.Of(other.GetResources()))
		}
	}
	if !held.Fits(n.capacity()) {
		n.Failf("%s is filled past its capacity, with %s", n.name, held)
	}
	if assigned.GetLaunch() != nil {
		process := n.spawn(c)
		process.After(n.between(0, 200*time.Millisecond), func() { connectMaster(process) })
	}
}

func (n *node) spawn(c *container) *Process {
	n.witness.starts(c.GetId())
	c.gpus, _ = n.devices.Take(c.GetId(), c.GetResources().GetGpus()) // The witness counts them.
	n.witness.givesGPUs(n, c)
	c.process = &Process{node: n, container: c, actor: &actor{in: n.machine}}
	return c.process
}

func (n *node) end(c *container, cause heddlev1.ExitCause, code int32) {
	if c.exit != nil {
		return
	}
	c.exit = &heddlev1.Exit{ContainerId: c.GetId(), Cause: cause, Code: code}
	c.exit.CpuMillis, c.exit.MemoryMebibyteMillis = int64(c.GetId()), n.elapsed.Milliseconds() // Any figures do, if they differ.
	n.devices.Release(c.GetId())
	n.exits[c.GetId()], n.unsent = c.exit, append(n.unsent, c.exit)
	n.after(n.manager, 0, n.link.wake)
	if p := c.process; p != nil {
		p.actor.dead = true
		for _, notify := range p.onExit {
			notify()
		}
	}
}

// A Process is the program in one container.
type Process struct {
	node      *node
	container *container
	actor     *actor
	onExit    []func()
}

// Container is the grant that it runs in.
func (p *Process) Container() *heddlev1.Container { return p.container.Container }

// Alive reports whether it has not ended. It may be frozen or cut off.
func (p *Process) Alive() bool { return !p.actor.isDead() }

// Reachable reports whether it is alive, and neither frozen nor cut off.
func (p *Process) Reachable() bool { return p.node.answers(p.actor) }

// After runs f later: not while the process is frozen, and never once it has ended.
func (p *Process) After(delay time.Duration, f func()) { p.node.after(p.actor, delay, f) }

// Exit ends the process with a status.
func (p *Process) Exit(code int32) {
	p.node.end(p.container, heddlev1.ExitCause_EXIT_CAUSE_EXITED, code)
}

// RunOutOfMemory ends the process as its node would for using too much.
func (p *Process) RunOutOfMemory() {
	p.node.end(p.container, heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY, 0)
}

// Kill ends the process as a signal from outside would.
func (p *Process) Kill() { p.node.end(p.container, heddlev1.ExitCause_EXIT_CAUSE_LOST, 0) }

// OnExit has f called when the process ends, however that comes about.
func (p *Process) OnExit(f func()) { p.onExit = append(p.onExit, f) }
