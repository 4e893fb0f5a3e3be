//go:build bench

package bench

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// Each side fills the cluster twice to warm up, and is timed for three times more.
// Heddle's grants cross TLS and are committed to disk, and YARN's do neither. The
// simulated nodes and applications share the cores on both sides, and are counted.
func TestRaceGrants(t *testing.T) {
	const simulator, perNode = "YARN's load simulator", 50
	nodes := scaled(800) // From 1,000 on, Heddle would slow its nodes' heartbeats.
	load := peers.Load{
		Nodes: nodes, PerNode: perNode, Applications: scaled(100), Heartbeat: failover.PeerHeartbeat,
		Warm: 2 * nodes * perNode, Done: 5 * nodes * perNode,
	}
	s := harness.New(t)
	result := race(s, "120,000 grants on 800 simulated nodes", generated(t, load), simulated(s, simulator, load))
	for _, name := range []string{heddle, simulator} {
		if result.ran(name) {
			result.judge("Grants a second, "+name, float64(load.Done-load.Warm)/result.median(name).Seconds(), target{})
		}
	}
	result.judgeSpeed(heddle, target{}, simulator)
}

// TestRaceLeader counts the grants for each second of the leader's CPU time, among three
// ResourceManagers. Each exit wakes its node's link as in a NodeManager, and an application
// asks for a container only once it has heard of an end.
//
// There are two loads. The 200,000 containers first last 4 s on average, which would ask for the
// target's rate if the cluster added no delay, and they end one by one. Then they end as
// soon as they are assigned, as in TestScale. That is easier, since a message has more of them.
func TestRaceLeader(t *testing.T) {
	const name, lifetime = "The leader", 4 * time.Second
	nodes := scaled(5000)
	c, generator, stop := startLargeCluster(t, nodes, lifetime, true)
	containers, leader, term := nodes*containersPerNode, c.Leader(), c.Status().GetTerm()
	var verdicts []func() // They come last, since any failure ends the waits for grants.
	count := func(load string, grants int) {
		generator.awaitGrants(c, 2*containers) // The cluster fills, and the leader adjusts to the load.
		result := race(c.Sandbox, fmt.Sprintf("%d grants on %d simulated nodes, %s", grants, nodes, load), contender{
			name:    name,
			daemons: func() []int { return []int{c.Pid(leader)} },
			run:     func() { generator.awaitGrants(c, grants) },
		})
		verdicts = append(verdicts, func() {
			result.judge("Grants a second", float64(grants)/result.median(name).Seconds(), target{})
			result.judge("Grants for each CPU-second", float64(grants)/result.usage(name).cpu.Seconds(), atLeast(50_000))
		})
	}
	count("lasting 4 s", containers)
	generator.lifetime.Store(0)
	count("ending at once", 2*containers)

	if now := c.Status().GetTerm(); now != term {
		t.Fatalf("the term went from %d to %d, so the process that was measured did not lead throughout", term, now)
	}
	granted := generator.drain(c)
	stop()
	c.Kill(leader)
	generator.checkCommitted(c, granted)
	if t.Failed() {
		return
	}
	for _, verdict := range verdicts {
		verdict()
	}
}

// drain stops the demand, and waits until nodes and applications have heard of the start and the
// end of the same containers. It returns their number.
func (g *loadGenerator) drain(c *harness.Cluster) (containers int) {
	each := int(g.each.Swap(0))
	deadline := time.Now().Add(time.Minute)
	c.Await("the containers to end", func() bool { return c.Status().GetUsed().GetMilliCpus() == 0 })
	var reconnections int
	for application, told := range g.ledgers { // All have begun, so the map no longer changes.
		c.Await("the last messages", func() bool {
			err := told.check(each)
			if err != nil && time.Now().After(deadline) {
				g.t.Fatalf("%s: %v", application, err)
			}
			return err == nil
		})
		told.mu.Lock()
		containers, reconnections = containers+len(told.assigned), reconnections+len(told.gaps)
		told.mu.Unlock()
	}
	g.t.Logf("of %d containers, %d began and ended unheard of, during %d reconnections of applications",
		containers, int64(containers)-g.grants.Load(), reconnections)
	return containers
}

