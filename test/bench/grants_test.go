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
	result.judgeSpeed(heddle, atLeast(20), simulator)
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
	awaitGrants := func(count int) {
		target := generator.grants.Load() + int64(count)
		c.Await("the grants", func() bool { return generator.grants.Load() >= target || t.Failed() })
	}
	return contender{
		name: heddle,
		prepare: func() {
			c = harness.New(t).StartDev(harness.DevOptions{Nodes: harness.NoNodes})
			generator, stop = startGenerator(t, c, load, 0)
			awaitGrants(load.Warm)
		},
		daemons: func() []int { return []int{c.Pid("rm-1"), os.Getpid()} },
		run:     func() { awaitGrants(load.Done - load.Warm) },
		finish: func() {
			stop()
			c.Stop()
		},
	}
}

func startGenerator(t *testing.T, c *harness.Cluster, load peers.Load, lifetime time.Duration) (generator *loadGenerator, stop func()) {
	authority, err := identity.LoadAuthority(c.Path(c.DevDir, "authority.pem"))
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	generator = &loadGenerator{t: t, ctx: ctx, each: load.Nodes * load.PerNode / load.Applications}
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
	submitters.SetLimit(4)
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
	return generator, stop
}
