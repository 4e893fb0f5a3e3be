package harness

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/nodemanager"
)

// DevOptions shape a cluster. The zero value is the smallest useful one: a
// ResourceManager, and a node of 2GiB and 2 CPUs.
type DevOptions struct {
	ResourceManagers, Nodes int
	NodeMemory, NodeCPUs    string
	// RMSettings and NodeSettings are YAML to add to each service's configuration.
	RMSettings, NodeSettings string
	// YARN turns the YARN front on.
	YARN bool
}

// NoNodes is a value for DevOptions.Nodes.
const NoNodes = -1

// A Cluster is a running "heddle dev", and a sandbox whose commands use it. Its
// services go by their names: rm-1, node-2 and so on.
type Cluster struct {
	View

	// owner is the sandbox of the test that the cluster lives as long as.
	owner     *Sandbox
	dev       *Command
	restarted map[string]*Command
}

// StartDev starts a cluster, which stops when the test ends. A test that fails
// shows the ends of the services' logs.
func (s *Sandbox) StartDev(options DevOptions) *Cluster {
	s.T.Helper()
	c := &Cluster{View: View{DevDir: s.Path("dev")}, owner: s, restarted: map[string]*Command{}}
	c.Sandbox = s.WithEnv("HEDDLE_CLUSTER=" + c.ClientFile())
	args := []string{
		"dev", "--dir", c.DevDir,
		"--rms", strconv.Itoa(cmp.Or(options.ResourceManagers, 1)), "--nodes", strconv.Itoa(max(0, cmp.Or(options.Nodes, 1))),
		"--node-memory", cmp.Or(options.NodeMemory, "2GiB"), "--node-cpus", cmp.Or(options.NodeCPUs, "2"),
	}
	if options.YARN {
		args = append(args, "--yarn")
	}
	for flag, settings := range map[string]string{"rm-settings": options.RMSettings, "node-settings": options.NodeSettings} {
		if settings != "" {
			args = append(args, "--"+flag, s.Write(filepath.Join("dev", flag+".yaml"), settings))
		}
	}
	c.dev = s.Start(args...)
	s.T.Cleanup(func() {
		if s.T.Failed() {
			c.showLogs()
		}
		c.For(s.T).Stop()
	})
	c.dev.AwaitStderr("is ready")
	var err error
	c.Client, err = cli.Dial(c.ClientFile())
	s.must(err)
	return c
}

// For returns the same cluster for use in a subtest.
func (c *Cluster) For(t testing.TB) *Cluster {
	derived := *c
	derived.Sandbox = c.Sandbox.For(t)
	return &derived
}

// ClientFile is the path of the cluster's client file.
func (c *Cluster) ClientFile() string { return filepath.Join(c.DevDir, "client.yaml") }

// ConfigFile is the path of a service's configuration.
func (c *Cluster) ConfigFile(name string) string { return filepath.Join(c.DevDir, name, "config.yaml") }

// Stop interrupts the cluster as Ctrl-C does, and checks that it ends cleanly.
func (c *Cluster) Stop() {
	c.T.Helper()
	if c.Client != nil {
		_ = c.Client.Close() // A second Stop finds it closed.
	}
	for _, service := range c.restarted {
		service.Signal(syscall.SIGKILL)
		service.Wait()
	}
	c.dev.Signal(syscall.SIGINT)
	c.dev.MustSucceed()
}

// Pid is the process id of a service.
func (c *Cluster) Pid(name string) int {
	c.T.Helper()
	if service, ok := c.restarted[name]; ok {
		return service.Pid()
	}
	pid, err := strconv.Atoi(strings.TrimSpace(c.Read(filepath.Join(c.DevDir, name, "pid"))))
	c.must(err)
	return pid
}

// Running reports whether a service's process is there, frozen or not.
func (c *Cluster) Running(name string) bool {
	if service, ok := c.restarted[name]; ok {
		return !service.Ended()
	}
	return !strings.Contains(c.dev.Stderr(), "\n"+name+" has ended")
}

