package scheduler

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// These bound one review, the last two for each queue.
const (
	maxClaims    = 2048
	maxClaimants = 256
	maxFailures  = 4
)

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
// [Scheduler.Schedule]. It reads containers only if a queue is short or a label
// is waited for.
//
// Each review plans afresh. The applications whose containers it names are given
// an allowance, and a container is evicted once it has been named throughout its
// queue's grace period.
func (s *Scheduler) Review(now time.Duration, limit int, containers iter.Seq[Container]) (placements []Placement, evictions []Eviction) {
	s.prepare(now)
	waiting := s.waitingWants()
	s.dropReservations()
	p := &paper{Scheduler: s, containers: containers}
	p.claimGuarantees(waiting)
	evictions = s.serveNotice(p.named, now)
	s.findLodgers(waiting, containers)
	s.awaitCrowdedOut(now, waiting)
	placements = s.reserveForLarge(now, waiting, s.ripen(nil), limit)
	return s.serve(now, s.ripen(placements), limit, nil), evictions
}

// waitingWants returns the first few wants of each shape that the nodes could
// hold, in the order in which they are served.
func (s *Scheduler) waitingWants() (waiting []*want) {
	for _, sh := range s.line.shapes {
		if !hasSlots(&s.poolOf(sh.kind.label).capacity, sh.kind.need) {
			continue
		}
		left := maxClaimants
		sh.wants.Ascend(func(t ticket) bool {
			waiting, left = append(waiting, t.want), left-1
			return left > 0
		})
	}
	for w := range s.parked[anywhere] {
		waiting = append(waiting, w)
	}
	slices.SortFunc(waiting, func(a, b *want) int { return cmp.Or(s.compareApplications(a.app, b.app), b.kind.compare(a.kind)) })
	return waiting
}

// serveNotice asks for the named containers, and returns those whose time is up.
func (s *Scheduler) serveNotice(named []*victim, now time.Duration) (evictions []Eviction) {
	namedAt, notices := map[uint64]time.Duration{}, map[uint64]resource.Amount{}
	for _, v := range named {
		since, again := s.namedAt[v.ID]
		if !again {
			since = now
		}
		if namedAt[v.ID] = since; now-since >= v.app.account.leaf.grace {
			evictions = append(evictions, Eviction{Container: v.Container, For: v.claimant.spec.GetName()})
		}
		// An application may give back other containers than the named ones. That
		// must not lower its limit further.
		limit, ok := notices[v.Application]
		if !ok {
			limit, ok = s.notices[v.Application]
		}
		if !ok {
			limit = v.keeps.held
		} else if !again {
			limit = limit.Min(v.keeps.held)
		}
		notices[v.Application] = limit
	}
	s.namedAt, s.notices = namedAt, notices
	return evictions
}

// A paper is the cluster as it would be after the evictions planned so far.
type paper struct {
	*Scheduler
	containers iter.Seq[Container]
	victims    []*victim // Best first.
	named      []*victim
	// These are changes to what nodes have free and what accounts hold.
	freed   map[*node]resource.Amount
	charged map[*account]resource.Amount
	undo    []func()
}

type victim struct {
	Container
	app      *application
	node     *node
	keeps    *holding // What is left to its application.
	dearness int
	claimant *account // Set once it is named.
}

type holding struct {
	held       resource.Amount
	containers int
}

func (p *paper) usedBy(a *account) resource.Amount { return a.used.Plus(p.charged[a]) }
func (p *paper) freeOn(n *node) resource.Amount    { return n.free().Plus(p.freed[n]) }

func (p *paper) claimGuarantees(waiting []*want) {
	claimants, failures := map[*account]int{}, map[*account]int{}
	failed := map[shapeKey]bool{}
	for _, w := range waiting {
		leaf, key := w.app.account.leaf, shapeKey{w.kind, w.app.account}
		if failed[key] || claimants[leaf] == maxClaimants || failures[leaf] == maxFailures || !p.isShort(leaf, w.kind.total()) || !p.mayStart(w) {
			continue
		}
		p.survey()
		claimants[leaf]++
		c := &claim{paper: p, want: w, leaf: leaf, hunts: map[need]*hunt{}}
		for left := w.count; left > 0 && len(p.reservations) < maxClaims && p.isShort(leaf, w.kind.total()); left -= w.kind.count {
			if !c.makeRoom() {
				failed[key] = true
				failures[leaf]++
				break
			}
		}
	}
}

// isShort reports whether a leaf, or a queue above it, is guaranteed so much more.
func (p *paper) isShort(leaf *account, more resource.Amount) bool {
	for q := leaf; q != p.root; q = q.parent {
		if p.usedBy(q).Plus(more).Fits(p.guaranteeOf(q)) {
			return true
		}
	}
	return false
}

// survey lists the containers that might be taken, once in a review.
func (p *paper) survey() {
	if p.freed != nil {
		return
	}
	p.freed, p.charged = map[*node]resource.Amount{}, map[*account]resource.Amount{}
	holdings := map[*application]*holding{}
	for c := range p.containers {
		app, n := p.applications[c.Application], p.nodes[c.Node]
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
		case n.Availability == Open && !app.Closing && !leaf.used.Fits(p.guaranteeOf(leaf)):
			p.victims = append(p.victims, &victim{Container: c, app: app, node: n, keeps: keeps})
		}
	}
	for _, v := range p.victims {
		v.dearness = p.dearness(v)
	}
	slices.SortFunc(p.victims, func(a, b *victim) int {
		return cmp.Or(cmp.Compare(a.dearness, b.dearness), cmp.Compare(a.app.Priority, b.app.Priority), cmp.Compare(b.ID, a.ID))
	})
}

// dearness keeps to the last review's choice, so that grace periods run out, but
// spares first the applications that have done as they were asked.
func (p *paper) dearness(v *victim) int {
	const defiant, named, task, namedMaster, master = 0, 1, 2, 3, 4
	switch _, wasNamed := p.namedAt[v.ID]; {
	case v.Master && wasNamed:
		return namedMaster
	case v.Master:
		return master
	case !wasNamed:
		return task
	case v.keeps.held.Fits(p.notices[v.Application]):
		return named
	default:
		return defiant
	}
}

func (p *paper) charge(from *account, amount resource.Amount) {
	for a := from; a != nil; a = a.parent {
		p.charged[a] = p.charged[a].Plus(amount)
	}
}

func (p *paper) occupy(n *node, a *account, amount resource.Amount) {
	apply := func(amount resource.Amount) {
		p.freed[n] = p.freed[n].Minus(amount)
		p.charge(a, amount)
	}
	apply(amount)
	p.undo = append(p.undo, func() { apply(amount.Times(-1)) })
}

func (p *paper) name(v *victim, claimant *account) {
	before := *v.keeps
	p.occupy(v.node, v.app.account, v.Size.Times(-1))
	if v.claimant, p.named = claimant, append(p.named, v); !v.Master {
		*v.keeps = holding{before.held.Minus(v.Size), before.containers - 1}
	}
	p.undo = append(p.undo, func() { v.claimant, *v.keeps, p.named = nil, before, p.named[:len(p.named)-1] })
}

func (p *paper) rollBack(to int) {
	for _, undo := range slices.Backward(p.undo[to:]) {
		undo()
	}
	p.undo = p.undo[:to]
}
