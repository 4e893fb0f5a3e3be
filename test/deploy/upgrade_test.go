//go:build integration

package deploy

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/harness"
)

// buildNext stands in for the next release. It is a protocol and a format ahead,
// and the command that changes a node is new in it.
func buildNext(t *testing.T) string {
	const set = " -X github.com/heddle/heddle/internal/version."
	path := filepath.Join(t.TempDir(), "heddle")
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags", "-s -w"+set+"release=next"+set+"rehearsal=update_node", "-o", path, "./cmd/heddle")
	build.Dir, build.Env = harness.Root(t), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return path
}

// A mixedCluster has services, clients and so ApplicationMasters of two builds.
type mixedCluster struct {
	*harness.Cluster
	this, next string
	jobs       int
}

// startJobs starts one of each build, and returns a wait for their right output.
func (c *mixedCluster) startJobs(mapper string) (wait func()) {
	clients := map[string]*harness.Command{}
	for _, binary := range []string{c.this, c.next} {
		c.jobs++
		out := fmt.Sprint("out-", c.jobs)
		clients[out] = c.WithBinary(binary).Start("mr", "streaming", "--memory=128MiB", "--cpus=0.1", "--speculate=false",
			"-input", "in", "-output", out, "-mapper", mapper, "-reducer", "cat")
	}
	return func() {
		c.T.Helper()
		for out, client := range clients {
			if client.MustSucceed(); c.Output(out) != "a\t1\nb\t2\n" {
				c.T.Errorf("%s is %q", out, c.Output(out))
			}
		}
	}
}

func (c *mixedCluster) restartManager(binary, name string) {
	c.T.Helper()
	c.RestartFrom(binary, name)
	c.Await(name+" to follow", func() bool {
		return slices.ContainsFunc(c.Status().GetResourceManagers(), func(rm *heddlev1.ResourceManager) bool {
			return rm.GetName() == name && rm.GetReachable() && (rm.GetRelease() == "next") == (binary == c.next)
		})
	})
}

func (c *mixedCluster) wantWarning(finding string) {
	c.T.Helper()
	c.Await("every service to be up", func() bool { return c.Run("doctor").Code == 0 })
	wantDiagnosis(c.Sandbox, "--cluster="+c.ClientFile(), 0, "warning "+finding)
}

func TestTwoBuildsWorkTogetherThroughAnUpgrade(t *testing.T) {
	s := harness.New(t)
	c := &mixedCluster{this: s.Binary, next: buildNext(t)}
	c.Cluster = s.StartDev(harness.DevOptions{ResourceManagers: 3, Nodes: 2})
	c.Write("in/a", "a\t1\n")
	c.Write("in/b", "b\t2\n")
	c.Write("began/.keep", "")
	awaitLong := c.startJobs(fmt.Sprintf("sh -c 'touch %s/$$; until [ -e %s ]; do sleep 0.5; done; cat'", c.Path("began"), c.Path("go")))
	const longMaps = 4
	began := func() int { return len(c.Files("began")) - 1 }
	c.Await("the long maps to begin", func() bool { return began() == longMaps })
	format := c.Status().GetFormat()
	useNewCommand := func() harness.Result { return c.Run("node", "label", "node-1", "gpu") }

	c.RestartFrom(c.next, "node-1")
	c.wantWarning("releases node node-1: it runs next")
	c.startJobs("cat")()
	c.restartManager(c.next, "rm-1")
	c.restartManager(c.next, "rm-2")
	wantRefused(t, c.Run("cluster", "upgrade"), "rm-3 runs release")

	// With the last old voter down, the leader is new.
	c.Kill("rm-3")
	wantRefused(t, useNewCommand(), "run heddle cluster upgrade")
	wantRefused(t, c.Run("cluster", "upgrade"), "rm-3 does not answer")
	c.startJobs("cat")()

	// Until the upgrade is finished, the old build reads all that the new one wrote.
	c.restartManager(c.this, "rm-3")
	c.restartManager(c.this, "rm-1")
	c.Kill("rm-2")
	c.startJobs("cat")()
	for _, name := range []string{"rm-2", "rm-1", "rm-3"} {
		c.restartManager(c.next, name)
	}
	c.RestartFrom(c.next, "node-2")
	c.wantWarning("releases the cluster: keeps its old format")
	wantRefused(t, useNewCommand(), "run heddle cluster upgrade")
	c.MustRun("cluster", "upgrade")
	if result := useNewCommand(); result.Code != 0 || c.Status().GetFormat() != format+1 {
		t.Fatalf("the format is %d, and the new command gives %v", c.Status().GetFormat(), result)
	}

	c.Kill("rm-1")
	wantRefused(t, c.Run("resourcemanager", "--config", c.ConfigFile("rm-1")), "a newer release of Heddle wrote it")
	// From here nothing is committed without the data that was refused.
	c.restartManager(c.next, "rm-1")
	c.Kill("rm-2")
	c.Write("go", "")
	if awaitLong(); began() != longMaps {
		t.Errorf("the %d long maps began %d times", longMaps, began())
	}
}
