package scheduler

import (
	"time"

	"github.com/google/btree"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
)

const btreeDegree = 16

// A Scheduler shares one cluster. Its times are on any one clock that never goes back.
type Scheduler struct {
	applications map[uint64]*application

	cluster      *cluster
	queues       *queueTree
	backlog      *backlog
	admission    *admission
	locator      *locator
	allowances   *allowances
	reservations *reservations
	preemption   preemption
	// placed is kept for its room, since a slice that grows leaves four times its size in garbage.
	placed []Placement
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
	c := &cluster{nodes: map[string]*node{}, hosts: map[string][]*node{}, all: newPool(""), pools: map[Selector]*pool{}}
	s := &Scheduler{
		applications: map[uint64]*application{}, cluster: c, queues: &queueTree{cluster: c},
		backlog: &backlog{classes: map[classKey]*requestClass{}}, allowances: &allowances{cluster: c, limited: map[uint64]*application{}},
	}
	byAge := func(a, b *application) bool { return a.Number < b.Number }
	s.admission = &admission{cluster: c, queues: s.queues, backlog: s.backlog, admitted: btree.NewG(btreeDegree, byAge)}
	s.locator = &locator{
		cluster: c, queues: s.queues, backlog: s.backlog, allowances: s.allowances, localityWait: localityWait,
		parked: map[locality]map[*requestGroup]struct{}{}, deadlines: btree.NewG(btreeDegree, deadlineBefore),
	}
	s.reservations = &reservations{cluster: c, queues: s.queues, admission: s.admission, updateNode: s.updateNode}
	s.SetQueues(queues)
	return s
}

// Schedule makes all the placements it can. It stops at limit, except that it
// finishes a gang and uses all the room that has been reserved.
func (s *Scheduler) Schedule(now time.Duration, limit int) []Placement {
	s.prepare(now)
	s.placed = s.serve(now, s.fulfil(s.placed[:0]), limit, nil)
	return append([]Placement(nil), s.placed...)
}

// Reservations is how many containers and gangs have room kept for them.
func (s *Scheduler) Reservations() int { return len(s.reservations.list) }

func (s *Scheduler) prepare(now time.Duration) {
	s.locator.pass++
	s.rescale()
	s.queues.followCapacity()
	s.locator.unparkDue(now)
}

// serve makes placements in order. If until is not nil, it stops at the first group
// that comes after that one.
func (s *Scheduler) serve(now time.Duration, placements []Placement, limit int, until *requestGroup) []Placement {
	for len(placements) < limit {
		g := s.queues.next()
		if g == nil || until != nil && g != until && s.queues.compareGroups(until, g) <= 0 {
			break
		}
		if a, nodes := s.find(g, now); len(nodes) > 0 {
			s.reservations.dropFor(g)
			placements = s.place(placements, g, a, nodes...)
		}
	}
	return placements
}

// find returns one of g's requests and a node for it, or one for each container of
// a gang. If there is none it parks or demotes g or blocks its class, so that the next is tried.
func (s *Scheduler) find(g *requestGroup, now time.Duration) (*request, []*node) {
	if a := s.admission.masterLimitedBy(g); a != nil {
		g.class.blockOnMasterLimit(a)
		return nil, nil
	}
	if a := s.queues.ceilingLimitedBy(g); a != nil {
		g.class.blockOnCeiling(a)
		return nil, nil
	}
	var n *node
	var a *request
	switch p := s.cluster.poolOf(g.kind.nodes); {
	case g.kind.master:
		n, a = s.admission.admit(g), g.requests[0]
	case !hasSlots(&p.free, g.kind.requirement):
		g.class.blockOnFree(p)
	case g.kind.count > 1:
		return g.requests[0], s.locator.locateGang(g)
	default:
		n, a = s.locator.locate(g, now)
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
	g.meet(a, len(nodes))
	if g.app.backoff.kind == g.kind {
		g.app.backoff = reservationBackoff{}
	}
	s.updateApplication(g.app, app)
	return placements
}
