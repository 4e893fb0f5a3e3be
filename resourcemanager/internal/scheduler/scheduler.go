// Package scheduler decides which application gets the next container, and on
// which node. It does no I/O and reads no clock.
//
// Its caller describes nodes and applications as they are, whenever they change,
// and asks for placements. A placement counts as made until the caller describes
// its node or application otherwise, which is how a refused one is undone.
//
// The work falls into parts that know little of each other: who is next
// (queue.go), where (placement.go), whether an ApplicationMaster may start
// (admission.go) and who should give containers back (allowance.go).
//
// No decision looks at all nodes or all applications. Nodes are indexed by their
// free room. What cannot be placed is set aside under the thing it lacks, and is
// not looked at again until that turns up.
package scheduler

import (
	"time"

	"github.com/google/btree"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

const btreeDegree = 16

// A Scheduler shares one cluster. Its times are on any one clock that never goes back.
type Scheduler struct {
	localityWait time.Duration

	nodes    map[string]*node
	hosts    map[string][]*node
	racks    map[string]*rack
	free     index[*node] // Open nodes, by what is free on them.
	room     index[*node] // Usable nodes, by what ApplicationMasters leave of them.
	capacity index[*node] // Usable nodes, by their capacity.
	down     index[*node] // The others, likewise.
	known    index[*node] // All nodes, by their capacity.
	// These are sums over the usable nodes.
	usable                 int
	total, used, byMasters resource.Amount
	// bytesPerCPU is the rate at which shares of CPU and of memory compare.
	bytesPerCPU float64

	applications map[uint64]*application
	admitted     *btree.BTreeG[*application] // Those with a master that run tasks, oldest first.
	queue        *queue

	parked   map[place]map[*want]struct{}
	alarms   *btree.BTreeG[*want]
	limited  map[uint64]*application
	balanced time.Duration // When allowances were last worked out.

	pass uint64 // Counts the calls to Schedule.
}

// A Placement is one container to grant.
type Placement struct {
	Application uint64
	// Request is zero for the ApplicationMaster's own container.
	Request uint32
	Node    string
	Size    resource.Amount
}

// New returns a scheduler with no nodes. A request waits localityWait for the
// nodes it prefers, and as long again for their racks.
func New(localityWait time.Duration) *Scheduler {
	return &Scheduler{
		localityWait: localityWait,
		nodes:        map[string]*node{},
		hosts:        map[string][]*node{},
		racks:        map[string]*rack{},
		applications: map[uint64]*application{},
		admitted:     btree.NewG(btreeDegree, func(a, b *application) bool { return a.Number < b.Number }),
		queue:        newQueue(fairOrder),
		parked:       map[place]map[*want]struct{}{},
		alarms:       btree.NewG(btreeDegree, ringsBefore),
		limited:      map[uint64]*application{},
	}
}

// Schedule makes all the placements it can, up to limit.
func (s *Scheduler) Schedule(now time.Duration, limit int) []Placement {
	s.pass++
	s.rescale()
	s.ringAlarms(now)
	var placements []Placement
	for len(placements) < limit {
		w := s.queue.next()
		if w == nil {
			break
		}
		if n, a := s.find(w, now); n != nil {
			placements = append(placements, s.place(w, a, n))
		}
	}
	return placements
}

// find returns a node for one of w's asks. If there is none it sets aside w, or
// all of its shape, so that the queue moves on.
func (s *Scheduler) find(w *want, now time.Duration) (*node, *ask) {
	switch {
	case w.kind.master:
		return s.admit(w), w.asks[0]
	case s.free.first(w.kind.size) == nil:
		s.queue.awaitFree(w.shape)
		return nil, nil
	default:
		return s.locate(w, now)
	}
}

func (s *Scheduler) place(w *want, a *ask, n *node) Placement {
	description, app := n.Node, w.app.Application
	description.Used = description.Used.Plus(a.Size)
	if w.kind.master {
		description.ByMasters = description.ByMasters.Plus(a.Size)
		app.Phase = Admitted
	} else {
		app.Held, app.Containers = app.Held.Plus(a.Size), app.Containers+1
	}
	a.Count--
	w.count--
	s.updateNode(n, description)
	s.updateApplication(w.app, app)
	return Placement{Application: app.Number, Request: a.ID, Node: n.Name, Size: a.Size}
}
