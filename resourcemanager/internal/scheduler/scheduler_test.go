package scheduler

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/cluster/resource"
)

func wantSame[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (c *testCluster) wantWaiting(t *testing.T, number uint64, want string) {
	t.Helper()
	if got := c.Waiting(number); got != want {
		t.Errorf("application %d waits because %q, want %q", number, got, want)
	}
}

// The example of Ghodsi et al., "Dominant Resource Fairness" (NSDI 2011).
func TestDominantSharesAreEqualized(t *testing.T) {
	c := newCluster(size(18<<10, 9000))
	for i, task := range []resource.Amount{size(4<<10, 1000), size(1<<10, 3000)} {
		c.SetApplication(Application{Number: uint64(i + 1), Phase: Admitted, Largest: task})
		c.SetRequests(uint64(i+1), []Request{{ID: 1, Size: task, Count: 100}}, nil)
	}
	c.schedule()
	wantSame(t, "containers", c.containers(1, 2), 3, 2)
}

func TestGreaterPriorityGoesFirstAndKeepsWhatItHas(t *testing.T) {
	c := newCluster(size(8<<10, 4000))
	c.start(1, size(256, 1000), 0)
	c.start(2, size(256, 1000), 10)
	c.SetRequests(1, []Request{{ID: 1, Size: size(256, 1000), Count: 10}}, nil)
	c.changeApplication(2, func(a *Application) { a.Priority = 1 })
	c.obey(time.Minute)
	wantSame(t, "containers", c.containers(1, 2), 0, 4)
}

func TestLocalityWaitsForNodeThenRackThenAny(t *testing.T) {
	task := size(256, 1000)
	for name, test := range map[string]struct {
		full  []string
		after time.Duration
		want  string
	}{
		"node": {nil, 0, "node-3"},
		"rack": {[]string{"node-3"}, localityWait, "node-4"},
		"any":  {[]string{"node-3", "node-4"}, 2 * localityWait, "node-2"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(size(4096, 1000), size(4096, 1000), size(1024, 1000), size(1024, 1000))
			c.start(1, task, 0)
			for _, name := range test.full {
				c.changeNode(name, func(n *Node) { n.Used = task })
			}
			c.SetRequests(1, []Request{{ID: 1, Size: task, Count: 1, Preferred: []string{"host-3"}}}, nil)
			for ; c.now < test.after; c.now += localityWait / 4 {
				wantSame(t, "early", nodesOf(c.schedule()))
				// Saying it again must not start the wait again.
				c.SetRequests(1, []Request{{ID: 1, Size: task, Count: 1, Preferred: []string{"node-3"}}}, nil)
			}
			wantSame(t, "in time", nodesOf(c.schedule()), test.want)
		})
	}
}

func TestWaitingRequestTakesItsNodeAtOnceAndHoldsUpNoOther(t *testing.T) {
	task := size(256, 1000)
	c := newCluster(size(1024, 1000), size(1024, 2000))
	c.start(1, task, 0)
	c.changeNode("node-1", func(n *Node) { n.Used.CPU = 1000 })
	c.SetRequests(1, []Request{
		{ID: 1, Size: task, Count: 1, Preferred: []string{"node-1"}},
		{ID: 2, Size: task, Count: 1, Preferred: []string{"a-host-with-no-node"}},
	}, nil)
	wantSame(t, "first", nodesOf(c.schedule()), "node-2")
	c.changeNode("node-1", func(n *Node) { n.Used.CPU = 0 })
	wantSame(t, "second", nodesOf(c.schedule()), "node-1")
}

func TestAvoidedNodeIsUsedOnlyIfNoOtherCouldDo(t *testing.T) {
	task := size(256, 1000)
	c := newCluster(size(4096, 4000), size(1024, 1000))
	c.start(1, task, 0)
	c.SetRequests(1, []Request{{ID: 1, Size: task, Count: 2}}, []string{"node-1"})
	wantSame(t, "with a choice", nodesOf(c.schedule()), "node-2")
	c.changeNode("node-2", func(n *Node) { n.Availability = Down })
	wantSame(t, "with none", nodesOf(c.schedule()), "node-1")
}

func TestMastersLeaveRoomForTasks(t *testing.T) {
	c := newCluster(size(2048, 2000))
	for number := range uint64(20) {
		c.submit(number+1, size(1600, 1000))
	}
	if admitted := len(c.schedule()); admitted != 3 {
		t.Errorf("%d were admitted", admitted)
	}
	c.wantWaiting(t, 4, "another ApplicationMaster of 128MiB and 0 CPUs would leave no room for tasks: those running hold "+
		"384MiB and 0 CPUs of the cluster's 2GiB and 2 CPUs")
	c.submit(21, size(64, 1000))
	wantSame(t, "a small one, in the oldest's way", nodesOf(c.schedule()))
	c.finish(1)
	if next := c.schedule(); len(next) != 1 || next[0].Application != 4 {
		t.Errorf("then came %v", next)
	}
}

func TestMastersTakeHalfTheClusterAtMost(t *testing.T) {
	c := newCluster(size(2048, 2000))
	for number := range uint64(20) {
		c.submit(number+1, size(256, 1000))
	}
	if admitted := len(c.schedule()); admitted != 8 {
		t.Errorf("%d were admitted", admitted)
	}
	c.wantWaiting(t, 9,
		"ApplicationMasters may hold half of the cluster's 2GiB and 2 CPUs, and 8 running applications have 1GiB and 0 CPUs of it")
	c.changeApplication(20, func(a *Application) { a.Closing = true })
	if next := c.schedule(); len(next) != 1 || next[0].Application != 20 {
		t.Errorf("one that only cleans up should get in, but %v did", next)
	}
}

