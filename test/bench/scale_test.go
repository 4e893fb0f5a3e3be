//go:build bench

package bench

import (
	"context"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/identity"
	"github.com/heddle/heddle/internal/units"
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/test/harness"
)

var (
	scaleNodes = flag.Int("scale.nodes", 5000, "how many nodes the load generator plays, each with 40 containers")
	scaleHold  = flag.Duration("scale.hold", 10*time.Minute, "how long it holds them")
)

// TestScale holds a crowd of nodes and containers on three real ResourceManagers,
// and kills the leader half way. Then it shortens the containers' lives until
// more are asked for than can be granted, and counts the grants. The crowd runs
// in this process, and so competes with the ResourceManagers for the CPUs.
func TestScale(t *testing.T) {
	const perNode, nodesPerMaster, mostResident = 40, 10, units.GiB
	c := harness.New(t).StartDev(harness.DevOptions{ResourceManagers: 3})
	c.MustRun("node", "drain", "node-1")
	config, err := resourcemanager.LoadConfig(c.ConfigFile("rm-1"))
	stopOn(t, err)
	authority, err := identity.LoadAuthority(config.Authority)
	stopOn(t, err)

	ctx, stop := context.WithCancel(t.Context())
	crowd := &crowd{t: t, ctx: ctx, each: perNode * nodesPerMaster}
	defer crowd.running.Wait()
	defer stop()
	for _, member := range config.ResourceManagers {
		crowd.addresses = append(crowd.addresses, member.Address)
	}
	lifetime := min(time.Minute, *scaleHold/4)
	crowd.lifetime.Store(int64(lifetime))
	for i := range *scaleNodes {
		name := fmt.Sprint("crowd-", i)
		pem, err := authority.Issue(identity.Identity{Role: identity.Node, Name: name}, 24*time.Hour)
		stopOn(t, err)
		crowd.addNode(name, pem, units.Resources((perNode+8)*units.GiB, perNode*units.CPU))
		if i%100 == 99 || i == *scaleNodes-1 {
			c.Await("the nodes to join", func() bool { return crowd.welcomed.Load() > int64(i) })
		}
	}
	pem, err := authority.Issue(identity.Identity{Role: identity.User, Name: "crowd"}, 24*time.Hour)
	stopOn(t, err)
	client, err := api.Dial(api.ClientConfig{ResourceManagers: crowd.addresses, Credentials: c.Write("crowd.pem", string(pem))})
	stopOn(t, err)
	defer client.Close()
	for range *scaleNodes / nodesPerMaster {
		_, err := client.Submit(ctx, &heddlev1.ApplicationSpec{
			Master: &heddlev1.Launch{Command: []string{"none"}}, MasterResources: units.Resources(128*units.MiB, 0), LargestContainer: crowdTask,
		})
		stopOn(t, err)
	}
	live := func() int64 { return c.Status().GetUsed().GetMilliCpus() / int64(units.CPU) }
	nearlyFull := func() bool { return live() >= int64(*scaleNodes)*perNode*95/100 }
	c.Await("the cluster to fill", nearlyFull)

	var resident uint64
	hold := func() {
		for end := time.Now().Add(*scaleHold / 2); time.Now().Before(end); time.Sleep(time.Second) {
			for _, member := range config.ResourceManagers {
				rm, err := process.NewProcess(int32(c.Pid(member.Name)))
				stopOn(t, err)
				memory, err := rm.MemoryInfo()
				stopOn(t, err)
				resident = max(resident, memory.RSS)
			}
		}
	}
	before := incarnations(c)
	hold()
	leader := c.Leader()
	c.Kill(leader)
	c.Restart(leader)
	hold()
	c.Await("the cluster to be full again", nearlyFull)
	t.Logf("%d nodes, %d containers, %d terms; the largest ResourceManager reached %s", *scaleNodes, live(), c.Status().GetTerm(), units.Bytes(resident))
	if units.Bytes(resident) >= mostResident {
		t.Errorf("a ResourceManager should stay under %s", mostResident)
	}
	if after := incarnations(c); after != before || int(c.Status().GetNodes()) != *scaleNodes {
		t.Errorf("nodes were lost: %d are in service, and the latest incarnation went from %d to %d", c.Status().GetNodes(), before, after)
	}

	crowd.lifetime.Store(int64(time.Second))
	time.Sleep(2 * lifetime)
	granted, start := crowd.grants.Load(), time.Now()
	time.Sleep(lifetime / 2)
	t.Logf("%.0f committed grants a second, with containers that last a second", float64(crowd.grants.Load()-granted)/time.Since(start).Seconds())
}

// incarnations returns the latest, which grows whenever a lost node joins again.
func incarnations(c *harness.Cluster) (latest uint64) {
	for _, node := range c.Nodes() {
		latest = max(latest, node.GetRef().GetIncarnation())
	}
	return latest
}

func stopOn(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
