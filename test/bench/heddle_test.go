//go:build bench

package bench

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

const (
	heddle          = "Heddle"
	heddleEmbedded  = "Heddle embedded"
	heddleOnCluster = "Heddle on a cluster"
)

// unsynced names a contender's twin with --skip-sync.
func unsynced(name string) string { return name + ", no sync" }

// embedded runs a job on the embedded cluster, from a cold start.
func embedded(s *harness.Sandbox, name string, job ...string) contender {
	return contender{name: name, run: func() { s.MustRun(append([]string{"mr"}, job...)...) }}
}

// startCluster starts a ResourceManager and a node with all the cores.
func startCluster(s *harness.Sandbox) *harness.Cluster {
	return s.StartDev(harness.DevOptions{NodeCPUs: strconv.Itoa(cores), NodeMemory: strconv.Itoa(2*(cores+1)) + "GiB"})
}

// restocking is time for a node to replace its spare shims, which belongs to the
// lap that took them.
const restocking = 400 * time.Millisecond

// onCluster runs a command of heddle's against a running cluster.
func onCluster(c *harness.Cluster, name string, args ...string) contender {
	return contender{
		name:    name,
		daemons: func() []int { return []int{c.Pid("rm-1"), c.Pid("node-1")} },
		warmUp:  true,
		run:     func() { c.MustRun(args...) },
		settle: func() {
			c.AwaitIdle()
			time.Sleep(restocking)
		},
	}
}

// latestApp is the application that was submitted last.
func latestApp(c *harness.Cluster) *heddlev1.Application {
	return c.App(slices.MaxFunc(c.Apps(true), func(a, b *heddlev1.Application) int { return strings.Compare(a.GetId(), b.GetId()) }).GetId())
}

// hadTasks returns a check of how many tasks each stage of the latest job had.
func hadTasks(c *harness.Cluster, want ...int) func() {
	return func() {
		var got []int
		for _, stage := range latestApp(c).GetSummary().GetStages() {
			got = append(got, int(stage.GetTasks()))
		}
		if !slices.Equal(got, want) {
			c.T.Fatalf("the job's stages had %v tasks, not %v", got, want)
		}
	}
}
