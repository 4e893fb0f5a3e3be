//go:build integration

package deploy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

// firstRelease is the commit of release 0.1.0.
const firstRelease = "eb8fe23"

// A mixedCluster has services, clients and so ApplicationMasters of two builds.
type mixedCluster struct {
	*harness.Cluster
	old, current string
	jobs         int
}

// startJobs starts one of each build, and returns a wait for their right output.
func (c *mixedCluster) startJobs(mapper string) (wait func()) {
	clients := map[string]*harness.Command{}
	for _, binary := range []string{c.old, c.current} {
		c.jobs++
		out := fmt.Sprint("out-", c.jobs)
		clients[out] = c.WithBinary(binary).Start("mr", "streaming", "--memory=128MiB", "--cpus=0.1", "--speculate=false",
			"-input", "in", "-output", out, "-mapper", mapper, "-reducer", "cat")
	}
	return func() {
		c.T.Helper()
		for out, client := range clients {
			client.MustSucceed()
			if c.Output(out) != "a\t1\nb\t2\n" {
				c.T.Errorf("%s is %q", out, c.Output(out))
			}
		}
	}
}

func (c *mixedCluster) wantWarning(finding string) {
	c.T.Helper()
	c.Await("every service to be up", func() bool { return c.Run("doctor").Code == 0 })
	wantDiagnosis(c.Sandbox, "--cluster="+c.ClientFile(), 0, "warning "+finding)
}

