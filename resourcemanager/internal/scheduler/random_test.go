package scheduler

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// A trial changes a cluster at random and checks each decision against scans of
// everything, which the scheduler's indexes and parking must agree with.
type trial struct {
	*cluster
	t      *testing.T
	random *rand.Rand
	last   uint64
}

func TestDecisionsAgreeWithScans(t *testing.T) {
	for seed := range uint64(100) {
		r := &trial{t: t, random: rand.New(rand.NewPCG(seed, 0)), cluster: newCluster(size(2048, 2000), size(1024, 4000), size(4096, 1000))}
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
		if left := len(r.queue.shapes) + len(r.parked) + len(r.limited) + r.alarms.Len() + r.admitted.Len() + r.queue.heads.Len(); left != 0 {
			t.Fatalf("seed %d: %d things are left with no application", seed, left)
		}
	}
}

func (r *trial) size() resource.Amount { return size(256<<r.random.IntN(4), 500<<r.random.IntN(3)) }

func (r *trial) nodeNames(most int) []string {
	names := slices.Sorted(maps.Keys(r.nodes))
	r.random.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })
	return names[:r.random.IntN(most+1)]
}

func (r *trial) change() {
	numbers := slices.Sorted(maps.Keys(r.applications))
	switch action := r.random.IntN(10); {
	case action < 2 || len(numbers) == 0:
		r.last++
		r.SetApplication(Application{
			Number: r.last, Phase: Queued, Priority: r.random.Int32N(2), Closing: r.random.IntN(10) == 0,
			Master: size(128<<r.random.IntN(3), 250*r.random.Int64N(2)), Largest: r.size(),
		})
	case action < 5:
		var requests []Request
		for id := range r.random.Uint32N(4) {
			requests = append(requests, Request{ID: id + 1, Size: r.size(), Count: r.random.IntN(4), Preferred: r.nodeNames(1)})
		}
		r.SetRequests(numbers[r.random.IntN(len(numbers))], requests, r.nodeNames(2))
	case action < 7:
		r.freeAll(func(p Placement) bool { return p.Request != 0 && r.random.IntN(3) == 0 })
	case action < 8:
		r.finish(numbers[r.random.IntN(len(numbers))])
	case action < 9:
		for _, name := range r.nodeNames(1) {
			r.changeNode(name, func(n *Node) { n.Availability = min(Availability(r.random.IntN(5)), Open) })
		}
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
		for _, w := range app.wants {
			if w.count > 0 && r.hasPlace(w) {
				r.t.Errorf("application %d is left waiting for %+v, which has a place", app.Number, w.kind)
			}
		}
	}
}

func (r *trial) placeOne() bool {
	var due *application // The first in order among those that wait for no particular node.
	before := map[uint64]application{}
	for _, app := range r.applications {
		before[app.Number] = *app
		for _, w := range app.wants {
			easy := slices.ContainsFunc(w.asks, func(a *ask) bool { return a.Count > 0 && len(a.nodes) == 0 })
			if easy && r.hasPlace(w) && (due == nil || fairOrder(app, due) < 0) {
				due = new(*app)
			}
		}
	}
	placements := r.Schedule(r.now, 1)
	if len(placements) == 0 {
		return false
	}
	p := placements[0]
	r.running = append(r.running, p)
	if n := r.nodes[p.Node]; n.Availability != Open || !n.Used.Fits(n.Capacity) {
		r.t.Errorf("%+v went to %+v", p, n.Node)
	}
	if due != nil && fairOrder(due, new(before[p.Application])) < 0 {
		r.t.Errorf("%+v came before application %d", p, due.Number)
	}
	return true
}

func (r *trial) hasPlace(w *want) bool {
	nodes := slices.Collect(maps.Values(r.nodes))
	hasFree := func(n *node) bool { return n.Availability == Open && w.kind.size.Fits(n.free()) }
	if w.kind.master {
		return !r.mastersAtLimit(w.kind) && slices.ContainsFunc(nodes, func(n *node) bool {
			return hasFree(n) && !r.hindersOldest(n, w.kind) && slices.ContainsFunc(nodes, func(other *node) bool {
				room := other.room()
				if other == n {
					room = room.Minus(w.kind.size)
				}
				return other.usable() && w.kind.task.Fits(room)
			})
		})
	}
	hasChoice := slices.ContainsFunc(nodes, func(n *node) bool { return n.usable() && !w.app.avoid[n.Name] && w.kind.size.Fits(n.room()) })
	return r.withinLimit(w) && slices.ContainsFunc(nodes, func(n *node) bool { return hasFree(n) && (!hasChoice || !w.app.avoid[n.Name]) })
}