func TestMasterKeepsOffTheOnlyNodeForItsTasksAndTheOneItFailedOn(t *testing.T) {
	c := newCluster(size(4096, 2000), size(1024, 2000), size(512, 2000))
	c.SetApplication(Application{Number: 1, Phase: Queued, Master: masterSize, Largest: size(4096, 1000), FailedOn: "node-2"})
	wantSame(t, "the master", nodesOf(c.schedule()), "node-3")
}

func TestYoungestMasterYieldsOnceNoTaskFits(t *testing.T) {
	task := size(1900, 1000)
	c := newCluster(size(2048, 2000), size(2048, 2000))
	for number := range uint64(3) {
		c.start(number+1, task, 0)
	}
	c.SetRequests(1, []Request{{ID: 1, Size: task, Count: 1}}, nil)
	if _, stuck := c.Deadlocked(); stuck {
		t.Error("deadlocked with both nodes up")
	}
	c.changeNode("node-2", func(n *Node) { n.Availability, n.Problem = Down, "is lost: it was silent for 10s" })
	c.wantWaiting(t, 1, "ApplicationMasters hold 256MiB and 0 CPUs of the cluster's 2GiB and 2 CPUs, which leaves no "+
		"node room for a container of 1.855GiB and 1 CPU")
	if youngest, stuck := c.Deadlocked(); !stuck || youngest != 3 {
		t.Fatalf("Deadlocked() = %d, %t", youngest, stuck)
	}
	c.finish(3)
	wantSame(t, "afterwards", nodesOf(c.schedule()), "node-1")
}

func TestWaitingNamesWhatIsMissing(t *testing.T) {
	c := newCluster()
	c.submit(1, size(256, 1000))
	c.wantWaiting(t, 1, "no node has joined the cluster")
	c.SetNode(Node{Name: "node-1", Capacity: size(1024, 1000), Problem: "is unhealthy: /work has 0B free"})
	c.wantWaiting(t, 1, "no node can take containers; node-1 is unhealthy: /work has 0B free")
	c.changeNode("node-1", func(n *Node) { n.Availability = Away })
	c.wantWaiting(t, 1, "every node is out of touch with the ResourceManager")
	c.changeNode("node-1", func(n *Node) { n.Availability = Open })
	c.wantWaiting(t, 1, "")
	c.start(1, size(256, 1000), 5)
	c.start(2, size(256, 1000), 0)
	c.SetRequests(2, []Request{{ID: 1, Size: size(256, 1000), Count: 1}}, nil)
	c.wantWaiting(t, 1, "")
	c.wantWaiting(t, 2, "no node has room for a container of 256MiB and 1 CPU: 512MiB and 1 CPU of the cluster's 1GiB and 1 CPU are in use")
	c.SetRequests(1, []Request{{ID: 1, Size: size(256, 8000), Count: 1}}, nil)
	c.wantWaiting(t, 1, "no node can hold a container of 256MiB and 8 CPUs: the largest, node-1, has 1GiB and 1 CPU")
}

func TestImpossibleCountsNodesThatAreDown(t *testing.T) {
	c := newCluster(size(8192, 1000), size(1024, 8000))
	c.changeNode("node-1", func(n *Node) { n.Availability = Down })
	if reason := c.Impossible(Application{Master: masterSize, Largest: size(8192, 1000)}); reason != "" {
		t.Errorf("refused because %s", reason)
	}
	if reason := c.Impossible(Application{Master: masterSize, Largest: size(2048, 2000)}); !strings.HasSuffix(reason,
		"node-2, has 1GiB and 8 CPUs") {
		t.Errorf("memory of one node and CPUs of another: %q", reason)
	}
}

func TestAllowancesReachFairSharesAndThenRest(t *testing.T) {
	task := size(256, 1000)
	c := newCluster(size(8192, 5000), size(8192, 5000))
	c.start(1, task, 1000)
	c.start(2, task, 1000)
	c.start(3, task, 1000)
	c.start(4, task, 1)
	c.obey(2 * time.Second)
	wantSame(t, "containers", c.containers(1, 2, 3, 4), 3, 3, 3, 1)
	c.finish(4)
	c.obey(time.Second)
	if changes := c.obey(10 * time.Minute); changes != 0 {
		t.Errorf("with one container to spare, allowances changed %d times", changes)
	}
}

func TestRoomIsMadeForAMaster(t *testing.T) {
	c := newCluster(size(128+4*256, 4000))
	c.start(1, size(256, 1000), 1000)
	c.schedule()
	c.submit(2, size(256, 1000))
	c.obey(time.Second)
	if c.applications[2].Phase != Admitted || c.applications[1].Containers != 3 {
		t.Errorf("the newcomer is in phase %d, and the other holds %v", c.applications[2].Phase, c.containers(1))
	}
}

func TestSmallContainersMakeWayForALargeOne(t *testing.T) {
	c := newCluster(size(8192, 8000))
	c.start(1, size(256, 1000), 1000)
	c.start(2, size(256, 4000), 1)
	c.obey(2 * time.Second)
	wantSame(t, "containers", c.containers(1, 2), 4, 1)
}

func TestOnlyContainerGoesRoundInGrowingTurns(t *testing.T) {
	c := newCluster(size(8192, 1000))
	for number := range uint64(3) {
		c.start(number+1, size(256, 1000), 1000)
	}
	c.obey(10 * time.Second)
	for number, app := range c.applications {
		if app.timeHeld == 0 {
			t.Errorf("application %d has had no turn", number)
		}
	}
	if changes := c.obey(time.Hour); changes > 60 {
		t.Errorf("allowances changed %d times in an hour", changes)
	}
}
