package scheduler

import (
	"testing"
	"time"
)

// live is obey, with a review each second.
func (c *testCluster) live(duration time.Duration) {
	for range duration / time.Second {
		c.obey(time.Second)
		placements, _ := c.Review(c.now, 1<<30, func(yield func(Container) bool) {
			for _, p := range c.running {
				if !yield(Container{Application: p.Application, Node: p.Node, Size: p.Size, Master: p.Request == 0}) {
					return
				}
			}
		})
		c.running = append(c.running, placements...)
	}
}

func TestLabelledJobGetsRoomFromAnUnlabelledOne(t *testing.T) {
	task := size(1024, 1000)
	c := newCluster(size(8192, 4000), size(8192, 4000))
	c.changeNode("node-1", func(n *Node) { n.Labels = []string{"ssd"} })
	c.start(1, task, 1000)
	c.schedule()
	c.SetApplication(Application{Number: 2, Phase: Queued, Master: masterSize, Largest: task, Nodes: "ssd"})
	c.schedule()
	c.SetRequests(2, []Request{{ID: 1, Size: task, Count: 2}}, nil)
	c.live(20 * time.Second)
	if held := c.containers(1, 2); held[0] != 6 || held[1] != 2 {
		t.Errorf("they hold %v", held)
	}
}

func TestOverlappingSmallJobsLetALargeOneIn(t *testing.T) {
	c := newCluster(size(2048, 2000))
	c.start(1, size(256, 1000), 1)
	c.submit(2, size(1900, 1000))
	c.live(2 * time.Second)
	c.start(3, size(256, 1000), 1)
	c.live(2 * time.Second)
	c.finish(1)
	c.live(2 * time.Second)
	if c.applications[2].Phase != Admitted {
		t.Errorf("the large job is passed over: %s", c.Waiting(2))
	}
}

func TestLargeJobBehindAServiceLetsOthersBy(t *testing.T) {
	c := newCluster(size(2048, 2000))
	c.start(1, size(256, 1000), 1)
	c.submit(2, size(1900, 1000))
	c.live(2 * time.Second)
	c.submit(3, size(256, 1000))
	c.live(minReservationTimeout)
	if c.applications[3].Phase != Admitted {
		t.Errorf("the small job is held up for good: %s", c.Waiting(3))
	}
}
