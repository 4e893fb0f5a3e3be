package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// A locality is where a parked want waits for room to come free.
type locality struct {
	scope scope
	name  string
}

type scope int

const (
	inCluster scope = iota
	inRack
	onNode
)

var anywhere = locality{scope: inCluster}

// A nodeSearch looks for nodes on behalf of one want.
type nodeSearch struct {
	*Scheduler
	pool  *pool
	size  resource.Amount
	avoid map[string]bool
}

func (s *Scheduler) searchFor(g *requestGroup) nodeSearch {
	return s.searchAvoiding(g.kind.requirement, g.app.avoid)
}

// searchAvoiding keeps off the avoided nodes only if the others could do.
func (s *Scheduler) searchAvoiding(n requirement, avoid map[string]bool) nodeSearch {
	find := nodeSearch{Scheduler: s, pool: s.poolOf(n.label), size: n.size, avoid: avoid}
	if len(avoid) > 0 && len(find.spread(&find.pool.room, n.count)) == 0 {
		find.avoid = nil
	}
	return find
}

func (f nodeSearch) accepts(n *node) bool {
	return n.Availability == Open && !f.avoid[n.Name] && n.isIn(f.pool)
}

// spread returns a node for each of count containers, using as many nodes as it
// can, or nil if they do not all fit.
func (f nodeSearch) spread(among *index[*node], count int) (nodes []*node) {
	var candidates []*entry[*node]
	for e := range among.covering(f.size) {
		if !f.avoid[e.value.Name] {
			if candidates = append(candidates, e); len(candidates) == count {
				break
			}
		}
	}
	for each := 1; len(candidates) > 0; each++ {
		for _, e := range candidates {
			if nodes = append(nodes, e.value); len(nodes) == count {
				return nodes
			}
		}
		candidates = slices.DeleteFunc(candidates, func(e *entry[*node]) bool { return !f.size.Times(each + 1).Fits(e.amount) })
	}
	return nil
}

// locateGang finds the nodes for a gang, given that the cluster has the room. If
// some of that is on nodes it avoids, it parks w.
func (s *Scheduler) locateGang(g *requestGroup) []*node {
	find := s.searchFor(g)
	nodes := find.spread(&find.pool.free, g.kind.count)
	if nodes == nil {
		s.park(g, []locality{anywhere}, 0)
	}
	return nodes
}

// locate finds a node for one of w's asks, given that some node has the room. If
// all would rather wait, it parks w.
func (s *Scheduler) locate(g *requestGroup, now time.Duration) (*node, *request) {
	find := s.searchFor(g)
	mostFree := find.mostFree(&find.pool.free)
	if mostFree == nil {
		s.park(g, []locality{anywhere}, 0)
		return nil, nil
	}
	// On a busy cluster this is the one node with room, and whoever prefers it
	// should have it.
	if local := dropSatisfied(g.byNode[mostFree]); len(local) > 0 {
		g.byNode[mostFree] = local
		return mostFree, local[0]
	}
	if g.pass != s.pass {
		g.requests, g.cursor, g.pass = dropSatisfied(g.requests), 0, s.pass
	}
	for ; g.cursor < len(g.requests); g.cursor++ {
		if a := g.requests[g.cursor]; a.Count > 0 {
			if n := find.nodeFor(a, mostFree, now); n != nil {
				return n, a
			}
		}
	}
	s.parkForLocality(g, now)
	return nil, nil
}

func dropSatisfied(asks []*request) []*request {
	for len(asks) > 0 && asks[0].Count == 0 {
		asks = asks[1:]
	}
	return asks
}

func (f nodeSearch) mostFree(among *index[*node]) *node {
	for e := range among.covering(f.size) {
		if !f.avoid[e.value.Name] {
			return e.value
		}
	}
	return nil
}

// nodeFor returns the best node that a will settle for by now, or nil.
func (f nodeSearch) nodeFor(a *request, mostFree *node, now time.Duration) *node {
	var local *node
	worthWaiting := false
	for _, n := range a.nodes {
		if !f.accepts(n) || !f.size.Fits(n.room()) {
			continue
		}
		worthWaiting = true
		if f.size.Fits(n.available) && (local == nil || n.available.Memory > local.available.Memory) {
			local = n
		}
	}
	if local != nil {
		return local
	}
	if !a.hasSkipped {
		a.skippedAt, a.hasSkipped = now, true
	}
	if worthWaiting && now < a.skippedAt+f.localityWait {
		return nil
	}
	for _, n := range a.nodes {
		if r := f.pool.racks[n.Rack]; r != nil {
			if neighbour := f.mostFree(&r.free); neighbour != nil {
				return neighbour
			}
		}
	}
	if worthWaiting && now < a.skippedAt+2*f.localityWait {
		return nil
	}
	return mostFree
}

// parkForLocality parks w until a place that it would take has room, or until
// one of its asks will take more.
func (s *Scheduler) parkForLocality(g *requestGroup, now time.Duration) {
	var places []locality
	deadline := now + s.localityWait
	for _, a := range g.requests {
		if a.Count == 0 {
			continue
		}
		widens := a.skippedAt + s.localityWait
		racksWillDo := now >= widens
		if racksWillDo {
			widens += s.localityWait
		}
		deadline = min(deadline, widens)
		for _, n := range a.nodes {
			if racksWillDo {
				places = append(places, locality{inRack, n.Rack})
			} else {
				places = append(places, locality{onNode, n.Name})
			}
		}
	}
	s.park(g, places, deadline)
}

// park takes w out of the line. An alarm of zero never rings.
func (s *Scheduler) park(g *requestGroup, places []locality, deadline time.Duration) {
	s.backlog.remove(g)
	s.backlog.prune()
	g.parkedAt, g.deadline = places, deadline
	for _, p := range places {
		if s.parked[p] == nil {
			s.parked[p] = map[*requestGroup]struct{}{}
		}
		s.parked[p][g] = struct{}{}
	}
	if deadline != 0 {
		s.deadlines.ReplaceOrInsert(g)
	}
}

func (s *Scheduler) clearParking(g *requestGroup) {
	for _, p := range g.parkedAt {
		if delete(s.parked[p], g); len(s.parked[p]) == 0 {
			delete(s.parked, p)
		}
	}
	if g.deadline != 0 {
		s.deadlines.Delete(g)
	}
	g.parkedAt, g.deadline, g.pass = nil, 0, 0
}

func (s *Scheduler) unpark(g *requestGroup) {
	s.clearParking(g)
	if s.withinLimit(g) {
		s.backlog.add(g, s.accountOf(g))
	}
}

func (s *Scheduler) unparkAt(places ...locality) {
	if len(s.parked) == 0 {
		return
	}
	for _, p := range places {
		for g := range s.parked[p] { // The line ends up the same in any order.
			s.unpark(g)
		}
	}
}

func (s *Scheduler) unparkDue(now time.Duration) {
	for g, ok := s.deadlines.Min(); ok && g.deadline <= now; g, ok = s.deadlines.Min() {
		s.unpark(g)
	}
}

func deadlineBefore(a, b *requestGroup) bool {
	return cmp.Or(
		cmp.Compare(a.deadline, b.deadline), cmp.Compare(a.app.Number, b.app.Number),
		cmp.Compare(a.kind.size.Memory, b.kind.size.Memory), cmp.Compare(a.kind.size.CPU, b.kind.size.CPU),
	) < 0
}
