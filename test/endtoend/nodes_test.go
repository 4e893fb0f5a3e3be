package endtoend

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/test/internal/harness"
)

func TestANodeIsRetiredWhileWorkGoesOn(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	service := strings.TrimSpace(c.MustRun("run", "--restart", "--detach", "--cpus=0.1", "--memory=64MiB", "sh", "-c",
		fmt.Sprintf("pwd >>%q; exec sleep 600", c.Write("started", ""))).Stdout)
	c.Write("in", "b\na\n")
	job := c.Start("mr", "streaming", "-D", "mapreduce.reduce.maxattempts=1", "-input", "in", "-output", "out", "-mapper", "cat",
		"-reducer", "sh "+c.Write("reduce.sh", fmt.Sprintf("case $PWD in */node-1/*) touch %q; sleep 600; esac; cat", c.Path("stuck"))))
	c.Await("both to run", func() bool { return c.Exists("stuck") && c.Read("started") != "" })
	c.AddNode("node-2")

	c.MustRun("node", "drain", "node-1")
	c.Await("the service to move", func() bool { return strings.Contains(c.Read("started"), "/node-2/") })
	if node := c.Nodes()[0]; node.GetState() != heddlev1.NodeState_NODE_STATE_DRAINING || job.Ended() {
		t.Fatalf("the drain has not waited for the job: %v", node)
	}
	c.MustRun("node", "drain", "node-1", "--deadline=100ms", "--wait")
	if changes := strings.Count(c.Read("dev/rm-1/log"), "action=UpdateNode"); changes != 2 {
		t.Errorf("two drains left %d audit lines", changes)
	}
	if result := c.Run("node", "remove", "node-1"); !strings.Contains(result.Stderr, "stop its NodeManager") {
		t.Errorf("removing a node that is up gave %v", result)
	}
	c.Kill("node-1")
	c.Await("the removal", func() bool { return strings.Contains(c.Run("node", "remove", "node-1").Stderr, "is removed") })
	job.MustSucceed()
	if got := c.Output("out"); !slices.Equal(strings.Fields(got), []string{"a", "b"}) {
		t.Errorf("the output is %q", got)
	}
	if nodes, app := c.Nodes(), c.App(service); len(nodes) != 1 || app.GetMasterNode() != "node-2" {
		t.Errorf("the nodes are %v, and the service is %v", nodes, app)
	}
}

func TestServicesReloadTheirConfiguration(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{})
	user := c.App(strings.TrimSpace(c.MustRun("run", "--detach", "true").Stdout)).GetUser()
	logOf := func(name string) string { return c.Read("dev/" + name + "/log") }
	reload := func(name, config, answer string) {
		t.Helper()
		before := len(logOf(name))
		c.Write(c.ConfigFile(name), config)
		c.Signal(name, syscall.SIGHUP)
		c.Await(answer, func() bool { return strings.Contains(logOf(name)[before:], answer) })
	}
	original := c.Read(c.ConfigFile("rm-1"))
	asAda, drain := c.WithEnv("HEDDLE_ACT_FOR=ada"), []string{"node", "drain", "node-1"}
	refused := func(s *harness.Sandbox, reason string, args ...string) {
		t.Helper()
		c.Await(reason, func() bool { return strings.Contains(s.Run(args...).Stderr, reason) })
	}
	refused(asAda, "proxyUsers do not let", "app", "list")

	changed := strings.Replace(original, "- "+user+"\n", "- grace\n", 1) +
		fmt.Sprintf("proxyUsers: {%s: [ada]}\nlog: {level: error}\nlocalityWait: 2s\n", user)
	reload("rm-1", changed, "needRestart=localityWait\n")
	refused(c.Sandbox, "the admins of the ResourceManager rm-1 do not include "+user, "node", "return", "node-1")
	follower := asAda.Start("run", "--name=unlogged", "sh", "-c", "echo up >&2; sleep 600")
	follower.AwaitStderr("up\n")
	if strings.Contains(logOf("rm-1"), "name=unlogged") {
		t.Error("the level of the log has not changed")
	}

	reload("rm-1", original+"admin: [typo]\n", "keeping the configuration as it was")
	refused(c.Sandbox, "do not include "+user, drain...)
	reload("rm-1", original, "configuration reloaded")
	follower.AwaitStderr("proxyUsers do not let")
	c.MustRun(drain...)
	c.Await("the log's old level", func() bool { return strings.Contains(logOf("rm-1"), "node updated") })

	reload("node-1", c.Read(c.ConfigFile("node-1"))+"log: {level: debug}\n", `msg="configuration reloaded" changed=log`+"\n")
	reload("node-1", c.Read(c.ConfigFile("node-1")), `msg="configuration reloaded" changed=nothing`+"\n")
}
