package scheduler

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
)

// A trial changes a cluster at random and checks each decision against scans of
// everything, which the scheduler's indexes and parking must agree with.
type trial struct {
	*testCluster
	t       *testing.T
	random  *rand.Rand
	last    uint64
	specs   []*heddlev1.QueueSpec
	hasGPUs bool
}

func TestDecisionsAgreeWithScans(t *testing.T) {
	for seed := range uint64(60) {
		r := &trial{t: t, random: rand.New(rand.NewPCG(seed, 0)), testCluster: newCluster(size(2048, 2000), size(1024, 4000), size(4096, 1000))}
		r.changeNode("node-1", func(n *Node) { n.Labels = []string{"ssd"} })
		for _, name := range []string{"node-1", "node-3"} {
			r.changeNode(name, func(n *Node) { n.Fronts = map[string]string{"web": ""} })
		}
		r.hasGPUs = seed%2 == 1
		if r.hasGPUs {
			r.changeNode("node-1", func(n *Node) { n.Capacity.GPUs = 2 })
			r.changeNode("node-2", func(n *Node) { n.Capacity.GPUs = 3 })
		}
		r.changeQueues()
		for step := range 200 {
			r.change()
			r.settle()
			if t.Failed() {
				t.Fatalf("seed %d, step %d", seed, step)
			}
		}
		for number := range r.applications {
			r.finish(number)
		}
		if left := len(r.backlog.classes) + len(r.reservations.list) + len(r.locator.parked) + len(r.allowances.limited) +
			r.locator.deadlines.Len() + r.admission.admitted.Len() + r.queues.root.running +
			r.queues.root.ready[withoutGPUs] + r.queues.root.ready[withGPUs]; left != 0 {
			t.Fatalf("seed %d: %d things are left with no application", seed, left)
		}
	}
}

func (r *trial) leaf() string { return []string{"a.x", "a.y", "b"}[r.random.IntN(3)] }

func (r *trial) changeQueues() {
	oneOf := func(values ...float64) float64 { return values[r.random.IntN(len(values))] }
	r.specs = []*heddlev1.QueueSpec{
		{Name: "a", Guarantee: 0.5, Ceiling: oneOf(0, 0.7), MaxRunning: r.random.Uint32N(6)},
		{Name: "a.x", Guarantee: oneOf(0, 0.3), Weight: oneOf(1, 3), UserCeiling: oneOf(0, 0.5)},
		{Name: "a.y", Order: "fifo", UserMaxRunning: r.random.Uint32N(3)},
		{Name: "b", Guarantee: oneOf(0, 0.4), Ceiling: oneOf(0, 0.6), Weight: oneOf(1, 2)},
	}
	r.SetQueues(r.specs)
}

func (r *trial) size() resource.Amount {
	amount := size(256<<r.random.IntN(4), 500<<r.random.IntN(3))
	if r.hasGPUs {
		amount.GPUs = max(r.random.Int64N(4)-1, 0)
	}
	return amount
}

func (r *trial) nodeNames(most int) []string {
	names := slices.Sorted(maps.Keys(r.cluster.nodes))
	r.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:r.random.IntN(most+1)]
}

func (r *trial) sometimes(name string) string { return []string{"", "", "", name}[r.random.IntN(4)] }

func (r *trial) request(id uint32) Request {
	a := Request{ID: id, Size: r.size(), Count: r.random.IntN(4), Preferred: r.nodeNames(1), Priority: r.random.Int32N(3)}
	switch r.random.IntN(8) {
	case 0, 1:
		a.Gang, a.Preferred = true, nil
	case 2:
		a.Strict, a.Preferred = true, append(a.Preferred, "host-3")
	case 3:
		a.Strict, a.Racks = r.random.IntN(2) == 0, []string{[]string{"rack-1", "rack-2", "nowhere"}[r.random.IntN(3)]}
	}
	return a
}

