//go:build bench

package bench

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/testbed"
)

var failovers = flag.Int("failovers", 20, "how often the leader is killed, and frozen")

// TestFailover times how long a cluster with default settings grants nothing. The
// clock starts just before the fault, and stops in a container that was asked for
// just after it: so it covers the election, the client's and the node's search
// for the new leader, the grant and the launch.
func TestFailover(t *testing.T) {
	c := harness.New(t).StartDev(harness.DevOptions{ResourceManagers: 3, Nodes: 3})
	for _, test := range []struct {
		name          string
		fault, mend   func(name string)
		median, worst time.Duration
	}{
		{"killed", c.Kill, c.Restart, time.Second, 3 * time.Second},
		{"frozen", c.Freeze, c.Thaw, 4 * time.Second, 4 * time.Second},
	} {
		var gaps []time.Duration
		for round := range *failovers {
			awaitAllVoters(c)
			leader, began := c.Leader(), time.Now()
			test.fault(leader)
			gaps = append(gaps, runContainer(c, fmt.Sprint(test.name, round)).Sub(began).Round(time.Millisecond))
			test.mend(leader)
		}
		slices.Sort(gaps)
		median, worst := gaps[len(gaps)/2], gaps[len(gaps)-1]
		t.Logf("leader %s: median %v and worst %v of %v", test.name, median, worst, gaps)
		if median > test.median || worst > test.worst {
			t.Errorf("the targets, %v and %v, are missed", test.median, test.worst)
		}
	}
}

func awaitAllVoters(c *harness.Cluster) {
	c.Await("every ResourceManager to follow", func() bool {
		return !slices.ContainsFunc(c.Status().GetResourceManagers(), func(rm *heddlev1.ResourceManager) bool { return !rm.GetReachable() })
	})
	time.Sleep(time.Second + rand.N(time.Second)) // The fault comes at any point between heartbeats.
}

// runContainer returns when a new application's container ran.
func runContainer(c *harness.Cluster, name string) time.Time {
	if _, err := c.Client.Submit(c.T.Context(), testbed.Plain(name, 16*units.MiB, "touch", c.Path(name)).GetSpec()); err != nil {
		c.T.Fatal(err)
	}
	c.Await("the container to run", func() bool { return c.Exists(name) })
	info, err := os.Stat(c.Path(name))
	if err != nil {
		c.T.Fatal(err)
	}
	return info.ModTime()
}
