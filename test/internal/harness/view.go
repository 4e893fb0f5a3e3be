package harness

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
)

// A View is what a test sees of a cluster that is laid out as "heddle dev" does it.
type View struct {
	*Sandbox
	// DevDir is the cluster's folder.
	DevDir string
	Client *api.Client
}

// OnNode returns the processes of a node's containers.
func (c *View) OnNode(name string) []Process {
	c.T.Helper()
	data := filepath.Join(c.DevDir, name, "data") + "/"
	return slices.DeleteFunc(c.Processes(), func(p Process) bool {
		return !strings.HasPrefix(p.Dir+"/", data) && !strings.Contains(p.Command, data)
	})
}

// Status returns the cluster's status, once there is a leader.
func (c *View) Status() *heddlev1.Cluster {
	c.T.Helper()
	return call(c, c.Client.Cluster)
}

// Leader is the name of the leading ResourceManager, once there is one.
func (c *View) Leader() string {
	c.T.Helper()
	return c.Status().GetLeader()
}

// Nodes lists the nodes.
func (c *View) Nodes() []*heddlev1.Node {
	c.T.Helper()
	return call(c, c.Client.Nodes)
}

// App returns an application's status.
func (c *View) App(id string) *heddlev1.Application {
	c.T.Helper()
	return call(c, func(ctx context.Context) (*heddlev1.Application, error) { return c.Client.Application(ctx, id) })
}

// Apps lists the applications.
func (c *View) Apps(includeEnded bool) []*heddlev1.Application {
	c.T.Helper()
	return call(c, func(ctx context.Context) ([]*heddlev1.Application, error) {
		return c.Client.Applications(ctx, includeEnded)
	})
}

// AwaitApp returns the first status of an application that meets a condition,
// and ends the test if the application settles without one.
func (c *View) AwaitApp(id, what string, holds func(*heddlev1.Application) bool) *heddlev1.Application {
	c.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	var last *heddlev1.Application
	for app, err := range c.Client.Watch(ctx, id) {
		if err != nil {
			continue
		}
		last = app
		if holds(app) {
			return app
		}
	}
	c.T.Fatalf("waited in vain for %s; the last status of %s is %v", what, id, last)
	return nil
}

// AwaitIdle waits until no container is granted, and none has a process.
func (c *View) AwaitIdle() {
	c.T.Helper()
	c.Await("the cluster to be idle", func() bool {
		return !slices.ContainsFunc(c.Nodes(), func(node *heddlev1.Node) bool {
			return node.GetContainers() > 0 || len(c.OnNode(node.GetRef().GetName())) > 0
		})
	})
}

func call[T any](c *View, ask func(context.Context) (T, error)) T {
	c.T.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	answer, err := ask(ctx)
	c.must(err)
	return answer
}
