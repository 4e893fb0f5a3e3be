package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// A place is where a parked want waits for room to come free.
type place struct {
	scope scope
	name  string
}

type scope int

const (
	inCluster scope = iota
	inRack
	onNode
)

var anywhere = place{scope: inCluster}

// A search looks for nodes on behalf of one want.
type search struct {
	*Scheduler
	pool  *pool
	size  resource.Amount
	avoid map[string]bool
}

func (s *Scheduler) searchFor(w *want) search { return s.searchAvoiding(w.kind.need, w.app.avoid) }

// searchAvoiding keeps off the avoided nodes only if the others could do.
func (s *Scheduler) searchAvoiding(n need, avoid map[string]bool) search {
	find := search{Scheduler: s, pool: s.poolOf(n.label), size: n.size, avoid: avoid}
	if len(avoid) > 0 && len(find.spread(&find.pool.room, n.count)) == 0 {
		find.avoid = nil
	}
	return find
}

func (f search) accepts(n *node) bool {
	return n.Availability == Open && !f.avoid[n.Name] && n.isIn(f.pool)
}

// spread returns a node for each of count containers, using as many nodes as it
// can, or nil if they do not all fit.
func (f search) spread(among *index[*node], count int) (nodes []*node) {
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
func (s *Scheduler) locateGang(w *want) []*node {
	find := s.searchFor(w)
	nodes := find.spread(&find.pool.free, w.kind.count)
	if nodes == nil {
		s.park(w, []place{anywhere}, 0)
	}
	return nodes
}

// locate finds a node for one of w's asks, given that some node has the room. If
// all would rather wait, it parks w.
func (s *Scheduler) locate(w *want, now time.Duration) (*node, *ask) {
	find := s.searchFor(w)
	roomiest := find.roomiest(&find.pool.free)
	if roomiest == nil {
		s.park(w, []place{anywhere}, 0)
		return nil, nil
	}
	// On a busy cluster this is the one node with room, and whoever prefers it
	// should have it.
	if local := dropMet(w.byNode[roomiest]); len(local) > 0 {
		w.byNode[roomiest] = local
		return roomiest, local[0]
	}
	if w.pass != s.pass {
		w.asks, w.cursor, w.pass = dropMet(w.asks), 0, s.pass
	}
	for ; w.cursor < len(w.asks); w.cursor++ {
		if a := w.asks[w.cursor]; a.Count > 0 {
			if n := find.nodeFor(a, roomiest, now); n != nil {
				return n, a
			}
		}
	}
	s.parkForLocality(w, now)
	return nil, nil
}

func dropMet(asks []*ask) []*ask {
	for len(asks) > 0 && asks[0].Count == 0 {
		asks = asks[1:]
	}
	return asks
}

func (f search) roomiest(among *index[*node]) *node {
	for e := range among.covering(f.size) {
		if !f.avoid[e.value.Name] {
			return e.value
		}
	}
	return nil
}

// nodeFor returns the best node that a will settle for by now, or nil.
func (f search) nodeFor(a *ask, roomiest *node, now time.Duration) *node {
	var local *node
	worthWaiting := false
	for _, n := range a.nodes {
		if !f.accepts(n) || !f.size.Fits(n.room()) {
			continue
		}
		worthWaiting = true
		if f.size.Fits(n.spare) && (local == nil || n.spare.Memory > local.spare.Memory) {
			local = n
		}
	}
	if local != nil {
		return local
	}
	if !a.hasMissed {
		a.missed, a.hasMissed = now, true
	}
	if worthWaiting && now < a.missed+f.localityWait {
		return nil
	}
	for _, n := range a.nodes {
		if r := f.pool.racks[n.Rack]; r != nil {
			if neighbour := f.roomiest(&r.free); neighbour != nil {
				return neighbour
			}
		}
	}
	if worthWaiting && now < a.missed+2*f.localityWait {
		return nil
	}
	return roomiest
}

// parkForLocality parks w until a place that it would take has room, or until
// one of its asks will take more.
func (s *Scheduler) parkForLocality(w *want, now time.Duration) {
	var places []place
	alarm := now + s.localityWait
	for _, a := range w.asks {
		if a.Count == 0 {
			continue
		}
		widens := a.missed + s.localityWait
		racksWillDo := now >= widens
		if racksWillDo {
			widens += s.localityWait
		}
		alarm = min(alarm, widens)
		for _, n := range a.nodes {
			if racksWillDo {
				places = append(places, place{inRack, n.Rack})
			} else {
				places = append(places, place{onNode, n.Name})
			}
		}
	}
	s.park(w, places, alarm)
}

// park takes w out of the line. An alarm of zero never rings.
func (s *Scheduler) park(w *want, places []place, alarm time.Duration) {
	s.line.remove(w)
	s.line.prune()
	w.parkedAt, w.alarm = places, alarm
	for _, p := range places {
		if s.parked[p] == nil {
			s.parked[p] = map[*want]struct{}{}
		}
		s.parked[p][w] = struct{}{}
	}
	if alarm != 0 {
		s.alarms.ReplaceOrInsert(w)
	}
}

func (s *Scheduler) clearParking(w *want) {
	for _, p := range w.parkedAt {
		if delete(s.parked[p], w); len(s.parked[p]) == 0 {
			delete(s.parked, p)
		}
	}
	if w.alarm != 0 {
		s.alarms.Delete(w)
	}
	w.parkedAt, w.alarm, w.pass = nil, 0, 0
}

func (s *Scheduler) unpark(w *want) {
	s.clearParking(w)
	if s.withinLimit(w) {
		s.line.add(w, s.accountOf(w))
	}
}

func (s *Scheduler) unparkAt(places ...place) {
	if len(s.parked) == 0 {
		return
	}
	for _, p := range places {
		for w := range s.parked[p] { // The line ends up the same in any order.
			s.unpark(w)
		}
	}
}

func (s *Scheduler) ringAlarms(now time.Duration) {
	for w, ok := s.alarms.Min(); ok && w.alarm <= now; w, ok = s.alarms.Min() {
		s.unpark(w)
	}
}

func ringsBefore(a, b *want) bool {
	return cmp.Or(
		cmp.Compare(a.alarm, b.alarm), cmp.Compare(a.app.Number, b.app.Number),
		cmp.Compare(a.kind.size.Memory, b.kind.size.Memory), cmp.Compare(a.kind.size.CPU, b.kind.size.CPU),
	) < 0
}
