package scheduler

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/fitindex"
)

// A locator picks the node for a request. It does delay scheduling: a group whose
// preferred nodes are busy is parked until one has room, or until a deadline at
// which it accepts their racks, and then any node.
type locator struct {
	cluster    *cluster
	queues     *queueTree
	backlog    *backlog
	allowances *allowances

	localityWait time.Duration
	parked       map[locality]map[*requestGroup]struct{}
	deadlines    *btree.BTreeG[*requestGroup]
	pass         uint64 // Counts the calls to Schedule.
}

// A locality is where a parked group waits for room to come free.
type locality struct {
	scope scope
	name  string
}

type scope int

const (
	inCluster scope = iota
	inRack
	onNode // By name or by host.
	strictly
)

var (
	anywhere = locality{scope: inCluster}
	// No room comes free here. It only lets a review find the strict groups that are parked.
	onItsOwnNodes = locality{scope: strictly}
)

// A nodeSearch looks for nodes on behalf of one group.
type nodeSearch struct {
	pool            *pool
	size            resource.Amount
	avoid, excluded nodeSet
	// only is set if the search is for one strict request.
	only *request
}

// searchFor keeps off the nodes that an application avoids only if the others could do.
func (c *cluster) searchFor(app *application, n requirement, strict bool) nodeSearch {
	find := nodeSearch{pool: c.poolOf(n.nodes), size: n.size, avoid: app.avoid, excluded: app.excluded}
	if len(find.avoid) > 0 && (strict || len(find.spread(&find.pool.room, n.count)) == 0) {
		find.avoid = nil
	}
	return find
}

// searchToReserve is for the nodes on which room is made or kept for g, which could be held.
func (c *cluster) searchToReserve(g *requestGroup, n requirement) nodeSearch {
	find := c.searchFor(g.app, n, g.kind.strict)
	if g.kind.strict {
		find.only = c.firstHoldable(g)
	}
	return find
}

func (f nodeSearch) skips(n *node) bool { return f.avoid.has(n) || f.excluded.has(n) }

func (f nodeSearch) accepts(n *node) bool {
	return n.Availability == Open && !f.skips(n) && n.isIn(f.pool) && (f.only == nil || f.only.allows(n))
}

// spread returns a node for each of count containers, or nil if they do not all fit.
// Containers that need no GPU fill the nodes that have none free before they go to others.
func (f nodeSearch) spread(among *nodeIndex, count int) (nodes []*node) {
	if f.size.GPUs == 0 {
		nodes = f.spreadOver(among, 0, 0, count)
	}
	if len(nodes) < count {
		nodes = append(nodes, f.spreadOver(among, max(f.size.GPUs, 1), math.MaxInt64, count-len(nodes))...)
	}
	if len(nodes) < count {
		return nil
	}
	return nodes
}

// spreadOver places up to count containers on as many as it can of the nodes with so many GPUs.
func (f nodeSearch) spreadOver(among *nodeIndex, leastGPUs, mostGPUs int64, count int) (nodes []*node) {
	var candidates []*fitindex.Entry[*node]
	for e := range among.Covering(f.size.WithGPUs(leastGPUs)) {
		if e.Amount().GPUs > mostGPUs {
			break
		}
		if !f.skips(e.Value) {
			candidates = append(candidates, e)
			if len(candidates) == count {
				break
			}
		}
	}
	for each := 1; len(candidates) > 0; each++ {
		for _, e := range candidates {
			nodes = append(nodes, e.Value)
			if len(nodes) == count {
				return nodes
			}
		}
		candidates = slices.DeleteFunc(candidates, func(e *fitindex.Entry[*node]) bool { return !f.size.Times(each + 1).Fits(e.Amount()) })
	}
	return nodes
}

// locateGang finds the nodes for a gang, given that the cluster has the room. If
// some of that is on nodes it avoids, it parks g.
func (lo *locator) locateGang(g *requestGroup) []*node {
	find := lo.cluster.searchFor(g.app, g.kind.requirement, g.kind.strict)
	nodes := find.spread(&find.pool.free, g.kind.count)
	if nodes == nil {
		lo.park(g, []locality{anywhere}, 0)
	}
	return nodes
}

// locate finds a node for one of g's requests, given that some node has the room. If
// all would rather wait, it parks g, and if all of one priority would, it demotes g.
func (lo *locator) locate(g *requestGroup, now time.Duration) (*node, *request) {
	find := lo.cluster.searchFor(g.app, g.kind.requirement, g.kind.strict)
	mostFree := find.mostFree(&find.pool.free)
	if mostFree == nil {
		lo.park(g, []locality{anywhere}, 0)
		return nil, nil
	}
	if g.pass != lo.pass {
		g.cursor, g.pass = 0, lo.pass
	}
	if g.kind.strict {
		return lo.locateStrictly(g, find)
	}
	// On a busy cluster this is the one node with room, and whoever prefers it
	// should have it.
	if local := dropSatisfied(g.byNode[mostFree]); len(local) > 0 {
		g.byNode[mostFree] = local
		if local[0].Priority >= g.priority {
			return mostFree, local[0]
		}
	}
	for ; g.cursor < len(g.requests); g.cursor++ {
		if a := g.requests[g.cursor]; a.Count > 0 {
			if lo.demote(g, a) {
				return nil, nil
			}
			if n := find.nodeFor(a, mostFree, now, lo.localityWait); n != nil {
				return n, a
			}
		}
	}
	lo.parkForLocality(g, now)
	return nil, nil
}

func dropSatisfied(requests []*request) []*request {
	for len(requests) > 0 && requests[0].Count == 0 {
		requests = requests[1:]
	}
	return requests
}

