package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/fitindex"
)

// admission decides which ApplicationMasters may start.
type admission struct {
	cluster *cluster
	queues  *queueTree
	backlog *backlog

	admitted *btree.BTreeG[*application] // Those with a master that run tasks, oldest first.
	// protected is the last application for which other ApplicationMasters were
	// evicted. They must not come back to take its room.
	protected *application
	// awaited is a queued application whose tasks fit only once other ApplicationMasters
	// end. Those behind it must not take their place.
	awaited *application
}

// admit finds a node for an ApplicationMaster, or blocks its class.
//
// ApplicationMasters stay until their tasks are done, so enough of them could
// leave no room for any task, for ever. One is admitted only if that leaves room
// for its own largest task and for that of the oldest admitted application.
func (ad *admission) admit(g *requestGroup) *node {
	switch k, p := g.kind, ad.cluster.poolOf(g.kind.nodes); {
	case !ad.cluster.hasRoomFor(k.task):
		ad.backlog.blockOnRoom(g.class, k.task.size)
	case !ad.cluster.hasRoomFor(k.requirement):
		ad.backlog.blockOnRoom(g.class, k.size)
	case ad.mastersAtLimit(g, ad.cluster.byMasters, ad.cluster.total) || ad.masterNode(&p.room, g) == nil:
		ad.backlog.blockOnRoom(g.class, resource.Amount{})
	default:
		if n := ad.masterNode(&p.free, g); n != nil {
			return n
		}
		g.class.blockOnFree(p)
		ad.backlog.blockOnRoom(g.class, resource.Amount{})
	}
	return nil
}

func (c *cluster) hasRoomFor(n requirement) bool { return hasSlots(&c.poolOf(n.nodes).room, n) }

// mastersAtLimit keeps half of the cluster, or of a ceiling, for tasks. A queue
// may always run two applications, or a short job would wait for the whole of a
// long one, and may always give half of its guarantee to ApplicationMasters.
func (ad *admission) mastersAtLimit(g *requestGroup, byMasters, of resource.Amount) bool {
	leaf := g.app.account.leaf
	overHalf := func(held, of resource.Amount) bool {
		return !g.kind.basis().of(held.Plus(g.kind.size)).Times(2).Fits(of)
	}
	return g.kind.task.count > 0 && g.app.account.working >= 2 &&
		overHalf(byMasters, of) && overHalf(leaf.byMasters, ad.cluster.guaranteeOf(leaf))
}

// masterLimitedBy returns the lowest account that can have no more ApplicationMasters
// such as g's, or nil. Under a ceiling the latest to be admitted can always run.
func (ad *admission) masterLimitedBy(g *requestGroup) *account {
	for a := ad.queues.accountOf(g); a != nil && g.kind.master; a = a.parent {
		if a.isFull() || !ad.cluster.underCeilingWith(a, a.byMasters, g.kind.size.Plus(g.kind.task.total())) ||
			a.ceiling > 0 && ad.mastersAtLimit(g, a.byMasters, ad.cluster.total.PartRoundedUp(a.ceiling)) {
			return a
		}
	}
	return nil
}

func (a *account) isFull() bool { return a.maxRunning > 0 && a.running >= a.maxRunning }

// mayStart reports whether room is all that g lacks.
func (ad *admission) mayStart(g *requestGroup) bool {
	return !g.kind.master || ad.masterLimitedBy(g) == nil && !ad.mastersAtLimit(g, ad.cluster.byMasters, ad.cluster.total)
}

// masterNode returns a node in among that can take g's ApplicationMaster. Only
// the few nodes that a task depends on are passed over, so the search is short.
func (ad *admission) masterNode(among *nodeIndex, g *requestGroup) *node {
	if !ad.cluster.hasRoomFor(g.kind.task) {
		return nil
	}
	var lastResort *node
	for e := range among.Covering(g.kind.size) {
		switch {
		case !ad.suitsMaster(e.Value, g):
		case e.Value.Name == g.app.FailedOn:
			lastResort = e.Value
		default:
			return e.Value
		}
	}
	return lastResort
}