func (r *trial) change() {
	numbers := slices.Sorted(maps.Keys(r.applications))
	switch action := r.random.IntN(12); {
	case action < 2 || len(numbers) == 0:
		r.last++
		r.SetApplication(Application{
			Number: r.last, Phase: Queued, Priority: r.random.Int32N(2), Closing: r.random.IntN(10) == 0,
			Master: size(128<<r.random.IntN(3), 250*r.random.Int64N(2)), Largest: r.size(),
			Queue: r.leaf(), User: []string{"ada", "bob"}[r.random.IntN(2)],
			Nodes: Select(r.sometimes("ssd"), r.sometimes("web")), Gang: r.random.IntN(3),
		})
	case action < 5:
		demand := Demand{Avoided: r.nodeNames(2)}
		for id := range r.random.Uint32N(5) {
			demand.Requests = append(demand.Requests, r.request(id+1))
			if id > 0 && r.random.IntN(2) == 0 { // Most groups would otherwise have one request.
				demand.Requests[id].Size = demand.Requests[0].Size
			}
		}
		if r.random.IntN(3) == 0 {
			demand.Excluded = []string{[]string{"node-1", "host-2", "rack-1", "rack-2"}[r.random.IntN(4)]}
		}
		r.SetDemand(numbers[r.random.IntN(len(numbers))], demand)
	case action < 7:
		r.freeAll(func(p Placement) bool { return p.Request != 0 && r.random.IntN(3) == 0 })
	case action < 8:
		r.finish(numbers[r.random.IntN(len(numbers))])
	case action < 9:
		for _, name := range r.nodeNames(1) {
			r.changeNode(name, func(n *Node) { n.Availability = min(Availability(r.random.IntN(5)), Open) })
		}
	case action < 10:
		r.changeApplication(numbers[r.random.IntN(len(numbers))], func(a *Application) { a.Queue = r.leaf() })
	case action < 11:
		r.changeQueues()
	default:
		r.Rebalance(r.now)
	}
}

// settle schedules one container at a time, until every wait for locality is over.
func (r *trial) settle() {
	for range 3 {
		r.rescale()
		for r.placeOne() {
		}
		r.now += localityWait
	}
	for _, app := range r.applications {
		for _, g := range app.groups {
			if g.count > 0 && r.hasPlace(g) {
				r.t.Errorf("application %d is left waiting for %+v, which has a place", app.Number, g.kind)
			}
		}
		if got, want := r.cluster.availableTo(app), r.availableTo(app); got != want {
			r.t.Errorf("%v is available to application %d, but a scan finds %v", got, app.Number, want)
		}
	}
}

func (r *trial) placeOne() bool {
	due := r.due()
	// Whoever comes before it prefers some node, or the reference would have said so.
	mayGo := map[uint64]bool{}
	for _, app := range r.applications {
		mayGo[app.Number] = len(due) == 0 || slices.Contains(due, app.Number) ||
			slices.ContainsFunc(app.groups, func(g *requestGroup) bool { return !isEasy(g) && r.hasPlace(g) })
	}
	requests, urgent := r.openRequests()
	placements := r.Schedule(r.now, 1)
	r.running = append(r.running, placements...)
	for i, p := range placements {
		app, a := r.applications[p.Application], requests[requestName{p.Application, p.Request}]
		nodes := app.Nodes
		if p.Request == 0 {
			nodes = nodes.withoutLabel()
		}
		if n := r.cluster.nodes[p.Node]; n.Availability != Open || !n.Used.Fits(n.Capacity) || !isSelected(n, nodes) ||
			isAmong(n, app.excluded) || a.Strict && !isAmong(n, newNodeSet(slices.Concat(a.Preferred, a.Racks))) {
			r.t.Errorf("%+v went to %+v", p, n.Node)
		}
		if slices.ContainsFunc(urgent[p.Application], func(b Request) bool {
			return b.Priority > a.Priority && basisOf(a.Size) == basisOf(b.Size)
		}) {
			r.t.Errorf("%+v came before one of %+v", p, urgent[p.Application])
		}
		if !mayGo[p.Application] {
			r.t.Errorf("%+v came before the applications %d", p, due)
		}
		if p.Tied != (i < len(placements)-1) ||
			(p.Request != 0 || !app.Closing) && !r.isAllowed(app, resource.Amount{}, p.Size.GPUs > 0, false) {
			r.t.Errorf("%+v breaks its gang or a limit", p)
		}
	}
	return len(placements) > 0
}

type requestName struct {
	application uint64
	id          uint32
}

// openRequests returns them all, and by application those that would take any node and have a place.
func (r *trial) openRequests() (all map[requestName]Request, urgent map[uint64][]Request) {
	all, urgent = map[requestName]Request{}, map[uint64][]Request{}
	for number, app := range r.applications {
		for _, g := range app.groups {
			for _, a := range g.requests {
				all[requestName{number, a.ID}] = a.Request
				if takesAnyNode(a) && r.hasPlace(g) {
					urgent[number] = append(urgent[number], a.Request)
				}
			}
		}
	}
	return all, urgent
}
