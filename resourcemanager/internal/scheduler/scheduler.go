// Package scheduler decides which application gets the next container, and on
// which node. It does no I/O and reads no clock.
//
// Its caller describes nodes and applications as they are, whenever they change,
// and asks for placements. A placement counts as made until the caller describes
// its node or application otherwise, which is how a refused one is undone.
//
// The work falls into parts that know little of each other: which queue is next
// (queues.go) and who in it (order.go, line.go), where (placement.go), whether an
// ApplicationMaster may start (admission.go), who is asked to give containers
// back (allowance.go, transfer.go), who is made to (preemption.go, claim.go) and
// for whom room is kept (reservations.go).
//
// No placement looks at all nodes or all applications. Nodes are indexed by their
// free room. What cannot be placed is set aside under the thing it lacks, and is
// not looked at again until that turns up.
package scheduler

import (
	"time"

	"github.com/google/btree"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

const btreeDegree = 16

// A Scheduler shares one cluster. Its times are on any one clock that never goes back.
type Scheduler struct {
	localityWait time.Duration

	nodes map[string]*node
	hosts map[string][]*node
	all   *pool
	pools map[string]*pool // By label.
	// These are sums over the usable nodes.
	usable                 int
	total, used, byMasters resource.Amount
	lastTotal              resource.Amount // As the ceilings last saw it.
	knownTotal             resource.Amount // The capacity of all nodes.
	// bytesPerCPU is the rate at which shares of CPU and of memory compare.
	bytesPerCPU float64

	applications map[uint64]*application
	admitted     *btree.BTreeG[*application] // Those with a master that run tasks, oldest first.
	backlog      backlog

	root   *account
	queues map[string]*account
	leaves []*account

	reservations []*reservation
	mayBeReady   bool
	// protected is the last application for which other ApplicationMasters were
	// evicted. They must not come back to take its room.
	protected *application
	// awaited is a queued application that other ApplicationMasters crowd out.
	// Those behind it must not take their place as they end.
	awaited *application
	// labelUses are the applications with containers on nodes of a label, while one is waited for.
	labelUses map[labelUse]bool
	// markedAt is since when preemption has wanted each container, and notices the
	// limits that follow for their applications.
	markedAt map[uint64]time.Duration
	notices  map[uint64]resource.Amount

	parked        map[locality]map[*requestGroup]struct{}
	deadlines     *btree.BTreeG[*requestGroup]
	limited       map[uint64]*application
	lastRebalance time.Duration // When allowances were last worked out.

	pass uint64 // Counts the calls to Schedule.
}

// A Placement is one container to grant.
type Placement struct {
	Application uint64
	// Request is zero for the ApplicationMaster's own container.
	Request uint32
	Node    string
	Size    resource.Amount
	// Tied means that it stands or falls with the next, which is of the same gang.
	Tied bool
}

// New returns a scheduler with no nodes. A request waits localityWait for the
// nodes it prefers, and as long again for their racks.
func New(localityWait time.Duration, queues []*heddlev1.QueueSpec) *Scheduler {
	s := &Scheduler{
		localityWait: localityWait,
		nodes:        map[string]*node{},
		hosts:        map[string][]*node{},
		all:          newPool(),
		pools:        map[string]*pool{},
		applications: map[uint64]*application{},
		admitted:     btree.NewG(btreeDegree, func(a, b *application) bool { return a.Number < b.Number }),
		backlog:      backlog{classes: map[classKey]*requestClass{}},
		parked:       map[locality]map[*requestGroup]struct{}{},
		deadlines:    btree.NewG(btreeDegree, deadlineBefore),
		limited:      map[uint64]*application{},
	}
	s.SetQueues(queues)
	return s
}

// Schedule makes all the placements it can. It stops at limit, except that it
// finishes a gang and uses all the room that has been reserved.
func (s *Scheduler) Schedule(now time.Duration, limit int) []Placement {
	s.prepare(now)
	return s.serve(now, s.fulfil(nil), limit, nil)
}

// Reservations is how many containers and gangs have room kept for them.
func (s *Scheduler) Reservations() int { return len(s.reservations) }

func (s *Scheduler) prepare(now time.Duration) {
	s.pass++
	s.rescale()
	s.followCapacity()
	s.unparkDue(now)
}

// serve adds placements in turn. If until is not nil, it stops at the first want
// that is behind that one.
func (s *Scheduler) serve(now time.Duration, placements []Placement, limit int, until *requestGroup) []Placement {
	for len(placements) < limit {
		g := s.next()
		if g == nil || until != nil && g != until && s.compareApplications(until.app, g.app) <= 0 {
			break
		}
		if a, nodes := s.find(g, now); len(nodes) > 0 {
			s.dropReservationOf(g)
			placements = s.place(placements, g, a, nodes...)
		}
	}
	return placements
}

// find returns one of w's asks and a node for it, or one for each container of a
// gang. If there is none it sets aside w, or all of its shape, so that the line
// moves on.
func (s *Scheduler) find(g *requestGroup, now time.Duration) (*request, []*node) {
	if a := s.masterLimitedBy(g); a != nil {
		g.class.blockOnMasterLimit(a)
		return nil, nil
	}
	if a := s.ceilingLimitedBy(g); a != nil {
		g.class.blockOnCeiling(a)
		return nil, nil
	}
	var n *node
	var a *request
	switch p := s.poolOf(g.kind.label); {
	case g.kind.master:
		n, a = s.admit(g), g.requests[0]
	case !hasSlots(&p.free, g.kind.requirement):
		g.class.blockOnFree(p)
	case g.kind.count > 1:
		g.requests = dropSatisfied(g.requests)
		return g.requests[0], s.locateGang(g)
	default:
		n, a = s.locate(g, now)
	}
	if n == nil {
		return nil, nil
	}
	return a, []*node{n}
}

func (s *Scheduler) place(placements []Placement, g *requestGroup, a *request, nodes ...*node) []Placement {
	app := g.app.Application
	for i, n := range nodes {
		description := n.Node
		description.Used = description.Used.Plus(a.Size)
		if g.kind.master {
			description.ByMasters = description.ByMasters.Plus(a.Size)
			app.Phase = Admitted
		} else {
			app.Held, app.Containers = app.Held.Plus(a.Size), app.Containers+1
		}
		s.updateNode(n, description)
		placements = append(placements, Placement{Application: app.Number, Request: a.ID, Node: n.Name, Size: a.Size, Tied: i < len(nodes)-1})
	}
	a.Count -= len(nodes)
	g.count -= len(nodes)
	if g.app.backoff.kind == g.kind {
		g.app.backoff = reservationBackoff{}
	}
	s.updateApplication(g.app, app)
	return placements
}