func (ad *admission) suitsMaster(n *node, g *requestGroup) bool {
	k := g.kind
	if a := ad.awaited; a != nil && ad.queues.compareApplications(a, g.app, withoutGPUs) < 0 && ad.cluster.takesRoomOf(a, n, k) {
		return false
	}
	oldest, _ := ad.admitted.Min()
	return leavesRoom(&ad.cluster.poolOf(k.task.nodes).room, n, k.size, k.task) &&
		!ad.cluster.takesRoomOf(oldest, n, k) && !ad.cluster.takesRoomOf(ad.protected, n, k)
}

// awaitCrowdedOut picks the first queued application whose tasks fit only once
// other ApplicationMasters have gone. Like a reservation, this times out if none goes.
func (ad *admission) awaitCrowdedOut(now time.Duration, waiting []*requestGroup) {
	ad.stopAwaiting()
	for _, g := range waiting[:min(len(waiting), maxGroupsPerReview)] {
		if k := g.kind; k.master && !g.isBackingOff(now) && ad.mayStart(g) &&
			!ad.cluster.holds(taskRoom, k.requirement, k.task) && ad.cluster.holds(usableNodes, k.requirement, k.task) {
			if g.app.mayReserve(k, ad.cluster.shareOf(ad.cluster.byMasters), now) {
				ad.awaited = g.app
			}
			return
		}
	}
}

func (ad *admission) stopAwaiting() {
	if ad.awaited != nil {
		ad.awaited = nil
		ad.backlog.unblockForRoom(resource.Amount{})
	}
}

// takesRoomOf reports whether a master on n would take the last room of app, which
// may be nil, or if it has none, the node on which it will next have some.
func (c *cluster) takesRoomOf(app *application, n *node, k requestKind) bool {
	if app == nil || k.task.count == 0 {
		return false
	}
	p := c.poolOf(app.Nodes)
	if hasSlots(&p.room, app.task()) {
		return !leavesRoom(&p.room, n, k.size, app.task())
	}
	next := p.capacity.First(app.Largest)
	return next != nil && next.Value == n
}

func hasSlots(among *nodeIndex, n requirement) bool {
	return leavesRoom(among, nil, resource.Amount{}, n)
}

// leavesRoom reports whether the nodes in rooms hold task once n has taken master.
func leavesRoom(rooms *nodeIndex, n *node, master resource.Amount, task requirement) bool {
	return slots(rooms, n, master, task) == task.count
}

// slots counts how many of task's containers fit, once n has taken master.
func slots(rooms *nodeIndex, n *node, master resource.Amount, task requirement) (count int) {
	for e := range rooms.Covering(task.size) {
		room := e.Amount()
		if e.Value == n {
			room = room.Minus(master)
		}
		count += room.Holds(task.size, task.count-count)
		if count == task.count {
			break
		}
	}
	return count
}

// A view picks one of each pool's indexes.
type view func(*pool) *nodeIndex

func usableNodes(p *pool) *nodeIndex { return &p.capacity }
func taskRoom(p *pool) *nodeIndex    { return &p.room }
func knownNodes(p *pool) *nodeIndex  { return &p.known }

// holds reports whether the nodes, if empty, could run an application.
func (c *cluster) holds(nodes view, master, task requirement) bool {
	forTasks := nodes(c.poolOf(task.nodes))
	if !hasSlots(forTasks, task) {
		return false
	}
	for e := range nodes(c.poolOf(master.nodes)).Covering(master.size) {
		if leavesRoom(forTasks, e.Value, master.size, task) {
			return true
		}
	}
	return false
}

// Impossible says why an application could not run even with every known node up
// and empty. It is empty if it could, or if no node that has its front is known.
func (s *Scheduler) Impossible(app Application) string {
	if p := s.cluster.existingPool(app.master().nodes); p == nil || p.known.IsEmpty() {
		return ""
	}
	if reason := s.cluster.whyNoFit(knownNodes, app.master(), app.task()); reason != "" {
		return reason
	}
	q := s.queues.byName[app.Queue]
	if q == nil {
		return ""
	}
	for a := q.newUser(app.User); a != nil; a = a.parent {
		if reason := overCeiling(a, s.cluster.knownTotal, app.Master, app.task()); reason != "" {
			return reason
		}
	}
	return ""
}

