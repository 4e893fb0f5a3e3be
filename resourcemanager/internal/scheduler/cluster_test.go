package scheduler

import (
	"fmt"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
)

const localityWait = time.Second

func size(mebibytes, milliCPUs int64) resource.Amount {
	return resource.Amount{Memory: mebibytes << 20, CPU: milliCPUs}
}

var masterSize = size(128, 0)

// A testCluster plays the leader: it describes to the scheduler whatever it changes.
type testCluster struct {
	*Scheduler
	now     time.Duration
	running []Placement
}

// newCluster has node-1, node-2 and so on, two to a rack.
func newCluster(capacities ...resource.Amount) *testCluster {
	c := &testCluster{Scheduler: New(localityWait, []*heddlev1.QueueSpec{{Name: "default"}})}
	for i, capacity := range capacities {
		c.SetNode(Node{
			Name: fmt.Sprint("node-", i+1), Host: fmt.Sprint("host-", i+1), Rack: fmt.Sprint("rack-", i/2+1), Availability: Open, Capacity: capacity,
		})
	}
	return c
}

func (c *testCluster) SetRequests(number uint64, requests []Request, avoid []string) {
	c.SetDemand(number, Demand{Requests: requests, Avoided: avoid})
}

func (c *testCluster) schedule() []Placement {
	placements := c.Schedule(c.now, 1<<30)
	c.running = append(c.running, placements...)
	return placements
}

func (c *testCluster) submit(number uint64, largest resource.Amount) {
	c.SetApplication(Application{Number: number, Phase: Queued, Master: masterSize, Largest: largest})
}

// start admits an application, which then asks for count of its largest containers.
func (c *testCluster) start(number uint64, largest resource.Amount, count int) {
	c.submit(number, largest)
	c.schedule()
	c.SetRequests(number, []Request{{ID: 1, Size: largest, Count: count}}, nil)
}

func (c *testCluster) changeNode(name string, change func(*Node)) {
	description := c.cluster.nodes[name].Node
	change(&description)
	c.SetNode(description)
}

func (c *testCluster) changeApplication(number uint64, change func(*Application)) {
	description := c.applications[number].Application
	change(&description)
	c.SetApplication(description)
}

// free undoes a placement.
func (c *testCluster) free(p Placement) {
	c.changeNode(p.Node, func(n *Node) {
		n.Used = n.Used.Minus(p.Size)
		if p.Request == 0 {
			n.ByMasters = n.ByMasters.Minus(p.Size)
		}
	})
	if p.Request != 0 {
		c.changeApplication(p.Application, func(a *Application) { a.Held, a.Containers = a.Held.Minus(p.Size), a.Containers-1 })
	}
}

func (c *testCluster) freeAll(chosen func(Placement) bool) {
	c.running = slices.DeleteFunc(c.running, func(p Placement) bool {
		if !chosen(p) {
			return false
		}
		c.free(p)
		return true
	})
}

func (c *testCluster) finish(number uint64) {
	c.freeAll(func(p Placement) bool { return p.Application == number })
	c.RemoveApplication(number)
}

// obey lets time pass, with every application keeping to its allowance at once.
func (c *testCluster) obey(duration time.Duration) (changes int) {
	for end := c.now + duration; c.now < end; c.now += 200 * time.Millisecond {
		c.schedule()
		changes += len(c.Rebalance(c.now))
		c.freeAll(func(p Placement) bool {
			limit := c.Allowance(p.Application).Limit
			return p.Request != 0 && limit != nil && !c.applications[p.Application].Held.Fits(*limit)
		})
	}
	c.schedule()
	return changes
}

func (c *testCluster) containers(numbers ...uint64) (counts []int) {
	for _, number := range numbers {
		counts = append(counts, c.applications[number].Containers)
	}
	return counts
}

func nodesOf(placements []Placement) (names []string) {
	for _, p := range placements {
		names = append(names, p.Node)
	}
	return names
}
