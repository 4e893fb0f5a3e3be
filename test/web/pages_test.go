//go:build integration

package web

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

// A visit is a signed-in browser at a cluster of three ResourceManagers and three nodes.
type visit struct {
	*browser
	c *harness.Cluster
	// site is that of the ResourceManager called rm, which did not lead at the start.
	site, rm string
}

func (v visit) goTo(path string) {
	v.open(v.site + path)
	v.find("#signout")
}

func (v visit) link(args ...string) string {
	return strings.TrimSpace(v.c.MustRun(append([]string{"ui", "--print", "--resourcemanager", v.rm}, args...)...).Stdout)
}

// detachRun starts a small command, which ends with the test.
func (v visit) detachRun(args ...string) string {
	id := strings.TrimSpace(v.c.MustRun(append([]string{"run", "--detach", "--cpus=0.1", "--memory=64MiB"}, args...)...).Stdout)
	v.T.Cleanup(func() { v.c.Run("app", "kill", id) })
	return id
}

// The cases share a cluster, so those that harm it come last. Each can run alone.
func TestPagesInABrowser(t *testing.T) {
	t.Parallel()
	c := harness.New(t).StartDev(harness.DevOptions{ResourceManagers: 3, Nodes: 3})
	c.MustRun("queue", "apply", c.Write("queues.yaml", queueTree))
	rm := follower(c)
	first := visit{startBrowser(c.Sandbox), c, rm.GetHttpUrl(), rm.GetName()}
	first.open(first.site)
	first.awaitText("h1", "Sign in")
	first.inspect("signin", "body")
	first.open(first.link())
	first.awaitText("h1", "Overview")

	for _, test := range []struct {
		name string
		run  func(visit)
	}{
		{"job", followJob},
		{"pipeline", followPipeline},
		{"skew", showSkew},
		{"tasks", showTasks},
		{"traceback", showTraceback},
		{"many tasks", drawManyTasks},
		{"focus", keepFocus},
		{"selection", keepSelection},
		{"queues", showQueues},
		{"usage", showUsage},
		{"addresses", followAddresses},
		{"long lists", showLongLists},
		{"node loss", loseNode},
		{"failover", loseResourceManagers},
		{"certificate", trustCertificate},
	} {
		t.Run(test.name, func(t *testing.T) {
			v := visit{&browser{c.Sandbox.For(t), first.url}, c.For(t), first.site, first.rm}
			v.resize(desktop)
			test.run(v)
		})
	}
}
