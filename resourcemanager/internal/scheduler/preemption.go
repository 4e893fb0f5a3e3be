package scheduler

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/cluster/resource"
)

// These bound one review, the last two for each queue.
const (
	maxPreemptionReservations = 2048
	maxGroupsPerReview        = 256
	maxFailedPlans            = 4
)

// preemption is what one review remembers for the next.
type preemption struct {
	// markedAt is since when each container has been marked for eviction, and notices
	// the limits that follow for their applications.
	markedAt map[uint64]time.Duration
	notices  map[uint64]resource.Amount
	// marked has each application's marked containers in order, its ApplicationMaster's aside.
	marked map[uint64][]uint64
}

// A Container is one that preemption may choose.
type Container struct {
	ID, Application uint64
	Node            string
	Size            resource.Amount
	// Ending means that it has been revoked, so its room is on the way.
	Master, Ending bool
}

// An Eviction is a container to revoke.
type Eviction struct {
	Container
	// For is the queue whose guarantee it stands in the way of.
	For string
}

// Review takes guarantees back and makes reservations. Its cost grows with the
// cluster, so it is meant to be called about once a second, after
// [Scheduler.Schedule]. It reads containers only if a queue is short, or a label
// or a free GPU is waited for.
//
// Each review plans afresh. The applications whose containers it marks are given
// an allowance, and a container is evicted once it has been marked throughout its
// queue's grace period.
func (s *Scheduler) Review(now time.Duration, limit int, containers iter.Seq[Container]) (placements []Placement, evictions []Eviction) {
	s.prepare(now)
	waiting := s.waitingGroups()
	s.reservations.dropAll()
	p := &whatIf{Scheduler: s, containers: containers}
	p.planForGuarantees(waiting)
	evictions = s.preemption.giveNotice(p.marked, now)
	s.allowances.findPoolUses(waiting, containers)
	s.allowances.findBesideIdleGPUs(waiting, containers)
	s.admission.awaitCrowdedOut(now, waiting)
	placements = s.reserveForLarge(now, waiting, s.fulfil(nil), limit)
	return s.serve(now, s.fulfil(placements), limit, nil), evictions
}

// waitingGroups returns the first few groups of each class that the nodes could
// hold, in the order in which they are served.
func (s *Scheduler) waitingGroups() (waiting []*requestGroup) {
	for _, class := range s.backlog.classes {
		if !hasSlots(&s.cluster.poolOf(class.kind.nodes).capacity, class.kind.requirement) {
			continue
		}
		left := maxGroupsPerReview
		class.groups.Ascend(func(t backlogEntry) bool {
			waiting, left = append(waiting, t.group), left-1
			return left > 0
		})
	}
	waiting = slices.AppendSeq(waiting, maps.Keys(s.locator.parked[anywhere]))
	waiting = slices.AppendSeq(waiting, maps.Keys(s.locator.parked[onItsOwnNodes]))
	waiting = slices.DeleteFunc(waiting, func(g *requestGroup) bool { return g.isRestricted() && !s.cluster.couldHold(g) })
	return s.queues.inOrder(waiting)
}

// inOrder sorts the groups of each basis, and merges the two as [queueTree.next] does.
func (qt *queueTree) inOrder(groups []*requestGroup) (ordered []*requestGroup) {
	slices.SortFunc(groups, func(a, b *requestGroup) int {
		return cmp.Or(cmp.Compare(a.kind.basis(), b.kind.basis()), qt.compareGroups(a, b), b.kind.compare(a.kind))
	})
	at := slices.IndexFunc(groups, func(g *requestGroup) bool { return g.kind.basis() == withGPUs })
	if at < 0 {
		return groups
	}
	plain, gpu := groups[:at], groups[at:]
	for len(plain) > 0 && len(gpu) > 0 {
		if qt.compareGroups(gpu[0], plain[0]) <= 0 {
			ordered, gpu = append(ordered, gpu[0]), gpu[1:]
		} else {
			ordered, plain = append(ordered, plain[0]), plain[1:]
		}
	}
	return slices.Concat(ordered, plain, gpu)
}

// giveNotice asks for the marked containers back, and returns those whose time is up.
func (pr *preemption) giveNotice(marked []*victim, now time.Duration) (evictions []Eviction) {
	markedAt, notices := map[uint64]time.Duration{}, map[uint64]resource.Amount{}
	pr.marked = map[uint64][]uint64{}
	for _, v := range marked {
		if !v.Master {
			pr.marked[v.Application] = append(pr.marked[v.Application], v.ID)
		}
		since, again := pr.markedAt[v.ID]
		if !again {
			since = now
		}
		markedAt[v.ID] = since
		if now-since >= v.app.account.leaf.grace {
			evictions = append(evictions, Eviction{Container: v.Container, For: v.markedFor.spec.GetName()})
		}
		// An application may give back other containers than the marked ones. That
		// must not lower its limit further.
		limit, ok := notices[v.Application]
		if !ok {
			limit, ok = pr.notices[v.Application]
		}
		if !ok {
			limit = v.keeps.held
		} else if !again {
			limit = limit.Min(v.keeps.held)
		}
		notices[v.Application] = limit
	}
	for _, ids := range pr.marked {
		slices.Sort(ids)
	}
	pr.markedAt, pr.notices = markedAt, notices
	return evictions
}