func (f nodeSearch) mostFree(among *nodeIndex) *node {
	for e := range among.Covering(f.size) {
		if !f.skips(e.Value) {
			return e.Value
		}
	}
	return nil
}

// bestOf returns the one of nodes to use, if any has the room, and whether any will have once its tasks end.
func (f nodeSearch) bestOf(nodes []*node) (best *node, worthWaiting bool) {
	for _, n := range nodes {
		if !f.accepts(n) || !f.size.Fits(n.room()) {
			continue
		}
		worthWaiting = true
		if f.size.Fits(n.available) && (best == nil || fitindex.Precedes(n.available, best.available)) {
			best = n
		}
	}
	return best, worthWaiting
}

// inRacks returns a node with room in the first of the racks to have one, or nil.
func (f nodeSearch) inRacks(names iter.Seq[string]) *node {
	for name := range names {
		if r := f.pool.racks[name]; r != nil {
			if n := f.mostFree(&r.free); n != nil {
				return n
			}
		}
	}
	return nil
}

// racks yields those that the request prefers.
func (a *request) racks(yield func(string) bool) {
	if len(a.Racks) > 0 {
		slices.Values(a.Racks)(yield)
		return
	}
	for _, n := range a.nodes {
		if !yield(n.Rack) {
			return
		}
	}
}

// nodeFor returns the best node that a will settle for by now, or nil.
func (f nodeSearch) nodeFor(a *request, mostFree *node, now, localityWait time.Duration) *node {
	if len(a.nodes)+len(a.Racks) == 0 {
		return mostFree
	}
	local, worthWaiting := f.bestOf(a.nodes)
	if local != nil {
		return local
	}
	if !a.hasSkipped {
		a.skippedAt, a.hasSkipped = now, true
	}
	a.awaitsNodes = worthWaiting
	if worthWaiting && now < a.skippedAt+localityWait {
		return nil
	}
	if neighbour := f.inRacks(a.racks); neighbour != nil {
		return neighbour
	}
	worthWaiting = worthWaiting || slices.ContainsFunc(a.Racks, func(name string) bool { return f.pool.racks[name] != nil })
	if worthWaiting && now < a.skippedAt+2*localityWait {
		return nil
	}
	return mostFree
}

// parkForLocality parks g until a node that it would take has room, or until
// one of its requests accepts more nodes.
func (lo *locator) parkForLocality(g *requestGroup, now time.Duration) {
	var places []locality
	deadline := now + lo.localityWait
	for _, a := range g.requests {
		if a.Count == 0 {
			continue
		}
		widens := a.skippedAt + lo.localityWait
		racksWillDo := now >= widens || !a.awaitsNodes
		if racksWillDo {
			widens += lo.localityWait
		}
		deadline = min(deadline, widens)
		if racksWillDo {
			for name := range a.racks {
				places = append(places, locality{inRack, name})
			}
		}
		if !racksWillDo || len(a.Racks) > 0 { // Its nodes need not lie in the racks that it names.
			for _, n := range a.nodes {
				places = append(places, locality{onNode, n.Name})
			}
		}
	}
	lo.park(g, places, deadline)
}

// park takes g out of the backlog. A deadline of zero is none.
func (lo *locator) park(g *requestGroup, places []locality, deadline time.Duration) {
	lo.backlog.remove(g)
	lo.backlog.prune()
	g.parkedAt, g.deadline = places, deadline
	for _, p := range places {
		if lo.parked[p] == nil {
			lo.parked[p] = map[*requestGroup]struct{}{}
		}
		lo.parked[p][g] = struct{}{}
	}
	if deadline != 0 {
		lo.deadlines.ReplaceOrInsert(g)
	}
}

func (lo *locator) clearParking(g *requestGroup) {
	for _, p := range g.parkedAt {
		delete(lo.parked[p], g)
		if len(lo.parked[p]) == 0 {
			delete(lo.parked, p)
		}
	}
	if g.deadline != 0 {
		lo.deadlines.Delete(g)
	}
	g.parkedAt, g.deadline, g.pass = nil, 0, 0
}

func (lo *locator) unpark(g *requestGroup) {
	lo.clearParking(g)
	lo.offer(g)
}

// offer puts g in the backlog if it may have more.
func (lo *locator) offer(g *requestGroup) {
	if g.count > 0 && lo.allowances.withinLimit(g) {
		g.priority = g.greatest
		lo.backlog.add(g, lo.queues.accountOf(g))
	}
}

// demote gives g the priority of a, if that is less, since the requests before a would rather wait. Other
// groups of its application may then come first. The application stays first in the order, so
// within this pass it gets a container or g is parked, and either undoes this.
func (lo *locator) demote(g *requestGroup, a *request) (demoted bool) {
	if a.Priority >= g.priority {
		return false
	}
	lo.backlog.remove(g)
	g.priority = a.Priority
	lo.backlog.add(g, lo.queues.accountOf(g))
	return true
}

func (lo *locator) unparkAt(places ...locality) {
	if len(lo.parked) == 0 {
		return
	}
	for _, p := range places {
		for g := range lo.parked[p] { // The backlog ends up the same in any order.
			lo.unpark(g)
		}
	}
}

func (lo *locator) unparkDue(now time.Duration) {
	for g, ok := lo.deadlines.Min(); ok && g.deadline <= now; g, ok = lo.deadlines.Min() {
		lo.unpark(g)
	}
}

func deadlineBefore(a, b *requestGroup) bool {
	return cmp.Or(cmp.Compare(a.deadline, b.deadline), cmp.Compare(a.app.Number, b.app.Number), a.kind.size.Compare(b.kind.size)) < 0
}
