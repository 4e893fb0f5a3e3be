package scheduler

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/cluster/resource"
)

// Waiting says what keeps an application from its ApplicationMaster or from its
// first container. It is empty if nothing does.
func (s *Scheduler) Waiting(number uint64) string {
	app := s.applications[number]
	switch {
	case app == nil || app.requested() == 0:
		return ""
	case len(s.cluster.nodes) == 0:
		return "no node has joined the cluster"
	case s.cluster.usable == 0:
		return "no node can take containers" + s.cluster.downNodes()
	case app.Phase == Queued:
		return s.masterWaiting(app.groups[0])
	}
	for _, g := range app.groups {
		if reason := s.taskWaiting(g); reason != "" && !s.isOnlyShort(g) {
			return reason
		}
	}
	return ""
}

// Shortfall says why an application that is at work has no more containers. It is
// empty if it wants none, or if [Scheduler.Waiting] has the reason.
func (s *Scheduler) Shortfall(number uint64) string {
	app := s.applications[number]
	if app == nil || app.Phase == Queued || s.cluster.usable == 0 {
		return ""
	}
	for _, g := range app.groups {
		if reason := s.taskWaiting(g); reason != "" && s.isOnlyShort(g) {
			return fmt.Sprintf("it has %d of the %d containers it asks for; %s", app.Containers, app.Containers+app.requested(), reason)
		}
	}
	return ""
}

// isOnlyShort reports whether g is for more of what its application can go on without.
func (s *Scheduler) isOnlyShort(g *requestGroup) bool {
	return g.app.Containers > 0 && g.kind.count == 1 && s.whyNever(g) == ""
}

// whyNever says why g would wait even if nothing else ran. It is empty if it would not.
func (s *Scheduler) whyNever(g *requestGroup) string {
	switch k := g.kind; {
	case !hasSlots(&s.cluster.poolOf(k.nodes).capacity, k.requirement):
		return s.cluster.whyNoFit(usableNodes, requirement{}, k.requirement) + s.cluster.downNodes()
	case s.cluster.couldHold(g):
	case k.strict:
		return fmt.Sprintf("it insists on %s, where no node%s that it may use can hold %s%s",
			g.requests[0].places(), k.nodes.qualifier(), k.requirement, s.cluster.downNodes())
	default:
		return fmt.Sprintf("it excludes the nodes that could hold %s%s", k.requirement, s.cluster.downNodes())
	}
	for a := g.app.account; a != nil; a = a.parent {
		if reason := overCeiling(a, s.cluster.total, g.app.Master, g.kind.requirement); reason != "" {
			return reason
		}
	}
	return ""
}

// places names the first of the request's nodes and racks.
func (a *request) places() string {
	all := slices.Concat(a.Preferred, a.Racks)
	if len(all) == 1 {
		return fmt.Sprintf("%.80q", all[0])
	}
	return fmt.Sprintf("%.80q or %d other places", all[0], len(all)-1)
}

func (s *Scheduler) masterWaiting(g *requestGroup) string {
	k, p := g.kind, s.cluster.poolOf(g.kind.nodes)
	if reason := s.cluster.whyNoFit(usableNodes, k.requirement, k.task); reason != "" {
		return reason + s.cluster.downNodes()
	}
	switch limited, capped := s.admission.masterLimitedBy(g), s.queues.ceilingLimitedBy(g); {
	case limited != nil:
		return s.atLimit(limited, k)
	case s.admission.mastersAtLimit(g, s.cluster.byMasters, s.cluster.total):
		return fmt.Sprintf("ApplicationMasters may hold half of the cluster's %s, and %d running applications have %s of it",
			s.cluster.total, s.admission.admitted.Len(), s.cluster.byMasters)
	case s.admission.masterNode(&p.room, g) == nil:
		return fmt.Sprintf("another ApplicationMaster of %s would leave no room for tasks: those running hold %s of the cluster's %s",
			k.size, s.cluster.byMasters, s.cluster.total)
	case capped != nil && g.app.reservations == 0:
		return s.atCeiling(capped, k)
	case s.admission.masterNode(&p.free, g) == nil:
		return s.noRoom(g, "its ApplicationMaster of "+k.size.String())
	default:
		return ""
	}
}

func (s *Scheduler) atLimit(a *account, k requestKind) string {
	if a.isFull() {
		return fmt.Sprintf("%s is at its limit of running applications, which is %d", a, a.maxRunning)
	}
	return cmp.Or(overCeiling(a, s.cluster.total, k.size, k.task),
		fmt.Sprintf("%s may hold %s, and another ApplicationMaster would leave too little of that for tasks: its %d running have %s",
			a, s.cluster.total.PartRoundedUp(a.ceiling), a.running, a.byMasters))
}

func (s *Scheduler) atCeiling(a *account, k requestKind) string {
	return fmt.Sprintf("%s may hold %s and has %s, so %s more must wait",
		a, s.cluster.total.PartRoundedUp(a.ceiling), a.used.Plus(a.reserved), k.total())
}