// A whatIf is the cluster as it would be after the evictions planned so far.
type whatIf struct {
	*Scheduler
	containers iter.Seq[Container]
	victims    []*victim // Best first.
	marked     []*victim
	// These are changes to what nodes have free and what accounts hold.
	freed   map[*node]resource.Amount
	charged map[*account]resource.Amount
	undo    []func()
}

type victim struct {
	Container
	app       *application
	node      *node
	keeps     *holding // What is left to its application.
	cost      int
	markedFor *account // Set once it is marked.
}

type holding struct {
	held       resource.Amount
	containers int
}

func (p *whatIf) usedBy(a *account) resource.Amount { return a.used.Plus(p.charged[a]) }
func (p *whatIf) freeOn(n *node) resource.Amount    { return n.free().Plus(p.freed[n]) }

func (p *whatIf) planForGuarantees(waiting []*requestGroup) {
	planned, failures := map[*account]int{}, map[*account]int{}
	failed := map[classKey]bool{}
	for _, g := range waiting {
		leaf, key := g.app.account.leaf, classKey{g.kind, g.app.account}
		if failed[key] || planned[leaf] == maxGroupsPerReview || failures[leaf] == maxFailedPlans ||
			!p.isShort(leaf, g.kind.total()) || !p.admission.mayStart(g) {
			continue
		}
		p.listVictims()
		planned[leaf]++
		c := &preemptionPlan{whatIf: p, group: g, leaf: leaf, searches: map[requirement]*victimSearch{}}
		wanted := g.count
		if g.kind.strict {
			wanted = p.cluster.firstHoldable(g).Count
		}
		for left := wanted; left > 0 && len(p.reservations.list) < maxPreemptionReservations &&
			p.isShort(leaf, g.kind.total()); left -= g.kind.count {
			if !c.makeRoom() {
				failed[key] = !g.isRestricted()
				failures[leaf]++
				break
			}
		}
	}
}

// isShort reports whether a leaf, or a queue above it, is guaranteed so much more.
func (p *whatIf) isShort(leaf *account, more resource.Amount) bool {
	for q := leaf; q != p.queues.root; q = q.parent {
		if basisOf(more).of(p.usedBy(q).Plus(more)).Fits(p.cluster.guaranteeOf(q)) {
			return true
		}
	}
	return false
}

// listVictims lists the containers that might be taken, once in a review.
func (p *whatIf) listVictims() {
	if p.freed != nil {
		return
	}
	p.freed, p.charged = map[*node]resource.Amount{}, map[*account]resource.Amount{}
	holdings := map[*application]*holding{}
	for c := range p.containers {
		app, n := p.applications[c.Application], p.cluster.nodes[c.Node]
		if c.Ending && n != nil {
			p.freed[n] = p.freed[n].Plus(c.Size)
		}
		if app == nil || app.Phase != Admitted || n == nil {
			continue
		}
		if holdings[app] == nil {
			holdings[app] = &holding{app.Held, app.Containers}
		}
		switch keeps, leaf := holdings[app], app.account.leaf; {
		case c.Ending:
			keeps.held, keeps.containers = keeps.held.Minus(c.Size), keeps.containers-1
			p.charge(app.account, c.Size.Times(-1))
		case n.Availability == Open && !app.Closing && !leaf.used.Fits(p.cluster.guaranteeOf(leaf)):
			p.victims = append(p.victims, &victim{Container: c, app: app, node: n, keeps: keeps})
		}
	}
	for _, v := range p.victims {
		v.cost = p.cost(v)
	}
	slices.SortFunc(p.victims, func(a, b *victim) int {
		return cmp.Or(cmp.Compare(a.cost, b.cost), cmp.Compare(a.app.Priority, b.app.Priority),
			cmp.Compare(basisOf(a.Size), basisOf(b.Size)), cmp.Compare(b.ID, a.ID))
	})
}

// cost orders the victims, lowest first. It keeps to the last review's choice, so that grace periods run out, but
// spares first the applications that have done as they were asked.
func (p *whatIf) cost(v *victim) int {
	const overNotice, marked, task, markedMaster, master = 0, 1, 2, 3, 4
	switch _, wasMarked := p.preemption.markedAt[v.ID]; {
	case v.Master && wasMarked:
		return markedMaster
	case v.Master:
		return master
	case !wasMarked:
		return task
	case v.keeps.held.Fits(p.preemption.notices[v.Application]):
		return marked
	default:
		return overNotice
	}
}

func (p *whatIf) charge(from *account, amount resource.Amount) {
	for a := from; a != nil; a = a.parent {
		p.charged[a] = p.charged[a].Plus(amount)
	}
}

func (p *whatIf) occupy(n *node, a *account, amount resource.Amount) {
	apply := func(amount resource.Amount) {
		p.freed[n] = p.freed[n].Minus(amount)
		p.charge(a, amount)
	}
	apply(amount)
	p.undo = append(p.undo, func() { apply(amount.Times(-1)) })
}

func (p *whatIf) mark(v *victim, queue *account) {
	before := *v.keeps
	p.occupy(v.node, v.app.account, v.Size.Times(-1))
	v.markedFor, p.marked = queue, append(p.marked, v)
	if !v.Master {
		*v.keeps = holding{before.held.Minus(v.Size), before.containers - 1}
	}
	p.undo = append(p.undo, func() { v.markedFor, *v.keeps, p.marked = nil, before, p.marked[:len(p.marked)-1] })
}

func (p *whatIf) rollBack(to int) {
	for _, undo := range slices.Backward(p.undo[to:]) {
		undo()
	}
	p.undo = p.undo[:to]
}