func overCeiling(a *account, total, master resource.Amount, task requirement) string {
	if ceiling := total.PartRoundedUp(a.ceiling); a.ceiling > 0 && !master.Plus(task.total()).Fits(ceiling) {
		return fmt.Sprintf("%s may hold %s, which is %s of the cluster, but the application needs %s at once",
			a, ceiling, percent(a.ceiling), master.Plus(task.total()))
	}
	return ""
}

func (c *cluster) whyNoFit(nodes view, master, task requirement) string {
	for _, selector := range []Selector{master.nodes, task.nodes} {
		if p := c.existingPool(selector); selector != "" && (p == nil || nodes(p).IsEmpty()) {
			return selector.whyNone()
		}
	}
	switch forMaster, forTasks := nodes(c.poolOf(master.nodes)), nodes(c.poolOf(task.nodes)); {
	case forTasks.First(task.size) == nil:
		return fmt.Sprintf("no node%s can hold a container of %s: %s", task.nodes.qualifier(), task.size, describeLargest(forTasks, task.size))
	case forMaster.First(master.size) == nil:
		return fmt.Sprintf("no node%s can hold an ApplicationMaster of %s: %s",
			master.nodes.qualifier(), master.size, describeLargest(forMaster, master.size))
	case !hasSlots(forTasks, task):
		return fmt.Sprintf("the nodes%s can hold only %d of %s", task.nodes.qualifier(), slots(forTasks, nil, master.size, task), task)
	case c.holds(nodes, master, task):
		return ""
	case task.count > 1:
		return fmt.Sprintf("%s fills the nodes, and leaves no room for its ApplicationMaster of %s", task, master.size)
	default:
		only := forTasks.First(task.size)
		return fmt.Sprintf("%s does not fit beside its ApplicationMaster of %s: %s, the only node that can hold either, has %s",
			task, master.size, only.Value.Name, only.Amount())
	}
}

// describeLargest describes the node that comes closest to holding size.
func describeLargest(capacities *nodeIndex, size resource.Amount) string {
	if size.GPUs > 0 && capacities.Most().GPUs == 0 {
		return "none has a GPU"
	}
	enough := slices.Collect(capacities.Covering(resource.Amount{GPUs: min(size.GPUs, capacities.Most().GPUs)}))
	e := slices.MaxFunc(enough, func(a, b *fitindex.Entry[*node]) int {
		x, y := a.Amount(), b.Amount()
		return cmp.Or(cmp.Compare(min(x.CPU, size.CPU), min(y.CPU, size.CPU)), cmp.Compare(x.Memory, y.Memory))
	})
	return fmt.Sprintf("the largest, %s, has %s", e.Value.Name, e.Amount())
}

// Deadlocked returns the application whose ApplicationMaster should go back to
// the queue, if ApplicationMasters are all that keeps every admitted application
// of the cluster, or under one ceiling, from placing a task. That happens when
// nodes are lost or ceilings lowered.
func (s *Scheduler) Deadlocked() (youngest uint64, ok bool) {
	type verdict struct {
		moving, stuck bool
		youngest      uint64
	}
	verdicts := map[*account]verdict{}
	s.admission.admitted.Ascend(func(app *application) bool {
		task, moving := app.task(), s.cluster.hasRoomFor(app.task())
		// An application is stuck, as opposed to too large, if it could run alone.
		stuck := app.requested() > 0 && s.cluster.holds(usableNodes, app.master(), task)
		for a := app.account; a != nil; a = a.parent {
			moving = moving && s.cluster.underCeilingWith(a, a.byMasters, task.total())
			stuck = stuck && s.cluster.underCeiling(a, app.Master.Plus(task.total()))
		}
		for a := app.account; a != nil; a = a.parent {
			v := verdicts[a]
			inTheWay := a == s.queues.root && !s.cluster.hasRoomFor(task) || !s.cluster.underCeilingWith(a, a.byMasters, task.total())
			verdicts[a] = verdict{moving: v.moving || moving, stuck: v.stuck || stuck && inTheWay, youngest: app.Number}
		}
		return true
	})
	for _, v := range verdicts {
		if v.stuck && !v.moving {
			youngest = max(youngest, v.youngest)
		}
	}
	return youngest, youngest != 0
}

func (app *application) requested() (count int) {
	for _, g := range app.groups {
		count += g.count
	}
	return count
}
