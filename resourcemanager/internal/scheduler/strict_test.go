package scheduler

import (
	"slices"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
)

var oneCPU = size(256, 1000)

// fourNodes each hold one container of oneCPU.
func fourNodes() *testCluster {
	return newCluster(slices.Repeat([]resource.Amount{size(4096, 1000)}, 4)...)
}

func (c *testCluster) containersInUse(yield func(Container) bool) {
	for i, p := range c.running {
		if !yield(Container{ID: uint64(i + 1), Application: p.Application, Node: p.Node, Size: p.Size, Master: p.Request == 0}) {
			return
		}
	}
}

func TestPreferredRackIsWaitedForAndThenGivenUp(t *testing.T) {
	c := fourNodes()
	c.start(1, oneCPU, 0)
	c.SetRequests(1, []Request{{ID: 1, Size: oneCPU, Count: 4, Racks: []string{"rack-2"}}}, nil)
	wantSame(t, "at once", slices.Sorted(slices.Values(nodesOf(c.schedule()))), "node-3", "node-4")
	c.freeAll(func(p Placement) bool { return p.Request != 0 && p.Node == "node-4" })
	wantSame(t, "when the rack has room", nodesOf(c.schedule()), "node-4")
	c.now += 2*localityWait - 1
	wantSame(t, "early", nodesOf(c.schedule()))
	c.now++
	wantSame(t, "in the end", []int{len(c.schedule())}, 1)
}

func TestStrictRequestWaitsForANodeThatHasYetToJoin(t *testing.T) {
	c := fourNodes()
	c.start(1, oneCPU, 0)
	c.SetRequests(1, []Request{{ID: 1, Size: oneCPU, Count: 2, Preferred: []string{"host-9"}, Strict: true}}, nil)
	c.obey(time.Minute)
	c.wantWaiting(t, 1, `it insists on "host-9", where no node that it may use can hold a container of 256MiB and 1 CPU`)
	c.SetNode(Node{Name: "node-9", Host: "host-9", Availability: Open, Capacity: oneCPU})
	wantSame(t, "nodes", nodesOf(c.schedule()), "node-9")
	wantSame(t, "shortfall", []string{c.Shortfall(1)},
		`it has 1 of the 2 containers it asks for; it insists on "host-9", where no node has 256MiB and 1 CPU free`)
}

func TestOnlyRoomThatARequestMayUseIsPreempted(t *testing.T) {
	task := []Request{{ID: 1, Size: oneCPU, Count: 1}}
	strict := func(names ...string) []Request {
		return []Request{{ID: 1, Size: oneCPU, Count: 1, Preferred: names, Strict: true}}
	}
	for name, test := range map[string]struct {
		demand Demand
		want   []string
	}{
		"strict":         {Demand{Requests: strict("node-9", "node-8", "node-2")}, []string{"node-2"}},
		"excluded":       {Demand{Requests: task, Excluded: []string{"rack-2", "host-2"}}, []string{"node-1"}},
		"strict, absent": {Demand{Requests: strict("node-9")}, nil},
		"all excluded":   {Demand{Requests: task, Excluded: []string{"rack-1", "rack-2"}}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			c := fourNodes()
			c.SetQueues([]*heddlev1.QueueSpec{{Name: "default"}, {Name: "owed", Guarantee: 0.5}})
			c.start(1, oneCPU, 4)
			c.SetApplication(Application{Number: 2, Queue: "owed", Phase: Queued, Master: masterSize, Largest: oneCPU})
			c.schedule()
			c.SetDemand(2, test.demand)
			c.schedule()
			c.Review(0, 100, c.containersInUse)
			c.Rebalance(0)
			var marked, evicted []string
			for _, id := range c.Allowance(1).Marked {
				marked = append(marked, c.running[id-1].Node)
			}
			wantSame(t, "marked", marked, test.want...)
			_, evictions := c.Review(defaultGrace, 100, c.containersInUse)
			for _, e := range evictions {
				evicted = append(evicted, e.Node)
			}
			wantSame(t, "evicted", evicted, test.want...)
			if limit := c.Allowance(1).Limit; test.want == nil && limit != nil {
				t.Errorf("the other application is held to %v for nothing", limit)
			}
			c.freeAll(func(p Placement) bool { return p.Request != 0 && slices.Contains(evicted, p.Node) })
			wantSame(t, "granted", nodesOf(c.schedule()), test.want...)
		})
	}
}

func TestHeadroomIsWhatCouldBeGranted(t *testing.T) {
	c := fourNodes()
	c.start(1, oneCPU, 1)
	c.schedule()
	want := func(what string, available, largest resource.Amount) {
		t.Helper()
		wantSame(t, what, []Headroom{c.Headroom(1)}, Headroom{Available: available, Largest: largest, Nodes: 4})
	}
	want("alone", size(4*4096-128-256, 3000), size(4096, 1000))
	c.SetQueues([]*heddlev1.QueueSpec{{Name: "default", Ceiling: 0.25}})
	want("under a ceiling", size(4096-128-256, 0), size(4096-128, 1000))
	c.SetRequests(1, []Request{{ID: 1, Size: size(4096, 0), Count: 1}}, nil)
	c.wantWaiting(t, 1,
		"queue default may hold 4GiB and 1 CPU, which is 25% of the cluster, but the application needs 4.125GiB and 0 CPUs at once")
	c.SetQueues([]*heddlev1.QueueSpec{{Name: "default"}})
	c.SetRequests(1, []Request{{ID: 1, Size: size(256, 2000), Count: 1}}, nil)
	want("in pieces that are too small", resource.Amount{}, size(4096, 1000))
}
