package scheduler

import (
	"fmt"
	"time"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// admit finds a node for an ApplicationMaster, or sets its shape aside.
//
// ApplicationMasters stay until their tasks are done, so enough of them could
// leave no room for any task, for ever. One is admitted only if that leaves room
// for its own largest task and for that of the oldest admitted application.
func (s *Scheduler) admit(g *requestGroup) *node {
	switch k := g.kind; {
	case !s.hasRoomFor(k.task):
		s.backlog.blockOnRoom(g.class, k.task.size)
	case !s.hasRoomFor(k.requirement):
		s.backlog.blockOnRoom(g.class, k.size)
	case s.mastersAtLimit(g, s.byMasters, s.total) || s.masterNode(&s.all.room, g) == nil:
		s.backlog.blockOnRoom(g.class, resource.Amount{})
	default:
		if n := s.masterNode(&s.all.free, g); n != nil {
			return n
		}
		g.class.blockOnFree(s.all)
		s.backlog.blockOnRoom(g.class, resource.Amount{})
	}
	return nil
}

func (s *Scheduler) hasRoomFor(n requirement) bool { return hasSlots(&s.poolOf(n.label).room, n) }

// mastersAtLimit keeps half of the cluster, or of a ceiling, for tasks. A queue
// may always run two applications, or a short job would wait for the whole of a
// long one, and may always give half of its guarantee to ApplicationMasters.
func (s *Scheduler) mastersAtLimit(g *requestGroup, byMasters, of resource.Amount) bool {
	leaf := g.app.account.leaf
	return g.kind.task.count > 0 && g.app.account.working >= 2 && !byMasters.Plus(g.kind.size).Times(2).Fits(of) &&
		!leaf.byMasters.Plus(g.kind.size).Times(2).Fits(s.guaranteeOf(leaf))
}

// masterLimitedBy returns the lowest account that can have no more ApplicationMasters
// such as w's, or nil. Under a ceiling the latest to be admitted can always run.
func (s *Scheduler) masterLimitedBy(g *requestGroup) *account {
	for a := s.accountOf(g); a != nil && g.kind.master; a = a.parent {
		if a.isFull() || !s.underCeiling(a, a.byMasters.Plus(g.kind.size).Plus(g.kind.task.total())) ||
			a.ceiling > 0 && s.mastersAtLimit(g, a.byMasters, s.total.Part(a.ceiling)) {
			return a
		}
	}
	return nil
}

func (a *account) isFull() bool { return a.maxRunning > 0 && a.running >= a.maxRunning }

// mayStart reports whether room is all that w lacks.
func (s *Scheduler) mayStart(g *requestGroup) bool {
	return !g.kind.master || s.masterLimitedBy(g) == nil && !s.mastersAtLimit(g, s.byMasters, s.total)
}

// masterNode returns a node in among that can take w's ApplicationMaster. Only
// the few nodes that a task depends on are passed over, so the search is short.
func (s *Scheduler) masterNode(among *index[*node], g *requestGroup) *node {
	if !s.hasRoomFor(g.kind.task) {
		return nil
	}
	var lastResort *node
	for e := range among.covering(g.kind.size) {
		switch {
		case !s.suitsMaster(e.value, g):
		case e.value.Name == g.app.FailedOn:
			lastResort = e.value
		default:
			return e.value
		}
	}
	return lastResort
}

func (s *Scheduler) suitsMaster(n *node, g *requestGroup) bool {
	k := g.kind
	if a := s.awaited; a != nil && s.compareApplications(a, g.app) < 0 && s.takesRoomOf(a, n, k) {
		return false
	}
	oldest, _ := s.admitted.Min()
	return leavesRoom(&s.poolOf(k.task.label).room, n, k.size, k.task) && !s.takesRoomOf(oldest, n, k) && !s.takesRoomOf(s.protected, n, k)
}

// awaitCrowdedOut picks the first queued application whose tasks fit only once
// other ApplicationMasters have gone. Like a reservation, this lapses if none goes.
func (s *Scheduler) awaitCrowdedOut(now time.Duration, waiting []*requestGroup) {
	s.stopAwaiting()
	for _, g := range waiting[:min(len(waiting), maxGroupsPerReview)] {
		if k := g.kind; k.master && !g.isBackingOff(now) && s.mayStart(g) && !s.holds(taskRoom, k.size, k.task) && s.holds(usableNodes, k.size, k.task) {
			if g.app.mayReserve(k, s.shareOf(s.byMasters), now) {
				s.awaited = g.app
			}
			return
		}
	}
}

func (s *Scheduler) stopAwaiting() {
	if s.awaited != nil {
		s.awaited = nil
		s.backlog.unblockForRoom(resource.Amount{})
	}
}

// takesRoomOf reports whether a master on n would take the last room of app, which
// may be nil, or if it has none, the node on which it will next have some.
func (s *Scheduler) takesRoomOf(app *application, n *node, k requestKind) bool {
	if app == nil || k.task.count == 0 {
		return false
	}
	p := s.poolOf(app.Label)
	if hasSlots(&p.room, app.task()) {
		return !leavesRoom(&p.room, n, k.size, app.task())
	}
	next := p.capacity.first(app.Largest)
	return next != nil && next.value == n
}

func hasSlots(among *index[*node], n requirement) bool {
	return leavesRoom(among, nil, resource.Amount{}, n)
}

// leavesRoom reports whether the nodes in rooms hold task once n has taken master.
func leavesRoom(rooms *index[*node], n *node, master resource.Amount, task requirement) bool {
	return slots(rooms, n, master, task) == task.count
}

// slots counts how many of task's containers fit, once n has taken master.
func slots(rooms *index[*node], n *node, master resource.Amount, task requirement) (count int) {
	for e := range rooms.covering(task.size) {
		room := e.amount
		if e.value == n {
			room = room.Minus(master)
		}
		if count += room.Holds(task.size, task.count-count); count == task.count {
			break
		}
	}
	return count
}

// A view picks one of each pool's indexes.
type view func(*pool) *index[*node]

func usableNodes(p *pool) *index[*node] { return &p.capacity }
func taskRoom(p *pool) *index[*node]    { return &p.room }
func knownNodes(p *pool) *index[*node]  { return &p.known }

// holds reports whether the nodes, if empty, could run an application.
func (s *Scheduler) holds(nodes view, master resource.Amount, task requirement) bool {
	forTasks := nodes(s.poolOf(task.label))
	if !hasSlots(forTasks, task) {
		return false
	}
	for e := range nodes(s.all).covering(master) {
		if leavesRoom(forTasks, e.value, master, task) {
			return true
		}
	}
	return false
}

// Impossible says why an application could not run even with every known node up
// and empty. It is empty if it could, or if no node is known.
func (s *Scheduler) Impossible(app Application) string {
	if len(s.nodes) == 0 {
		return ""
	}
	if reason := s.whyNoFit(knownNodes, app.Master, app.task()); reason != "" {
		return reason
	}
	q := s.queues[app.Queue]
	if q == nil {
		return ""
	}
	for a := q.newUser(app.User); a != nil; a = a.parent {
		if reason := overCeiling(a, s.knownTotal, app.Master, app.task()); reason != "" {
			return reason
		}
	}
	return ""
}

func overCeiling(a *account, total, master resource.Amount, task requirement) string {
	if ceiling := total.Part(a.ceiling); a.ceiling > 0 && !master.Plus(task.total()).Fits(ceiling) {
		return fmt.Sprintf("%s may hold %s, which is %s of the cluster, but the application needs %s at once", a, ceiling, percent(a.ceiling), master.Plus(task.total()))
	}
	return ""
}

func (s *Scheduler) whyNoFit(nodes view, master resource.Amount, task requirement) string {
	if task.label != "" && (s.pools[task.label] == nil || nodes(s.pools[task.label]).root == nil) {
		return fmt.Sprintf("no node in service has the label %q", task.label)
	}
	switch all, forTasks := nodes(s.all), nodes(s.poolOf(task.label)); {
	case forTasks.first(task.size) == nil:
		return fmt.Sprintf("no node%s can hold a container of %s: %s", labelled(task), task.size, describeLargest(forTasks, task.size))
	case all.first(master) == nil:
		return fmt.Sprintf("no node can hold an ApplicationMaster of %s: %s", master, describeLargest(all, master))
	case !hasSlots(forTasks, task):
		return fmt.Sprintf("the nodes%s can hold only %d of %s", labelled(task), slots(forTasks, nil, master, task), task)
	case s.holds(nodes, master, task):
		return ""
	case task.count > 1:
		return fmt.Sprintf("%s fills the nodes, and leaves no room for its ApplicationMaster of %s", task, master)
	default:
		only := forTasks.first(task.size)
		return fmt.Sprintf("%s does not fit beside its ApplicationMaster of %s: %s, the only node that can hold either, has %s",
			task, master, only.value.Name, only.amount)
	}
}

// describeLargest describes the node that comes closest to holding size.
func describeLargest(capacities *index[*node], size resource.Amount) string {
	e := capacities.first(resource.Amount{CPU: size.CPU})
	if e == nil {
		e = capacities.first(resource.Amount{CPU: capacities.root.mostCPU})
	}
	return fmt.Sprintf("the largest, %s, has %s", e.value.Name, e.amount)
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
	s.admitted.Ascend(func(app *application) bool {
		task, moving := app.task(), s.hasRoomFor(app.task())
		// An application is stuck, as opposed to too large, if it could run alone.
		stuck := app.requested() > 0 && s.holds(usableNodes, app.Master, task)
		for a := app.account; a != nil; a = a.parent {
			moving = moving && s.underCeiling(a, a.byMasters.Plus(task.total()))
			stuck = stuck && s.underCeiling(a, app.Master.Plus(task.total()))
		}
		for a := app.account; a != nil; a = a.parent {
			v := verdicts[a]
			inTheWay := a == s.root && !s.hasRoomFor(task) || !s.underCeiling(a, a.byMasters.Plus(task.total()))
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
