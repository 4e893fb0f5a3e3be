//go:build integration

// Package chaos runs jobs on a real cluster while random faults overlap. The seed
// fixes the kinds of fault, their times and lengths; whom they hit also depends
// on what is running at that moment.
package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/testbed"
)

var (
	seed       = flag.Uint64("seed", 1, "what the faults are drawn from; 0 takes the time")
	faultCount = flag.Int("faults", 50, "how many faults to inject, or more until there has been one of each kind")
)

const (
	meanGap = 1400 * time.Millisecond
	// hangAfter is how long one job may take, faults and all.
	hangAfter = 4 * time.Minute
	pollPause = 25 * time.Millisecond
	// maxExtraFaults is how long a run goes on for a kind that has found no victim.
	maxExtraFaults = 100
)

func TestMain(m *testing.M) { testbed.Main(m) }

func TestChaos(t *testing.T) {
	if *seed == 0 {
		*seed = uint64(time.Now().Unix())
	}
	t.Logf("seed %d", *seed)
	options := testbed.Options{ResourceManagers: 3, Nodes: 4}
	options.ResourceManager.NodeTimeout, options.ResourceManager.KeepEnded = testbed.ShortTimeout, 100_000
	options.Node.Memory, options.Node.CPUs = units.GiB, 2*units.CPU
	options.Node.Health.DiskInterval = time.Second
	testbed.Puppet(t)
	c := testbed.Start(t, options)

	began := time.Now()
	faults := newInjector(c, rand.New(rand.NewPCG(*seed, 1)))
	jobs := newWorkload(c, rand.New(rand.NewPCG(*seed, 2)))
	users := startUsers(c, *seed)
	t.Cleanup(users.stop)

	for more := true; more || len(faults.active) > 0; {
		missing := faults.missing()
		if len(missing) > 0 && faults.total() > *faultCount+maxExtraFaults {
			t.Fatalf("these faults never found a victim: %q", missing)
		}
		more = faults.total() < *faultCount || len(missing) > 0
		faults.step(more)
		jobs.step(true)
		time.Sleep(pollPause)
	}
	note(t, "all is mended")
	for calm := time.Now(); jobs.step(false); time.Sleep(pollPause) {
		if time.Since(calm) > harness.Patience {
			t.Fatalf("jobs still run %v after the last fault", harness.Patience)
		}
	}
	faults.checkServices()
	users.stop()
	users.check()
	c.AwaitNodes()
	for _, rm := range c.ResourceManagers {
		c.Await(rm.Name+" to be ready", rm.Ready)
	}
	c.AwaitClean()
	jobs.checkAgain()

	t.Logf("%d faults in %v: %v", faults.total(), time.Since(began).Round(time.Second), faults.counts)
	t.Logf("jobs: %v; Raft term %d", jobs.counts, c.Status().GetTerm())
	if jobs.counts["succeeded"] < *faultCount/10 || jobs.counts[string(testbed.Pipeline)] == 0 {
		t.Error("too few jobs succeeded to prove anything")
	}
}

// note has the time of day, by which the services' logs go too.
func note(t testing.TB, words ...string) {
	fmt.Fprintln(t.Output(), time.Now().Format("15:04:05.000"), strings.Join(words, " "))
}

func pick[T any](random *rand.Rand, among []T) (one T, ok bool) {
	if len(among) == 0 {
		return one, false
	}
	return among[random.IntN(len(among))], true
}
