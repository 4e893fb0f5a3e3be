//go:build integration

package deploy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

func TestReplacingTheSigningKeyDisturbsNoJob(t *testing.T) {
	c := harness.New(t).StartDev(harness.DevOptions{ResourceManagers: 3})
	c.Write("in", "warp\n")
	// A job's mapper waits until the file of its name exists.
	start := func(name string) (id string) {
		id = c.Detach("mr", "streaming", "--memory=128MiB", "--cpus=0.5", "-input",
			"in", "-output", name+".out", "-cmdenv", "T="+c.Path(name), "-reducer", "cat",
			"-mapper", `sh -c 'touch "$T.began"; until test -e "$T"; do sleep 0.1; done; cat'`)
		c.Await(name+" to begin", func() bool { return c.Exists(name + ".began") })
		return id
	}
	finish := func(name, id string) {
		c.Write(name, "")
		c.MustRun("app", "wait", id)
		app := harness.JSON[struct{ Attempt int }](c.Sandbox, "app", "status", id)
		if got := c.Output(name + ".out"); got != "warp\t\n" || app.Attempt != 1 {
			t.Fatalf("%s wrote %q, in attempt %d", name, got, app.Attempt)
		}
	}
	step := func(name string) {
		const renewal = "dev/node-1/data/credentials.pem"
		before := ""
		if c.Exists(renewal) {
			before = c.Read(renewal)
		}
		keys := strings.TrimSpace(c.MustRun("authority", name, "--config", c.ConfigFile("rm-1")).Stdout)
		for i := range 3 {
			c.Await(keys, func() bool { return strings.Contains(c.Read(fmt.Sprintf("dev/rm-%d/log", i+1)), keys) })
		}
		c.Await("the node's renewal", func() bool { return c.Exists(renewal) && c.Read(renewal) != before })
	}

	first := start("first")
	step("add-key")
	step("use-key")
	second := start("second")
	keys := c.Read("dev/authority.pem")
	if early := c.Run("authority", "retire-key", "--config", c.ConfigFile("rm-1")); early.Code == 0 || c.Read("dev/authority.pem") != keys ||
		!strings.Contains(early.Stderr, first+" was submitted before use-key") || strings.Contains(early.Stderr, second) {
		t.Fatalf("retiring the key of a running job gives %v", early)
	}
	finish("first", first)
	stale := c.Write("stale/user.pem", c.Read("dev/user.pem"))
	c.Write("stale/client.yaml", strings.ReplaceAll(c.Read(c.ClientFile()), c.Path("dev/user.pem"), stale))
	c.MustRun("cluster", "status", "--cluster=stale/client.yaml")
	wantDiagnosis(c.Sandbox, "--cluster="+c.ClientFile(), 0, "warning certificates the cluster: being replaced")
	c.MustRun("renew")
	step("retire-key")
	if result := c.Run("cluster", "status", "--cluster=stale/client.yaml", "--patience=1s"); result.Code == 0 ||
		!strings.Contains(result.Stderr, "has been retired") || strings.Contains(result.Stderr, "leading") {
		t.Errorf("credentials from the retired key give %v", result)
	}
	c.Write("third", "")
	finish("third", start("third"))
	wantDiagnosis(c.Sandbox, "--cluster=stale/client.yaml", 1, "failure certificates "+stale+": has been retired")

	// The files that the services were first given come from the retired key too.
	for _, name := range []string{"node-1", "rm-1", "rm-2"} {
		c.Restart(name)
	}
	finish("second", second)
}
