package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

const (
	// A reservation lapses if none of its room comes free for a while, since it
	// may be waiting for a container that never ends. It then rests for as long,
	// and is twice as patient the next time.
	leastPatience = 15 * time.Second
	mostPatience  = 16 * time.Minute
	// One application may wait with a reservation for each nodesPerWaiter nodes.
	nodesPerWaiter = 10
	maxWaiters     = 16
)

// A reservation keeps room for one container or gang as it comes free, on the
// nodes and under the ceilings. It lasts until the next review.
type reservation struct {
	app     *application
	kind    kind
	account *account
	nodes   []*node // One for each container.
	holds   []hold
	// withTasks means that it is for an ApplicationMaster and holds room for its tasks too.
	withTasks bool
}

type hold struct {
	node   *node
	amount resource.Amount
}

// A vigil is the history of an application's wait with a reservation.
type vigil struct {
	kind              kind
	shortfall         float64 // The least it has been.
	lapses, restUntil time.Duration
	patience          time.Duration
}

func (s *Scheduler) newReservation(w *want) *reservation {
	return &reservation{app: w.app, kind: w.kind, account: s.accountOf(w)}
}

func (r *reservation) hold(n *node, amount resource.Amount) {
	if at := slices.IndexFunc(r.holds, func(h hold) bool { return h.node == n }); at >= 0 {
		r.holds[at].amount = r.holds[at].amount.Plus(amount)
	} else {
		r.holds = append(r.holds, hold{n, amount})
	}
}

func (s *Scheduler) reserve(r *reservation) {
	s.reservations = append(s.reservations, r)
	r.app.reservations++
	s.setAsideRoom(r, 1)
}

func (s *Scheduler) setAsideRoom(r *reservation, sign int) {
	for _, h := range r.holds {
		h.node.reserved = h.node.reserved.Plus(h.amount.Times(sign))
		if s.nodes[h.node.Name] == h.node {
			s.updateNode(h.node, h.node.Node)
		}
	}
	for a := r.account; a != nil; a = a.parent {
		a.reserved = a.reserved.Plus(r.kind.total().Times(sign))
	}
	s.offerHeadroom(r.account, false)
	s.mayRipen = true
}

func (s *Scheduler) dropReservation(at int) {
	r := s.reservations[at]
	s.reservations = slices.Delete(s.reservations, at, at+1)
	r.app.reservations--
	s.setAsideRoom(r, -1)
}

func (s *Scheduler) dropReservations() {
	for len(s.reservations) > 0 {
		s.dropReservation(len(s.reservations) - 1)
	}
}

// dropReservationOf is for a want that has found room elsewhere.
func (s *Scheduler) dropReservationOf(w *want) {
	for at := len(s.reservations) - 1; at >= 0 && w.app.reservations > 0; at-- {
		if r := s.reservations[at]; r.app == w.app && r.kind == w.kind {
			s.dropReservation(at)
			return
		}
	}
}

// ripen places what reservations have gathered the room for, and drops those
// that are no longer wanted.
func (s *Scheduler) ripen(placements []Placement) []Placement {
	for at := 0; s.mayRipen && at < len(s.reservations); {
		r := s.reservations[at]
		switch w := r.app.wantOfKind(r.kind); {
		case w == nil || w.count == 0 || s.accountOf(w) != r.account || !s.withinLimit(w):
			s.dropReservation(at)
		case s.isRipe(r, w):
			s.dropReservation(at)
			if r.withTasks {
				s.sheltered = r.app
			}
			w.asks, w.pass = dropMet(w.asks), 0
			placements = s.place(placements, w, w.asks[0], r.nodes...)
		default:
			at++
		}
	}
	s.mayRipen = false
	return placements
}

func (s *Scheduler) isRipe(r *reservation, w *want) bool {
	for _, h := range r.holds {
		if h.node.Availability != Open || !h.amount.Fits(h.node.free()) {
			return false
		}
	}
	for a := r.account; a != nil; a = a.parent {
		if !s.underCeiling(a, a.used.Plus(r.kind.total())) {
			return false
		}
	}
	return !w.kind.master || s.mayStart(w) && leavesRoom(&s.poolOf(w.kind.task.label).room, r.nodes[0], w.kind.size, w.kind.task)
}

// reserveForLarge keeps room for the wants that smaller ones would pass for ever.
// Whoever is ahead of such a want is served first.
func (s *Scheduler) reserveForLarge(now time.Duration, waiting []*want, placements []Placement, limit int) []Placement {
	left, tries := min(1+s.usable/nodesPerWaiter, maxWaiters), 0
	for _, w := range waiting {
		if w.app.reservations > 0 || w.isResting(now) || !s.mayStart(w) {
			continue
		}
		if tries++; left == 0 || tries > 4*maxWaiters {
			break
		}
		if !s.isPassedOver(w) {
			continue
		}
		placements = s.serve(now, placements, limit, w)
		if w.count == 0 {
			continue
		}
		if r, shortfall := s.closestFit(w); r != nil && w.app.keepsVigil(w.kind, shortfall, now) {
			s.reserve(r)
			left--
		}
	}
	return placements
}

// isPassedOver reports whether someone who is not ahead of w has containers too
// small to make way for it.
func (s *Scheduler) isPassedOver(w *want) (passed bool) {
	s.admitted.Ascend(func(app *application) bool {
		passed = app.Containers > 0 && !w.kind.total().Fits(app.part(1)) && s.compareApplications(w.app, app) <= 0
		return !passed
	})
	return passed
}

// closestFit reserves on the nodes that lack least, and says how much they lack.
func (s *Scheduler) closestFit(w *want) (_ *reservation, shortfall float64) {
	for a := s.accountOf(w); a != nil; a = a.parent {
		if !s.underCeiling(a, a.byMasters.Plus(a.reserved).Plus(w.kind.total())) {
			return nil, 0
		}
	}
	type slot struct {
		node  *node
		lacks float64
	}
	var slots []slot
	find := s.searchFor(w)
	for e := range find.pool.room.covering(w.kind.size) {
		n := e.value
		if !find.accepts(n) || w.kind.master && !s.suitsMaster(n, w) {
			continue
		}
		for i := range n.room().Minus(n.reserved).Holds(w.kind.size, w.kind.count) {
			slots = append(slots, slot{n, max(s.shareOf(w.kind.size.Times(i+1).Minus(n.spare)), 0)})
		}
	}
	if len(slots) < w.kind.count {
		return nil, 0
	}
	slices.SortFunc(slots, func(a, b slot) int {
		return cmp.Or(cmp.Compare(a.lacks, b.lacks), cmp.Compare(a.node.Name, b.node.Name))
	})
	r := s.newReservation(w)
	for _, slot := range slots[:w.kind.count] {
		r.nodes, shortfall = append(r.nodes, slot.node), shortfall+slot.lacks
		r.hold(slot.node, w.kind.size)
	}
	return r, shortfall
}

func (w *want) isResting(now time.Duration) bool {
	return w.app.vigil.kind == w.kind && now < w.app.vigil.restUntil
}

// keepsVigil reports whether a reservation that lacks so much is still worth its cost.
func (app *application) keepsVigil(k kind, shortfall float64, now time.Duration) bool {
	v := &app.vigil
	if v.kind != k {
		*v = vigil{kind: k, patience: leastPatience}
	}
	if v.lapses == 0 || shortfall < v.shortfall {
		v.shortfall, v.lapses = shortfall, now+v.patience
	}
	if now < v.lapses {
		return true
	}
	v.lapses, v.restUntil, v.patience = 0, now+v.patience, min(2*v.patience, mostPatience)
	return false
}