func (s *Scheduler) taskWaiting(g *requestGroup) string {
	if g.count == 0 {
		return ""
	}
	p, k := s.cluster.poolOf(g.kind.nodes), g.kind
	switch never, capped := s.whyNever(g), s.queues.ceilingLimitedBy(g); {
	case never != "":
		return never
	case !hasSlots(&p.room, k.requirement):
		return fmt.Sprintf("ApplicationMasters hold %s of the cluster's %s, which leaves no node room for %s",
			s.cluster.byMasters, s.cluster.total, k.requirement)
	case !s.allowances.withinLimit(g) && g.app.Containers > 0:
		return fmt.Sprintf("it is held to %s for the sake of applications that are ahead of it", g.app.limit)
	case !s.allowances.withinLimit(g):
		return "it has given its containers to applications that are ahead of it"
	case capped != nil && g.app.reservations == 0:
		return s.atCeiling(capped, k)
	case capped != nil || !hasSlots(&p.free, k.requirement):
		return s.noRoom(g, k.String())
	case g.parkedAt != nil && k.strict:
		return fmt.Sprintf("it insists on %s, where no node has %s free", s.cluster.firstHoldable(g).places(), k.size)
	case g.parkedAt != nil && g.deadline == 0:
		return fmt.Sprintf("only nodes that it avoids (%d) have %s free", len(g.app.avoid)+len(g.app.excluded), k.size)
	default:
		return ""
	}
}

func (n requirement) String() string {
	if n.count > 1 {
		return fmt.Sprintf("a gang of %d containers of %s", n.count, n.size)
	}
	return "a container of " + n.size.String()
}

func (s *Scheduler) noRoom(g *requestGroup, what string) string {
	if s.cluster.all.free.IsEmpty() {
		return "every node is out of touch with the ResourceManager"
	}
	reason := s.tooFewGPUs(g)
	if reason == "" {
		reason = s.tooLittleRoom(g, what)
	}
	if g.app.reservations > 0 {
		reason += "; room is being kept for it as it comes free"
	} else if len(s.reservations.list) > 0 {
		reason += fmt.Sprintf("; %s are being kept for others", s.queues.root.reserved)
	}
	return reason + s.cluster.downNodes()
}

// tooFewGPUs is empty unless g would have to wait for GPUs whatever memory and CPU were free.
func (s *Scheduler) tooFewGPUs(g *requestGroup) string {
	n := g.kind.requirement
	if n.basis() == withoutGPUs {
		return ""
	}
	var free, containers int64
	for e := range s.cluster.poolOf(n.nodes).room.Covering(resource.Amount{GPUs: 1}) {
		if here := max(e.Value.free().GPUs, 0); e.Value.Availability == Open {
			free, containers = free+here, containers+here/n.size.GPUs
		}
	}
	if containers >= int64(n.count) {
		return ""
	}
	reason := fmt.Sprintf("too few GPUs are free: it needs %d on one node", n.size.GPUs)
	if n.count > 1 {
		reason = fmt.Sprintf("too few GPUs are free: it needs %d for each of %d containers", n.size.GPUs, n.count)
	}
	reason += fmt.Sprintf(", and the nodes%s have %d free", n.nodes.qualifier(), free)
	if leaf := g.app.account.leaf; len(s.queues.leaves) > 1 {
		reason += fmt.Sprintf("; %s holds %d and is guaranteed %s", leaf, leaf.used.GPUs, percent(leaf.spec.GetGuarantee()))
		if s.wouldPassGuarantee(g) {
			reason += ", too little to preempt for it"
		}
	}
	return reason
}

func (s *Scheduler) tooLittleRoom(g *requestGroup, what string) string {
	lack := "no node" + g.kind.nodes.qualifier() + " has room"
	if g.kind.count > 1 {
		lack = "the nodes" + g.kind.nodes.qualifier() + " lack room"
	}
	reason := fmt.Sprintf("%s for %s: %s of the cluster's %s are in use", lack, what, s.cluster.used, s.cluster.total)
	if s.cluster.idleGPUsFor(g.kind.requirement) > 0 {
		reason += "; the nodes with free GPUs lack the memory or CPU"
	}
	if leaf := g.app.account.leaf; len(s.queues.leaves) > 1 {
		reason += fmt.Sprintf("; %s has %s and is guaranteed %s", leaf, leaf.used, percent(leaf.spec.GetGuarantee()))
		if s.wouldPassGuarantee(g) {
			reason += fmt.Sprintf(", or %s; %s more would pass that, so nothing is preempted for it", s.cluster.guaranteeOf(leaf), g.kind.total())
		}
	}
	return reason
}

func (s *Scheduler) wouldPassGuarantee(g *requestGroup) bool {
	leaf := g.app.account.leaf
	return leaf.spec.GetGuarantee() > 0 && !(&whatIf{Scheduler: s}).isShort(leaf, g.kind.total())
}

// downNodes gives the problem of the largest node that is down, if any is.
func (c *cluster) downNodes() string {
	e := c.all.down.First(resource.Amount{})
	switch down := len(c.nodes) - c.usable; down {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("; %s %s", e.Value.Name, e.Value.Problem)
	default:
		return fmt.Sprintf("; of %d nodes that are out of service, %s %s", down, e.Value.Name, e.Value.Problem)
	}
}