// Signal signals a service, unless it has ended.
func (c *Cluster) Signal(name string, signal syscall.Signal) {
	c.T.Helper()
	if c.Running(name) {
		Process{Pid: c.Pid(name)}.Signal(signal)
	}
}

// Kill ends a service with SIGKILL. A node's containers run on.
func (c *Cluster) Kill(name string) {
	c.T.Helper()
	c.Signal(name, syscall.SIGKILL)
	c.Await(name+" to end", func() bool { return !c.Running(name) })
}

// Freeze stops a service with SIGSTOP.
func (c *Cluster) Freeze(name string) { c.Signal(name, syscall.SIGSTOP) }

// Thaw undoes Freeze.
func (c *Cluster) Thaw(name string) { c.Signal(name, syscall.SIGCONT) }

// Restart starts a service again from its configuration, killing it first if
// need be. It does not wait for the service to be ready.
func (c *Cluster) Restart(name string) {
	c.T.Helper()
	c.RestartFrom(c.owner.Binary, name)
}

// RestartFrom is Restart with another build of heddle.
func (c *Cluster) RestartFrom(binary, name string) {
	c.T.Helper()
	c.Kill(name)
	c.startService(binary, name)
}

// AddUser makes a user who is no admin, and returns the path of their client file.
func (c *Cluster) AddUser(name string) string {
	c.T.Helper()
	client, err := api.LoadClientConfig(c.ClientFile())
	c.must(err)
	client.Credentials = c.issue(identity.User, name, name+".pem")
	c.must(configfile.Save(c.Path(name+".yaml"), client))
	return c.Path(name + ".yaml")
}

func (c *Cluster) issue(role identity.Role, name, file string) (path string) {
	c.T.Helper()
	authority, err := identity.LoadAuthority(filepath.Join(c.DevDir, "authority.pem"))
	c.must(err)
	credentials, err := authority.Issue(identity.Identity{Role: role, Name: name}, 24*time.Hour)
	c.must(err)
	return c.Write(file, string(credentials))
}

// AddNode starts one more node, of 2GiB and 2 CPUs. It does not wait for it to join.
func (c *Cluster) AddNode(name string) {
	c.T.Helper()
	client, err := api.LoadClientConfig(c.ClientFile())
	c.must(err)
	config := nodemanager.Config{
		ResourceManagers: client.ResourceManagers,
		Credentials:      c.issue(identity.Node, name, filepath.Join(c.DevDir, name, "credentials.pem")),
		Store:            filepath.Join(c.DevDir, "store"),
		StateDir:         filepath.Join(c.DevDir, name, "data"),
		Listen:           "127.0.0.1:0",
		Users:            nodemanager.UsersConfig{RunAs: "self"},
		Memory:           2 * units.GiB,
		CPUs:             2 * units.CPU,
	}
	c.must(configfile.Save(c.ConfigFile(name), config))
	c.startService(c.owner.Binary, name)
	c.owner.T.Cleanup(func() {
		c.For(c.owner.T).Kill(name)
		c.owner.must(nodemanager.StopContainers(config))
	})
}

func (c *Cluster) startService(binary, name string) {
	c.T.Helper()
	service := "nodemanager"
	if strings.HasPrefix(name, "rm-") {
		service = "resourcemanager"
	}
	// The shell appends to the service's log and then makes way for it.
	c.restarted[name] = c.owner.WithBinary("sh").Start("-c", `exec "$@" >>"$0" 2>&1`,
		filepath.Join(c.DevDir, name, "log"), binary, service, "--config", c.ConfigFile(name))
}

func (c *Cluster) showLogs() {
	for _, name := range c.Files(c.DevDir) {
		if service, file := filepath.Split(name); file == "log" && strings.Count(service, "/") == 1 {
			c.owner.T.Logf("the end of %s:\n%s", name, tail(c.owner.Read(filepath.Join(c.DevDir, name))))
		}
	}
}
