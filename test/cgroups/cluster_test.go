//go:build integration && linux

package cgroups

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
)

const (
	cgroups     = "/sys/fs/cgroup"
	serviceUser = 1000
	patience    = 2 * time.Minute
)

// A cluster is a ResourceManager and one NodeManager, which runs as an ordinary
// user in a group that is set up as systemd does for Delegate=yes.
type cluster struct {
	*testing.T
	dir, group string
	config     nodemanager.Config
	client     *api.Client
	node       *exec.Cmd
	// asRoot starts the NodeManager as root instead.
	asRoot bool

	master *api.Master
	grants []*heddlev1.Grant
	exits  map[uint64]*heddlev1.Exit
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{
		T: t, dir: "/tmp/" + filepath.Base(t.Name()), group: filepath.Join(cgroups, filepath.Base(t.Name())), exits: map[uint64]*heddlev1.Exit{},
	}
	must(t, os.Mkdir(c.dir, 0o755), os.Chown(c.dir, serviceUser, serviceUser), os.Mkdir(c.group, 0o755))
	for _, name := range []string{".", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads"} {
		must(t, os.Chown(filepath.Join(c.group, name), serviceUser, serviceUser))
	}
	t.Cleanup(func() { must(t, os.WriteFile(filepath.Join(c.group, "cgroup.kill"), []byte("1"), 0)) })

	ca := identitytest.New(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	addresses := []string{listener.Addr().String()}
	rm := resourcemanager.Config{
		Credentials: ca.File(identity.Identity{Role: identity.ResourceManager, Name: "rm-1"}), Authority: ca.AuthorityFile(),
		DataDir: t.TempDir(), Store: c.path("store"), Listener: listener, NodeTimeout: patience, Logger: slog.New(slog.DiscardHandler),
	}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := resourcemanager.Run(ctx, rm); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() { stop(); running.Wait() })
	c.client, err = api.Dial(
		api.ClientConfig{ResourceManagers: addresses, Credentials: ca.File(identity.Identity{Role: identity.User, Name: "ada"})})
	must(t, err, os.WriteFile(c.path("node.pem"), ca.IssuePEM(identity.Identity{Role: identity.Node, Name: "node-1"}), 0o644))
	t.Cleanup(func() { c.client.Close() })
	c.config = nodemanager.Config{
		ResourceManagers: addresses, Credentials: c.path("node.pem"), Store: rm.Store, StateDir: c.path("state"),
		Listen: "127.0.0.1:0", Memory: 2 * units.GiB, CPUs: 8 * units.CPU, Health: nodemanager.HealthConfig{MinFree: 64 * units.KiB},
		Users: nodemanager.UsersConfig{RunAs: "self"},
	}
	return c
}

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

func (c *cluster) markDelegated() {
	must(c.T, syscall.Setxattr(c.group, "user.delegate", []byte("1"), 0))
}

// inGroup returns a program that will start in a group, as the service's user.
func (c *cluster) inGroup(group string, args ...string) *exec.Cmd {
	dir, err := os.Open(group)
	must(c.T, err)
	c.Cleanup(func() { dir.Close() })
	command := exec.Command(self, args...)
	command.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(dir.Fd())}
	if !c.asRoot {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: serviceUser, Gid: serviceUser}
	}
	return command
}

func (c *cluster) nodeCommand(group string) *exec.Cmd {
	must(c.T, configfile.Save(c.path("node.yaml"), c.config), os.Chmod(c.path("node.yaml"), 0o644))
	return c.inGroup(group, "node", c.path("node.yaml"))
}

// startNode returns the node as the ResourceManager shows it.
func (c *cluster) startNode(group string) *heddlev1.Node {
	node := c.nodeCommand(group)
	node.Stderr = c.Output()
	must(c.T, node.Start())
	c.node = node
	c.Cleanup(func() { _, _ = node.Process.Kill(), node.Wait() })
	var nodes []*heddlev1.Node
	c.eventually("the node has joined", func() bool {
		nodes, _ = c.client.Nodes(c.Context())
		return len(nodes) == 1
	})
	return nodes[0]
}

