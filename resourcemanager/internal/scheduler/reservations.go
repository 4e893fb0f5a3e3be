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
	minReservationTimeout = 15 * time.Second
	maxReservationTimeout = 16 * time.Minute
	// One application may wait with a reservation for each nodesPerWaiter nodes.
	nodesPerWaiter = 10
	maxWaiters     = 16
)

// A reservation keeps room for one container or gang as it comes free, on the
// nodes and under the ceilings. It lasts until the next review.
type reservation struct {
	app     *application
	kind    requestKind
	account *account
	nodes   []*node // One for each container.
	holds   []reservedRoom
	// withTasks means that it is for an ApplicationMaster and holds room for its tasks too.
	withTasks bool
}

type reservedRoom struct {
	node   *node
	amount resource.Amount
}

// A reservationBackoff is the history of an application's wait with a reservation.
type reservationBackoff struct {
	kind             requestKind
	shortfall        float64 // The least it has been.
	expires, retryAt time.Duration
	timeout          time.Duration
}

func (s *Scheduler) newReservation(g *requestGroup) *reservation {
	return &reservation{app: g.app, kind: g.kind, account: s.accountOf(g)}
}

func (r *reservation) hold(n *node, amount resource.Amount) {
	if at := slices.IndexFunc(r.holds, func(h reservedRoom) bool { return h.node == n }); at >= 0 {
		r.holds[at].amount = r.holds[at].amount.Plus(amount)
	} else {
		r.holds = append(r.holds, reservedRoom{n, amount})
	}
}

func (s *Scheduler) reserve(r *reservation) {
	s.reservations = append(s.reservations, r)
	r.app.reservations++
	s.chargeRoom(r, 1)
}

func (s *Scheduler) chargeRoom(r *reservation, sign int) {
	for _, h := range r.holds {
		h.node.reserved = h.node.reserved.Plus(h.amount.Times(sign))
		if s.nodes[h.node.Name] == h.node {
			s.updateNode(h.node, h.node.Node)
		}
	}
	for a := r.account; a != nil; a = a.parent {
		a.reserved = a.reserved.Plus(r.kind.total().Times(sign))
	}
	s.unblockUnderLimits(r.account, false)
	s.mayBeReady = true
}

func (s *Scheduler) dropReservation(at int) {
	r := s.reservations[at]
	s.reservations = slices.Delete(s.reservations, at, at+1)
	r.app.reservations--
	s.chargeRoom(r, -1)
}

func (s *Scheduler) dropReservations() {
	for len(s.reservations) > 0 {
		s.dropReservation(len(s.reservations) - 1)
	}
}

// dropReservationOf is for a want that has found room elsewhere.
func (s *Scheduler) dropReservationOf(g *requestGroup) {
	for at := len(s.reservations) - 1; at >= 0 && g.app.reservations > 0; at-- {
		if r := s.reservations[at]; r.app == g.app && r.kind == g.kind {
			s.dropReservation(at)
			return
		}
	}
}

// fulfil places what reservations have gathered the room for, and drops those
// that are no longer wanted.
func (s *Scheduler) fulfil(placements []Placement) []Placement {
	for at := 0; s.mayBeReady && at < len(s.reservations); {
		r := s.reservations[at]
		switch g := r.app.groupOfKind(r.kind); {
		case g == nil || g.count == 0 || s.accountOf(g) != r.account || !s.withinLimit(g):
			s.dropReservation(at)
		case s.isReady(r, g):
			s.dropReservation(at)
			if r.withTasks {
				s.protected = r.app
			}
			g.requests, g.pass = dropSatisfied(g.requests), 0
			placements = s.place(placements, g, g.requests[0], r.nodes...)
		default:
			at++
		}
	}
	s.mayBeReady = false
	return placements
}

func (s *Scheduler) isReady(r *reservation, g *requestGroup) bool {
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
	return !g.kind.master || s.mayStart(g) && leavesRoom(&s.poolOf(g.kind.task.label).room, r.nodes[0], g.kind.size, g.kind.task)
}

// reserveForLarge keeps room for the wants that smaller ones would pass for ever.
// Whoever is ahead of such a want is served first.
func (s *Scheduler) reserveForLarge(now time.Duration, waiting []*requestGroup, placements []Placement, limit int) []Placement {
	left, tries := min(1+s.usable/nodesPerWaiter, maxWaiters), 0
	for _, g := range waiting {
		if g.app.reservations > 0 || g.isBackingOff(now) || !s.mayStart(g) {
			continue
		}
		if tries++; left == 0 || tries > 4*maxWaiters {
			break
		}
		if !s.mayStarve(g) {
			continue
		}
		placements = s.serve(now, placements, limit, g)
		if g.count == 0 {
			continue
		}
		if r, shortfall := s.closestFit(g); r != nil && g.app.mayReserve(g.kind, shortfall, now) {
			s.reserve(r)
			left--
		}
	}
	return placements
}

// mayStarve reports whether someone who is not ahead of w has containers too
// small to make way for it.
func (s *Scheduler) mayStarve(g *requestGroup) (passed bool) {
	s.admitted.Ascend(func(app *application) bool {
		passed = app.Containers > 0 && !g.kind.total().Fits(app.part(1)) && s.compareApplications(g.app, app) <= 0
		return !passed
	})
	return passed
}

// closestFit reserves on the nodes that lack least, and says how much they lack.
func (s *Scheduler) closestFit(g *requestGroup) (_ *reservation, shortfall float64) {
	for a := s.accountOf(g); a != nil; a = a.parent {
		if !s.underCeiling(a, a.byMasters.Plus(a.reserved).Plus(g.kind.total())) {
			return nil, 0
		}
	}
	type slot struct {
		node  *node
		lacks float64
	}
	var slots []slot
	find := s.searchFor(g)
	for e := range find.pool.room.covering(g.kind.size) {
		n := e.value
		if !find.accepts(n) || g.kind.master && !s.suitsMaster(n, g) {
			continue
		}
		for i := range n.room().Minus(n.reserved).Holds(g.kind.size, g.kind.count) {
			slots = append(slots, slot{n, max(s.shareOf(g.kind.size.Times(i+1).Minus(n.available)), 0)})
		}
	}
	if len(slots) < g.kind.count {
		return nil, 0
	}
	slices.SortFunc(slots, func(a, b slot) int {
		return cmp.Or(cmp.Compare(a.lacks, b.lacks), cmp.Compare(a.node.Name, b.node.Name))
	})
	r := s.newReservation(g)
	for _, slot := range slots[:g.kind.count] {
		r.nodes, shortfall = append(r.nodes, slot.node), shortfall+slot.lacks
		r.hold(slot.node, g.kind.size)
	}
	return r, shortfall
}

func (g *requestGroup) isBackingOff(now time.Duration) bool {
	return g.app.backoff.kind == g.kind && now < g.app.backoff.retryAt
}

// mayReserve reports whether a reservation that lacks so much is still worth its cost.
func (app *application) mayReserve(k requestKind, shortfall float64, now time.Duration) bool {
	v := &app.backoff
	if v.kind != k {
		*v = reservationBackoff{kind: k, timeout: minReservationTimeout}
	}
	if v.expires == 0 || shortfall < v.shortfall {
		v.shortfall, v.expires = shortfall, now+v.timeout
	}
	if now < v.expires {
		return true
	}
	v.expires, v.retryAt, v.timeout = 0, now+v.timeout, min(2*v.timeout, maxReservationTimeout)
	return false
}