func TestClusterOfTheFirstReleaseIsUpgradedUnderJobs(t *testing.T) {
	s := harness.New(t)
	c := &mixedCluster{old: harness.BuildCommit(t, firstRelease, "0.1.0"), current: s.Binary}
	c.Cluster = s.WithBinary(c.old).StartDev(harness.DevOptions{ResourceManagers: 3, Nodes: 2})
	c.Write("in/a", "a\t1\n")
	c.Write("in/b", "b\t2\n")
	c.MustRun("queue", "apply", c.Write("queues.yaml", "queues: [{name: default}, {name: night, guarantee: 25%}]"))
	for _, user := range []string{"grace", "mallory"} {
		c.MustRun("issue", "user", user, user, "--config", c.ConfigFile("rm-1"))
	}
	c.MustRun("revoke", "user", "mallory")
	job := []string{
		"mr", "streaming", "--queue=night", "--submit-key=daily", "-input", "in", "-output", "daily", "-mapper", "sh -c 'echo noted >&2; cat'",
	}
	finished := c.Detach(job...)
	c.MustRun("app", "wait", finished)

	wantIntact := func() {
		t.Helper()
		now := c.WithBinary(c.current)
		app := c.App(finished)
		if app.GetState() != heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED || app.GetQueue() != "night" {
			t.Errorf("the finished job is %v", app)
		}
		if report, err := c.Client.Report(t.Context(), finished, 0); err != nil || len(report.GetAttempts()) == 0 {
			t.Errorf("its report is %v: %v", report, err)
		}
		for says, command := range map[string][]string{
			"noted": {"app", "logs", finished}, "guarantee: 25%": {"queue", "export"}, "mallory": {"revoke", "list"},
			finished: {"app", "list", "--all", "--cluster=grace/client.yaml"},
		} {
			c.Await(fmt.Sprint(command, " to say ", says), func() bool { return strings.Contains(now.Run(command...).Stdout, says) })
		}
		if result := now.Run("app", "list", "--cluster=mallory/client.yaml", "--patience=1s"); result.Code == 0 {
			t.Errorf("a revoked user is let in: %v", result)
		}
	}
	restart := func(binary, name string) {
		t.Helper()
		c.RestartFrom(binary, name)
		c.Await(name+" to follow", func() bool {
			return slices.ContainsFunc(c.Status().GetResourceManagers(), func(rm *heddlev1.ResourceManager) bool {
				return rm.GetName() == name && rm.GetReachable() && !rm.GetJoining() && (rm.GetRelease() == "0.1.0") == (binary == c.old)
			})
		})
	}

	c.Write("began/.keep", "")
	awaitLong := c.startJobs(fmt.Sprintf("sh -c 'touch %s/$$; until [ -e %s ]; do sleep 0.5; done; cat'", c.Path("began"), c.Path("go")))
	const longMaps = 4
	began := func() int { return len(c.Files("began")) - 1 }
	c.Await("the long maps to begin", func() bool { return began() == longMaps })

	restart(c.current, "rm-1")
	c.startJobs("cat")()
	// A node may state GPUs to either release, but none is counted or granted before the upgrade.
	settings := c.Read(c.ConfigFile("node-1"))
	c.Write(c.ConfigFile("node-1"), settings+"\ngpus: [0, 1]\n")
	defer c.Write(c.ConfigFile("node-1"), settings) // The old heddle dev reads it as it stops.
	c.RestartFrom(c.current, "node-1")
	useGPUs := func() harness.Result {
		return c.WithBinary(c.current).Run("run", "--gpus=2", "--memory=64MiB", "--cpus=0.1", "--", "printenv", "CUDA_VISIBLE_DEVICES")
	}
	wantNoGPUs := func() {
		t.Helper()
		wantRefused(t, useGPUs(), "run heddle cluster upgrade")
		if capacity := c.Status().GetCapacity(); capacity.GetGpus() != 0 {
			t.Errorf("before the upgrade the cluster has %v", capacity)
		}
	}
	c.MustRun("node", "resize", "node-1", "--memory=3GiB")
	if c.Leader() == "rm-1" {
		c.wantWarning("releases node node-2: it runs 0.1.0")
	} else {
		c.wantWarning("releases node node-1: and the leader 0.1.0")
	}
	c.startJobs("cat")()
	restart(c.current, "rm-2")
	wantRefused(t, c.Run("cluster", "upgrade"), "rm-3 runs release")

	// With the last old voter down, the leader is new.
	c.Kill("rm-3")
	useNewCommand := func() harness.Result { return c.WithBinary(c.current).Run("revoke", "allow-proxies", "mallory") }
	wantRefused(t, useNewCommand(), "run heddle cluster upgrade")
	wantRefused(t, c.Run("cluster", "upgrade"), "rm-3 does not answer")
	wantNoGPUs()
	c.startJobs("cat")()
	restart(c.old, "rm-3")

	// Until the upgrade is finished, a ResourceManager can go back, and lead.
	restart(c.old, "rm-1")
	c.Kill("rm-2")
	wantIntact()
	wantNoGPUs()
	c.startJobs("cat")()
	for _, name := range []string{"rm-2", "rm-3", "rm-1"} {
		restart(c.current, name)
	}
	c.RestartFrom(c.current, "node-2")
	c.startJobs("cat")()
	c.wantWarning("releases the cluster: keeps its old format")
	wantRefused(t, useNewCommand(), "run heddle cluster upgrade")
	format := c.Status().GetFormat()
	c.WithBinary(c.current).MustRun("cluster", "upgrade")
	if now := c.Status().GetFormat(); format != 1 || now <= format {
		t.Errorf("the format went from %d to %d", format, now)
	}
	if result := useNewCommand(); result.Code != 0 {
		t.Errorf("after the upgrade the new command gives %v", result)
	}
	wantGPUs := func() {
		t.Helper()
		if result := useGPUs(); result.Code != 0 || !strings.Contains(result.Stdout, "0,1") {
			t.Errorf("after the upgrade a run with GPUs gives %v", result)
		}
	}
	wantGPUs()
	c.Await("all to have stored the new format", func() bool { return c.WithBinary(c.current).Run("doctor").Code == 0 })
	c.Kill("rm-1")
	wantRefused(t, c.WithBinary(c.old).Run("resourcemanager", "--config", c.ConfigFile("rm-1")), "a newer release of Heddle wrote it")
	// From here nothing is committed without the data that was refused.
	restart(c.current, "rm-1")
	c.Kill("rm-2")
	wantIntact()
	wantGPUs()
	c.Write("go", "")
	awaitLong()
	if began() != longMaps {
		t.Errorf("the %d long maps began %d times", longMaps, began())
	}
	if again := c.WithBinary(c.current).Detach(job...); again != finished {
		t.Errorf("a retry of %s became %s", finished, again)
	}
	for _, name := range []string{"rm-1", "rm-2", "rm-3"} {
		if aside := c.Files(c.Path(c.DevDir, name, "data")); slices.ContainsFunc(aside,
			func(f string) bool { return strings.HasPrefix(f, "lost-") }) {
			t.Errorf("%s has set its data aside: %q", name, aside)
		}
	}
	c.Await("the store to record all three", func() bool { return len(c.Files(c.Path(c.DevDir, "store", "members"))) == 3 })
}
