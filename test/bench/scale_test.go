//go:build bench

package bench

import (
	"flag"
	"runtime/debug"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

var (
	scaleNodes = flag.Int("scale.nodes", 5000, "how many nodes the load generator simulates, each with 40 containers")
	scaleHold  = flag.Duration("scale.hold", 10*time.Minute, "how long it holds them")
	scaleRush  = flag.Duration("scale.rush", 30*time.Second, "how long it then counts grants")
	// These are what docs/resourcemanager.md advises for a large cluster.
	scaleSettings = flag.String("scale.settings", "electionTimeout: 2s", "the ResourceManagers' settings, as YAML")
	scaleLimit    = flag.String("scale.gomemlimit", "850MiB", "their GOMEMLIMIT, or off")
)

const (
	containersPerNode = 40
	nodesPerMaster    = 10
	mostResident      = units.GiB
)

// TestScale simulates many nodes, with containers that last a minute on average,
// on three real ResourceManagers, and kills the leader half way. Then it ends
// containers as soon as they are granted, and counts the grants. The load generator runs in
// this process, and so competes with the ResourceManagers for the CPUs. It needs
// four open files for each node.
func TestScale(t *testing.T) {
	if !*long {
		t.Skip("it needs -long")
	}
	c, generator, _ := startLargeCluster(t, *scaleNodes, time.Minute, false)
	trial := &scaleTrial{Cluster: c, generator: generator, containers: int64(*scaleNodes) * containersPerNode}
	c.Await("the cluster to fill", func() bool { return trial.fullness() >= 0.95 || t.Failed() })

	joined := latestIncarnation(c)
	trial.hold("before the leader is killed")
	leader, killed := c.Leader(), time.Now()
	trial.notePeak(leader)
	c.Kill(leader)
	c.Restart(leader)
	c.Status()
	t.Logf("another ResourceManager answered as leader after %v", time.Since(killed).Round(time.Millisecond))
	trial.hold("after it")
	trial.assertUnharmed(joined)
	trial.rush()
	trial.assertUnharmed(joined)
}

// startLargeCluster starts three ResourceManagers, and a load on them.
func startLargeCluster(t *testing.T, nodes int, lifetime time.Duration, prompt bool) (_ *harness.Cluster, _ *loadGenerator, stop func()) {
	percent := debug.SetGCPercent(400) // The load generator's memory is not at issue, but its CPU time is.
	t.Cleanup(func() { debug.SetGCPercent(percent) })
	c := harness.New(t).WithEnv("GOMEMLIMIT=" + *scaleLimit).StartDev(
		harness.DevOptions{ResourceManagers: 3, Nodes: harness.NoNodes, RMSettings: *scaleSettings})
	load := peers.Load{Nodes: nodes, PerNode: containersPerNode, Applications: max(nodes/nodesPerMaster, 1)}
	generator, stop := startGenerator(t, c, load, lifetime, prompt)
	return c, generator, stop
}

type scaleTrial struct {
	*harness.Cluster
	generator  *loadGenerator
	containers int64
	peak       units.Bytes
}

func (s *scaleTrial) fullness() float64 {
	return float64(s.Status().GetUsed().GetMilliCpus()) / float64(units.CPU) / float64(s.containers)
}

func (s *scaleTrial) hold(when string) {
	var sum, samples float64
	least, granted := 1.0, s.generator.grants.Load()
	for end := time.Now().Add(*scaleHold / 2); time.Now().Before(end); time.Sleep(time.Second) {
		fullness := s.fullness()
		sum, samples, least = sum+fullness, samples+1, min(least, fullness)
	}
	s.T.Logf("%s: %.1f%% of %d containers were live on average, and %.1f%% at least; %d were replaced",
		when, 100*sum/samples, s.containers, 100*least, s.generator.grants.Load()-granted)
	if sum/samples < 0.95 {
		s.T.Error("a backlogged cluster should stay 95% allocated")
	}
}

func (s *scaleTrial) rush() {
	s.generator.lifetime.Store(0)
	time.Sleep(*scaleRush / 3) // All containers end at once, which is not yet the steady state.
	leader := s.Leader()
	granted, cpu, start := s.generator.grants.Load(), s.cpuSeconds(leader), time.Now()
	time.Sleep(*scaleRush)
	grants := float64(s.generator.grants.Load() - granted)
	rate := grants / time.Since(start).Seconds()
	s.T.Logf("%.0f committed grants a second on %d shared cores, and %.0f for each second of the leader's CPU time",
		rate, cores, grants/(s.cpuSeconds(leader)-cpu))
}

func (s *scaleTrial) assertUnharmed(joined uint64) {
	status := s.Status()
	for _, member := range status.GetResourceManagers() {
		s.notePeak(member.GetName())
	}
	s.T.Logf("%d nodes are in service in term %d, and the largest ResourceManager has reached %s", status.GetNodes(), status.GetTerm(), s.peak)
	if s.peak >= mostResident {
		s.T.Errorf("a ResourceManager should stay under %s", mostResident)
	}
	if latest := latestIncarnation(s.Cluster); latest != joined || int(status.GetNodes()) != *scaleNodes {
		s.T.Errorf("nodes were lost: the latest incarnation went from %d to %d", joined, latest)
	}
	for _, app := range harness.JSON[[]struct{ Attempt int }](s.Sandbox, "app", "list", "--all") {
		if app.Attempt != 1 {
			s.T.Fatalf("an application is at attempt %d", app.Attempt)
		}
	}
}

func (s *scaleTrial) process(name string) procfs.Proc {
	process, err := procfs.NewProc(s.Pid(name))
	must(s.T, err)
	return process
}

// notePeak reads the kernel's high-water mark, which no sampling can miss.
func (s *scaleTrial) notePeak(name string) {
	status, err := s.process(name).NewStatus()
	must(s.T, err)
	s.peak = max(s.peak, units.Bytes(status.VmHWM))
}

func (s *scaleTrial) cpuSeconds(name string) float64 {
	stat, err := s.process(name).Stat()
	must(s.T, err)
	return stat.CPUTime()
}

// latestIncarnation grows whenever a lost node joins again.
func latestIncarnation(c *harness.Cluster) (latest uint64) {
	for _, node := range c.Nodes() {
		latest = max(latest, node.GetRef().GetIncarnation())
	}
	return latest
}
