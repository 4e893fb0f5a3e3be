package scheduler

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/cluster/resource"
)

// fullCluster has every node full, and every application wanting more. Besides
// those, stuck applications each want a size of their own that fits nowhere.
func fullCluster(nodes, applications, stuck int) *testCluster {
	c := newCluster(slices.Repeat([]resource.Amount{size(64<<10, 20_000)}, nodes)...)
	for number := range uint64(applications + stuck) {
		c.submit(number+1, size(1024, 1000))
	}
	c.schedule()
	for i := range applications + stuck {
		request := Request{ID: 1, Size: size(1024, 1000), Count: 1 << 30}
		if i >= applications {
			request.Size = size(100<<10+int64(i), 1000)
		}
		c.SetRequests(uint64(i+1), []Request{request}, nil)
	}
	c.running = c.schedule()
	return c
}

// cpuTime is this process's, so it has the garbage collector's share and no other program's.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for bad arguments.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// draw moves a random few to the front, and returns that part.
func draw(random *rand.Rand, from []Placement, count int) []Placement {
	for i := range count {
		j := i + random.IntN(len(from)-i)
		from[i], from[j] = from[j], from[i]
	}
	return from[:count]
}

// BenchmarkGrant ends one container of a full cluster and grants another, at
// three scales in turn, and reports their costs against the smallest.
func BenchmarkGrant(b *testing.B) {
	const round = 1000
	clusters := []*testCluster{fullCluster(100, 50, 0), fullCluster(10_000, 5000, 0), fullCluster(100, 50, 5000)}
	spent := make([]time.Duration, len(clusters))
	random := rand.New(rand.NewPCG(1, 1))
	for b.Loop() {
		for i, c := range clusters {
			victims := draw(random, c.running, round)
			start := cpuTime()
			for j, victim := range victims {
				c.free(victim)
				victims[j] = c.Schedule(0, round)[0]
			}
			spent[i] += cpuTime() - start
		}
	}
	b.ReportMetric(float64(spent[0].Nanoseconds())/float64(b.N*round), "ns/grant-small")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "large/small")
	b.ReportMetric(float64(spent[2])/float64(spent[0]), "stuck/small")
	if max(spent[1], spent[2]) > 2*spent[0] {
		b.Errorf("a grant should cost at most twice what it does on the small cluster, but they took %v", spent)
	}
}