// start brings up the node under cgroup isolation, and makes the test an ApplicationMaster.
func (c *cluster) start() {
	c.markDelegated()
	if mode := c.startNode(c.group).GetIsolation(); mode != "cgroup" {
		c.Fatalf("the isolation is %q", mode)
	}
	_, err := c.client.Submit(c.Context(), &heddlev1.ApplicationSpec{
		Name: "guest", Master: &heddlev1.Launch{Command: []string{self, "wait", c.path("master")}},
		MasterResources: units.Resources(64*units.MiB, 0), LargestContainer: units.Resources(512*units.MiB, 4*units.CPU),
	})
	must(c.T, err)
	c.Setenv("HEDDLE_CONTAINER", c.announced("master").context)
	container, err := api.CurrentContainer()
	must(c.T, err)
	c.master, err = api.ConnectMaster(c.Context(), container)
	must(c.T, err)
	c.Cleanup(func() { _, _ = c.master.Close(), container.Close() })
}

func (c *cluster) takeEvents() {
	for _, event := range c.master.Take() {
		if grant := event.GetGranted(); grant != nil {
			c.grants = append(c.grants, grant)
		}
		if exit := event.GetEnded(); exit != nil {
			c.exits[exit.GetContainerId()] = exit
		}
	}
}

// run starts one of the guest's programs in a new container.
func (c *cluster) run(memory units.Bytes, cpus units.CPUs, args ...string) uint64 {
	return c.runIn(units.Resources(memory, cpus), args...)
}

func (c *cluster) runIn(size *heddlev1.Resources, args ...string) uint64 {
	had := len(c.grants)
	c.master.Request([]*heddlev1.ContainerRequest{{Id: uint32(had + 1), Resources: size, Count: 1}}, nil)
	c.eventually("a container is granted", func() bool { c.takeEvents(); return len(c.grants) > had })
	must(c.T, c.master.Start(c.Context(), c.grants[had], &heddlev1.Launch{Command: append([]string{self}, args...)}))
	return c.grants[had].GetContainer().GetId()
}

// wantExit also checks that the container's group has gone.
func (c *cluster) wantExit(id uint64, cause heddlev1.ExitCause, words ...string) *heddlev1.Exit {
	c.Helper()
	c.eventually("the container has ended", func() bool { c.takeEvents(); return c.exits[id] != nil })
	exit := c.exits[id]
	if exit.GetCause() != cause {
		c.Fatalf("got the exit %v, want %v", exit, cause)
	}
	wantWords(c.T, exit.GetDiagnostics(), words...)
	if _, err := os.Stat(c.groupOf(id)); err == nil {
		c.Errorf("%s is left over", c.groupOf(id))
	}
	return exit
}

func (c *cluster) groupOf(id uint64) string {
	return fmt.Sprintf("%s/heddle-node-1/container-%d", c.group, id)
}

// cpuOf is what a container has used so far.
func (c *cluster) cpuOf(id uint64) time.Duration {
	microseconds, err := strconv.Atoi(strings.Fields(c.read(c.groupOf(id) + "/cpu.stat"))[1])
	must(c.T, err)
	return time.Duration(microseconds) * time.Microsecond
}

func (c *cluster) read(path string) string {
	data, err := os.ReadFile(path)
	must(c.T, err)
	return strings.TrimSpace(string(data))
}

type announcement struct {
	pid, parent int
	context     string
}

func (c *cluster) announced(name string) (a announcement) {
	c.Helper()
	c.eventually(name+" has started", func() bool {
		data, _ := os.ReadFile(c.path(name))
		n, _ := fmt.Sscan(string(data), &a.pid, &a.parent, &a.context)
		return n >= 2
	})
	return a
}

// release lets the program that announced itself under name end.
func (c *cluster) release(name string) { must(c.T, os.WriteFile(c.path(name+".go"), nil, 0o644)) }

func (c *cluster) eventually(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			c.Fatalf("still waiting until %s", what)
		}
	}
}

// layout lists every group with the controllers that it hands down.
func (c *cluster) layout() map[string]string {
	groups := map[string]string{}
	must(c.T, filepath.WalkDir(cgroups, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			groups[path] = c.read(path + "/cgroup.subtree_control")
		}
		return err
	}))
	return groups
}

func wantWords(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q lacks %q", text, word)
		}
	}
}
