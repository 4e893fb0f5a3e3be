package leader

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// share runs two backlogged queues, weighted 3 to 1, with containers of three
// sizes that keep ending. It returns how far the worse of the two is from its
// share and how much of the CPU is allocated, both as fractions and on average.
func share(t testing.TB, nodes int, duration time.Duration) (off, allocated float64) {
	s := newStage(t)
	s.addNodes(nodes, units.Resources(64*units.GiB, 16*units.CPU))
	s.run(`queues {name: "heavy" weight: 3}, {name: "light"}`)
	for i, cpus := range []int{1, 2, 4} {
		for _, queue := range []string{"light", "heavy"} {
			s.run(fmt.Sprintf("submit %s-%d -queue %[1]s -cpus %[3]d -lasts 5s -stubborn", queue, i, cpus))
		}
	}
	s.play(15 * time.Second)
	var heavy, light float64
	for range duration / Tick {
		s.play(Tick)
		queues := s.Queues().GetQueues()
		part := float64(s.Totals().Capacity.CPU) * float64(duration/Tick)
		heavy += float64(queues[0].GetUsed().GetMilliCpus()) / part
		light += float64(queues[1].GetUsed().GetMilliCpus()) / part
	}
	off, allocated = max(math.Abs(heavy/0.75-1), math.Abs(light/0.25-1)), heavy+light
	if off > 0.05 || allocated < 0.95 {
		t.Errorf("%.1f%% off their shares and %.1f%% allocated, but want at most 5%% and at least 95%%", 100*off, 100*allocated)
	}
	return off, allocated
}

// The time here is simulated, so the figures are the same on any machine.
func TestBusyQueuesSettleAtTheirSharesAndFillTheCluster(t *testing.T) {
	off, allocated := share(t, 10, 20*time.Second)
	t.Logf("%.1f%% off their shares, %.1f%% allocated", 100*off, 100*allocated)
}

func BenchmarkShares(b *testing.B) {
	for b.Loop() {
		off, allocated := share(b, 100, 2*time.Minute)
		b.ReportMetric(100*off, "%off-share")
		b.ReportMetric(100*allocated, "%allocated")
	}
}

func TestQueueOfStuckApplicationsHoldsUpNoOther(t *testing.T) {
	s := newStage(t)
	s.run("nodes 2 8GiB 4")
	s.run(`queues {name: "jammed" ceiling: 0.5}, {name: "clear"}`)
	for i := range 2000 {
		spec := &heddlev1.ApplicationSpec{Queue: "jammed", MasterResources: units.Resources(units.GiB, 0), LargestContainer: taskSize}
		s.require(s.addJob(fmt.Sprint(i), "ada", spec, &job{count: 10}) == nil, "submission %d was refused", i)
	}
	s.play(2 * Tick)
	s.run("submit quick -queue clear -count 4")
	s.require(s.run("holds quick") == "4", "after two ticks it holds %s and waits because %s", s.run("holds quick"), s.run("waiting quick"))
}
