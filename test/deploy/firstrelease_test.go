//go:build integration

package deploy

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/harness"
)

// firstRelease is the commit of release 0.1.0.
const firstRelease = "eb8fe23"

func TestClusterOfTheFirstReleaseIsUpgradedUnderJobs(t *testing.T) {
	s := harness.New(t)
	c := &mixedCluster{this: harness.BuildCommit(t, firstRelease, "0.1.0"), next: s.Binary}
	c.Cluster = s.WithBinary(c.this).StartDev(harness.DevOptions{ResourceManagers: 3, Nodes: 2})
	c.Write("in/a", "a\t1\n")
	c.Write("in/b", "b\t2\n")
	c.MustRun("queue", "apply", c.Write("queues.yaml", "queues: [{name: default}, {name: night, guarantee: 25%}]"))
	for _, user := range []string{"grace", "mallory"} {
		c.MustRun("issue", "user", user, user, "--config", c.ConfigFile("rm-1"))
	}
	c.MustRun("revoke", "user", "mallory")
	job := []string{"mr", "streaming", "--queue=night", "--submit-key=daily", "-input", "in", "-output", "daily", "-mapper", "sh -c 'echo noted >&2; cat'"}
	finished := c.Detach(job...)
	c.MustRun("app", "wait", finished)

	wantIntact := func() {
		t.Helper()
		now := c.WithBinary(c.next)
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
				return rm.GetName() == name && rm.GetReachable() && !rm.GetJoining() && (rm.GetRelease() == "0.1.0") == (binary == c.this)
			})
		})
	}

	c.Write("began/.keep", "")
	awaitLong := c.startJobs(fmt.Sprintf("sh -c 'touch %s/$$; until [ -e %s ]; do sleep 0.5; done; cat'", c.Path("began"), c.Path("go")))
	const longMaps = 4
	began := func() int { return len(c.Files("began")) - 1 }
	c.Await("the long maps to begin", func() bool { return began() == longMaps })

	restart(c.next, "rm-1")
	c.startJobs("cat")()
	c.RestartFrom(c.next, "node-1")
	c.startJobs("cat")()
	restart(c.next, "rm-2")
	c.startJobs("cat")()

	// Until the upgrade is finished, a ResourceManager can go back, and lead.
	restart(c.this, "rm-1")
	c.Kill("rm-2")
	wantIntact()
	for _, name := range []string{"rm-2", "rm-3", "rm-1"} {
		restart(c.next, name)
	}
	c.RestartFrom(c.next, "node-2")
	c.startJobs("cat")()
	format := c.Status().GetFormat()
	c.WithBinary(c.next).MustRun("cluster", "upgrade")
	if now := c.Status().GetFormat(); format != 1 || now <= format {
		t.Errorf("the format went from %d to %d", format, now)
	}
	wantIntact()
	c.Write("go", "")
	awaitLong()
	if began() != longMaps {
		t.Errorf("the %d long maps began %d times", longMaps, began())
	}
	if again := c.WithBinary(c.next).Detach(job...); again != finished {
		t.Errorf("a retry of %s became %s", finished, again)
	}
	for _, name := range []string{"rm-1", "rm-2", "rm-3"} {
		if aside := c.Files(c.Path(c.DevDir, name, "data")); slices.ContainsFunc(aside, func(f string) bool { return strings.HasPrefix(f, "lost-") }) {
			t.Errorf("%s has set its data aside: %q", name, aside)
		}
	}
	c.Await("the store to record all three", func() bool { return len(c.Files(c.Path(c.DevDir, "store", "members"))) == 3 })
}