// checkCommitted holds the grants against the replicated accounts, to which each container's end has added.
func (g *loadGenerator) checkCommitted(c *harness.Cluster, granted int) {
	usage, err := c.Client.Usage(g.t.Context(), new(heddlev1.GetUsageRequest))
	must(g.t, err)
	var ended float64
	for _, account := range usage.GetAccounts() {
		ended += account.GetUsage().GetUsedCpuMicros() / float64(generatedCPU.Microseconds())
	}
	if ended != float64(granted) {
		g.t.Errorf("%d containers were granted, but the next leader's accounts have %.0f", granted, ended)
	}
}

// A load takes all the CPU there is, so it lasts for one lap.
func simulated(s *harness.Sandbox, name string, load peers.Load) contender {
	var simulator peers.Simulator
	return contender{
		name: name, peer: true,
		prepare: func() {
			var err error
			simulator, err = peers.StartSimulator(s.T.Context(), s.Path("simulator"), load)
			must(s.T, err)
			s.T.Cleanup(simulator.Close)
			must(s.T, simulator.AwaitGrants(s.T.Context(), load.Warm))
		},
		daemons: func() []int { return []int{simulator.Pid()} },
		run:     func() { must(s.T, simulator.AwaitGrants(s.T.Context(), load.Done)) },
		finish:  func() { simulator.Close() },
	}
}

func generated(t *testing.T, load peers.Load) contender {
	var c *harness.Cluster
	var generator *loadGenerator
	var stop func()
	return contender{
		name: heddle,
		prepare: func() {
			c = harness.New(t).StartDev(harness.DevOptions{Nodes: harness.NoNodes})
			generator, stop = startGenerator(t, c, load, 0, false)
			generator.awaitGrants(c, load.Warm)
		},
		daemons: func() []int { return []int{c.Pid("rm-1"), os.Getpid()} },
		run:     func() { generator.awaitGrants(c, load.Done-load.Warm) },
		finish: func() {
			stop()
			c.Stop()
		},
	}
}

func (g *loadGenerator) awaitGrants(c *harness.Cluster, more int) {
	target := g.grants.Load() + int64(more)
	c.Await("the grants", func() bool { return g.grants.Load() >= target || g.t.Failed() })
}

func startGenerator(
	t *testing.T, c *harness.Cluster, load peers.Load, lifetime time.Duration, prompt bool,
) (generator *loadGenerator, stop func()) {
	authority, err := identity.LoadAuthority(c.Path(c.DevDir, "authority.pem"))
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	generator = &loadGenerator{t: t, ctx: ctx, authority: authority, prompt: prompt, ledgers: map[string]*ledger{}}
	stop = func() {
		cancel()
		generator.running.Wait()
	}
	t.Cleanup(stop)
	for _, member := range c.Status().GetResourceManagers() {
		generator.addresses = append(generator.addresses, member.GetAddress())
	}
	generator.lifetime.Store(int64(lifetime))
	for i := range load.Nodes {
		name := fmt.Sprint("simulated-", i)
		pem, err := authority.Issue(identity.Identity{Role: identity.Node, Name: name}, 24*time.Hour)
		must(t, err)
		generator.addNode(name, pem, units.Resources(units.Bytes(load.PerNode+8)*units.GiB, units.CPUs(load.PerNode)*units.CPU))
		if i%100 == 99 || i == load.Nodes-1 {
			c.Await("the nodes to join", func() bool { return generator.welcomed.Load() > int64(i) })
		}
	}
	var submitters errgroup.Group
	submitters.SetLimit(32)
	for range load.Applications {
		submitters.Go(func() error {
			_, err := c.Client.Submit(ctx, &heddlev1.ApplicationSpec{
				Master: &heddlev1.Launch{Command: []string{"none"}}, MasterResources: units.Resources(128*units.MiB, 0),
				LargestContainer: generatedTask,
			})
			return err
		})
	}
	must(t, submitters.Wait())
	generator.each.Store(int64(load.Nodes * load.PerNode / load.Applications))
	return generator, stop
}
