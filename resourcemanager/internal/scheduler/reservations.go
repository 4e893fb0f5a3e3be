package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/cluster/resource"
)

const (
	// A reservation times out if none of its room comes free for a while, since it
	// may be waiting for a container that never ends. Its application then backs off
	// for as long, and gets twice the timeout the next time.
	minReservationTimeout = 15 * time.Second
	maxReservationTimeout = 16 * time.Minute
	// One application may wait with a reservation for each nodesPerWaiter nodes.
	nodesPerWaiter = 10
	maxWaiters     = 16
)

// reservations are the room that is being kept.
type reservations struct {
	cluster   *cluster
	queues    *queueTree
	admission *admission
	// updateNode indexes a node again after its reserved room has changed.
	updateNode func(*node, Node)

	list []*reservation
	// mayBeReady is set by any change that could complete a reservation, or make it needless.
	mayBeReady bool
}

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

// A reservationBackoff is the timeout and back-off of an application's reservations for one kind.
type reservationBackoff struct {
	kind             requestKind
	shortfall        float64 // The least it has been.
	expires, retryAt time.Duration
	timeout          time.Duration
}

func (rs *reservations) newFor(g *requestGroup) *reservation {
	return &reservation{app: g.app, kind: g.kind, account: rs.queues.accountOf(g)}
}

func (r *reservation) hold(n *node, amount resource.Amount) {
	if at := slices.IndexFunc(r.holds, func(h reservedRoom) bool { return h.node == n }); at >= 0 {
		r.holds[at].amount = r.holds[at].amount.Plus(amount)
	} else {
		r.holds = append(r.holds, reservedRoom{n, amount})
	}
}

func (rs *reservations) add(r *reservation) {
	rs.list = append(rs.list, r)
	r.app.reservations++
	rs.chargeRoom(r, 1)
}

func (rs *reservations) chargeRoom(r *reservation, sign int) {
	for _, h := range r.holds {
		h.node.reserved = h.node.reserved.Plus(h.amount.Times(sign))
		if rs.cluster.nodes[h.node.Name] == h.node {
			rs.updateNode(h.node, h.node.Node)
		}
	}
	for a := r.account; a != nil; a = a.parent {
		a.reserved = a.reserved.Plus(r.kind.total().Times(sign))
	}
	rs.cluster.unblockUnderLimits(r.account, false)
	rs.mayBeReady = true
}

func (rs *reservations) drop(at int) {
	r := rs.list[at]
	rs.list = slices.Delete(rs.list, at, at+1)
	r.app.reservations--
	rs.chargeRoom(r, -1)
}

func (rs *reservations) dropAll() {
	for len(rs.list) > 0 {
		rs.drop(len(rs.list) - 1)
	}
}

// dropFor is for a group that has found room elsewhere.
func (rs *reservations) dropFor(g *requestGroup) {
	for at := len(rs.list) - 1; at >= 0 && g.app.reservations > 0; at-- {
		if r := rs.list[at]; r.app == g.app && r.kind == g.kind {
			rs.drop(at)
			return
		}
	}
}

// fulfil places what reservations have gathered the room for, and drops those
// that are no longer wanted.
func (s *Scheduler) fulfil(placements []Placement) []Placement {
	for at := 0; s.reservations.mayBeReady && at < len(s.reservations.list); {
		r := s.reservations.list[at]
		switch g := r.app.groupOfKind(r.kind); {
		case g == nil || g.count == 0 || s.queues.accountOf(g) != r.account || !s.allowances.withinLimit(g):
			s.reservations.drop(at)
		case s.reservations.isReady(r, g):
			s.reservations.drop(at)
			if r.withTasks {
				s.admission.protected = r.app
			}
			if a := g.requestFor(r.nodes); a != nil { // Its demand may have changed since the review.
				g.pass = 0
				placements = s.place(placements, g, a, r.nodes...)
			}
		default:
			at++
		}
	}
	s.reservations.mayBeReady = false
	return placements
}

func (rs *reservations) isReady(r *reservation, g *requestGroup) bool {
	for _, h := range r.holds {
		if h.node.Availability != Open || !h.amount.Fits(h.node.free()) {
			return false
		}
	}
	for a := r.account; a != nil; a = a.parent {
		if !rs.cluster.underCeilingWith(a, a.used, r.kind.total()) {
			return false
		}
	}
	return !g.kind.master || rs.admission.mayStart(g) &&
		leavesRoom(&rs.cluster.poolOf(g.kind.task.nodes).room, r.nodes[0], g.kind.size, g.kind.task)
}

// reserveForLarge keeps room for the groups that smaller ones would overtake for ever.
// Whoever is ahead of such a group is served first.
func (s *Scheduler) reserveForLarge(now time.Duration, waiting []*requestGroup, placements []Placement, limit int) []Placement {
	left, tries := min(1+s.cluster.usable/nodesPerWaiter, maxWaiters), 0
	for _, g := range waiting {
		if g.app.reservations > 0 || g.isBackingOff(now) || !s.admission.mayStart(g) {
			continue
		}
		tries++
		if left == 0 || tries > 4*maxWaiters {
			break
		}
		if !s.reservations.mayStarve(g) {
			continue
		}
		placements = s.serve(now, placements, limit, g)
		if g.count == 0 || g.isRestricted() && !s.cluster.couldHold(g) {
			continue
		}
		if r, shortfall := s.reservations.closestFit(g); r != nil && g.app.mayReserve(g.kind, shortfall, now) {
			s.reservations.add(r)
			left--
		}
	}
	return placements
}

// mayStarve reports whether someone who is not ahead of g has containers too
// small to make way for it. Those with no GPUs are not in the way while it lacks GPUs.
func (rs *reservations) mayStarve(g *requestGroup) (passed bool) {
	lacksGPUs := g.kind.basis() == withGPUs && rs.cluster.idleGPUsFor(g.kind.requirement) == 0
	rs.admission.admitted.Ascend(func(app *application) bool {
		passed = app.Containers > 0 && (!lacksGPUs || app.Held.GPUs > 0) && !g.kind.total().Fits(app.part(1)) &&
			rs.queues.compareApplications(g.app, app, basisOf(g.kind.size, app.Held)) <= 0
		return !passed
	})
	return passed
}

// closestFit reserves on the nodes that lack least, and says how much they lack.
func (rs *reservations) closestFit(g *requestGroup) (_ *reservation, shortfall float64) {
	for a := rs.queues.accountOf(g); a != nil; a = a.parent {
		if !rs.cluster.underCeilingWith(a, a.byMasters.Plus(a.reserved), g.kind.total()) {
			return nil, 0
		}
	}
	type slot struct {
		node  *node
		lacks float64
	}
	var slots []slot
	find := rs.cluster.searchToReserve(g, g.kind.requirement)
	for e := range find.pool.room.Covering(g.kind.size) {
		n := e.Value
		if !find.accepts(n) || g.kind.master && !rs.admission.suitsMaster(n, g) {
			continue
		}
		for i := range n.room().Minus(n.reserved).Holds(g.kind.size, g.kind.count) {
			slots = append(slots, slot{n, max(rs.cluster.shareOf(g.kind.size.Times(i+1).Minus(n.available)), 0)})
		}
	}
	if len(slots) < g.kind.count {
		return nil, 0
	}
	slices.SortFunc(slots, func(a, b slot) int {
		return cmp.Or(cmp.Compare(a.lacks, b.lacks), cmp.Compare(a.node.available.GPUs, b.node.available.GPUs),
			cmp.Compare(a.node.Name, b.node.Name))
	})
	r := rs.newFor(g)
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
