package testbed

import (
	"cmp"
	"context"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/cluster/service"
	"github.com/heddle/heddle/nodemanager"
	"github.com/heddle/heddle/resourcemanager"
	"github.com/heddle/heddle/test/internal/harness"
)

// ShortTimeout is a liveness setting for tests that wait for it to pass.
const ShortTimeout = 4 * time.Second

// Options shape a cluster. By default it has one ResourceManager, and three nodes
// of 2GiB, one CPU and one disk.
type Options struct {
	ResourceManagers, Nodes, Disks int
	// DiskSize is by default enough for a few copies of the heddle binary.
	DiskSize units.Bytes
	// ResourceManager and Node are the settings that each service starts from.
	ResourceManager resourcemanager.Config
	Node            nodemanager.Config
}

// A Cluster belongs to the goroutine of its test.
type Cluster struct {
	harness.View
	ResourceManagers, NodeHosts []*Host
	// User is what the cluster's clients identify themselves with.
	User *identity.Credentials

	authority *identity.Authority
	network   int32
	diskSize  string
	rules     []string
	jobs      []*Job
}

// Start starts a cluster and waits for all its nodes. If the test fails, the logs are kept.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	if !isolated {
		t.Fatal("the package's TestMain must call testbed.Main")
	}
	sandbox := harness.New(t)
	c := &Cluster{View: harness.View{DevDir: sandbox.Path("cluster")}, network: networks.Add(1)}
	c.diskSize = strconv.FormatInt(int64(cmp.Or(options.DiskSize, 512*units.MiB)), 10)
	c.Sandbox = sandbox.WithEnv("HEDDLE_CLUSTER=" + c.clientFile())
	// A command is killed when its owner's test ends. These must last until their logs are kept.
	owner := &lateCleanup{TB: t}
	c.Sandbox = c.For(owner)
	t.Cleanup(func() {
		if t.Failed() {
			c.keepEvidence()
		}
		for _, h := range c.Hosts() {
			if h.service != nil {
				h.Crash()
			}
		}
		owner.cleanUp()
	})

	c.Must(os.RemoveAll(c.Evidence("")))
	c.ResourceManagers = c.addHosts("rm-", "resourcemanager", cmp.Or(options.ResourceManagers, 1))
	c.NodeHosts = c.addHosts("node-", "nodemanager", cmp.Or(options.Nodes, 3))
	c.filter()
	c.configure(options)
	for _, h := range c.Hosts() {
		h.Start()
	}
	c.AwaitNodes()
	return c
}

// lateCleanup holds cleanups back until it is told to run them.
type lateCleanup struct {
	testing.TB
	cleanups []func()
}

func (l *lateCleanup) Cleanup(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

func (l *lateCleanup) cleanUp() {
	for _, cleanup := range slices.Backward(l.cleanups) {
		cleanup()
	}
}

func (c *Cluster) addHosts(prefix, subcommand string, count int) (hosts []*Host) {
	for i := range count {
		h := &Host{Name: prefix + strconv.Itoa(i+1), cluster: c, subcommand: subcommand}
		c.plugIn(h, len(c.Hosts())+i)
		hosts = append(hosts, h)
	}
	return hosts
}

func (c *Cluster) configure(options Options) {
	var err error
	c.authority, err = identity.NewAuthority()
	c.Must(err)
	authority, err := c.authority.PEM()
	c.Must(err)
	c.Must(os.MkdirAll(c.Store(), 0o700))

	client := api.ClientConfig{Credentials: c.issue(identity.User, "tester")}
	rm := options.ResourceManager
	rm.Authority, rm.Store = c.Write(filepath.Join(c.DevDir, "authority.pem"), string(authority)), c.Store()
	for _, h := range c.ResourceManagers {
		client.ResourceManagers = append(client.ResourceManagers, h.Address())
		rm.ResourceManagers = append(rm.ResourceManagers, resourcemanager.Member{Name: h.Name, Address: h.Address()})
	}
	for _, h := range c.ResourceManagers {
		h.addDisk()
		rm.Credentials, rm.DataDir, rm.HTTP = c.issue(identity.ResourceManager, h.Name, h.ip), h.DataDir(), h.endpoint()
		c.Must(configfile.Save(h.Path("config.yaml"), rm))
	}

	node := options.Node
	node.ResourceManagers, node.Store = client.ResourceManagers, c.Store()
	node.Memory, node.CPUs = cmp.Or(node.Memory, 2*units.GiB), cmp.Or(node.CPUs, units.CPU)
	node.Users.RunAs = cmp.Or(node.Users.RunAs, "self")
	node.Health.MinFree = cmp.Or(node.Health.MinFree, 8*units.MiB)
	for _, h := range c.NodeHosts {
		for range cmp.Or(options.Disks, 1) {
			h.addDisk()
		}
		node.Credentials, node.StateDir, node.WorkDirs = c.issue(identity.Node, h.Name, h.ip), h.Path("data"), h.Disks
		node.Listen, node.HTTP = h.Address(), h.endpoint()
		c.Must(configfile.Save(h.Path("config.yaml"), node))
	}

	c.Must(configfile.Save(c.clientFile(), client))
	c.User, err = identity.Load(client.Credentials, identity.User)
	c.Must(err)
	c.Client, err = cli.Dial(c.clientFile())
	c.Must(err)
	c.T.Cleanup(func() { c.Client.Close() })
}

func (h *Host) endpoint() service.HTTPConfig {
	return service.HTTPConfig{Listen: net.JoinHostPort(h.ip, httpPort), Plaintext: true, OpenMetrics: true}
}

func (c *Cluster) issue(role identity.Role, name string, hosts ...string) (path string) {
	credentials, err := c.authority.Issue(identity.Identity{Role: role, Name: name}, 24*time.Hour, hosts...)
	c.Must(err)
	return c.Write(filepath.Join(c.DevDir, name, "credentials.pem"), string(credentials))
}

func (c *Cluster) clientFile() string { return filepath.Join(c.DevDir, "client.yaml") }

// Store names a file in the cluster store, which all hosts always reach.
func (c *Cluster) Store(names ...string) string {
	return filepath.Join(c.DevDir, "store", filepath.Join(names...))
}

// Hosts returns the ResourceManagers and then the nodes.
func (c *Cluster) Hosts() []*Host { return slices.Concat(c.ResourceManagers, c.NodeHosts) }

// Host returns the one of that name.
func (c *Cluster) Host(name string) *Host {
	c.T.Helper()
	hosts := c.Hosts()
	at := slices.IndexFunc(hosts, func(h *Host) bool { return h.Name == name })
	if at < 0 {
		c.T.Fatalf("there is no host %q", name)
	}
	return hosts[at]
}

// Node is the leader's account of a node.
func (c *Cluster) Node(h *Host) *heddlev1.Node {
	c.T.Helper()
	for _, node := range c.Nodes() {
		if node.GetRef().GetName() == h.Name {
			return node
		}
	}
	return nil
}

// AwaitNode waits until a node is in a state.
func (c *Cluster) AwaitNode(h *Host, state heddlev1.NodeState) {
	c.T.Helper()
	c.Await(h.Name+" to be in "+state.String(), func() bool { return c.Node(h).GetState() == state })
}

// AwaitNodes waits until every node can take containers.
func (c *Cluster) AwaitNodes() {
	c.T.Helper()
	for _, h := range c.NodeHosts {
		c.AwaitNode(h, heddlev1.NodeState_NODE_STATE_RUNNING)
	}
}

// Dial connects to one ResourceManager, whether it leads or not.
func (c *Cluster) Dial(h *Host, credentials *identity.Credentials) *grpc.ClientConn {
	c.T.Helper()
	conn, err := rpc.Dial(h.Address(), credentials, identity.ResourceManager)
	c.Must(err)
	c.T.Cleanup(func() { conn.Close() })
	return conn
}

// A Caller makes a user's calls just as it is given them, to whichever
// ResourceManager leads. It is safe for concurrent use.
type Caller struct{ leader *failover.Leader }

// NewCaller returns a caller with connections of its own.
func (c *Cluster) NewCaller() Caller {
	c.T.Helper()
	var addresses []string
	for _, h := range c.ResourceManagers {
		addresses = append(addresses, h.Address())
	}
	leader, err := failover.Dial(addresses, c.User)
	c.Must(err)
	c.T.Cleanup(func() { leader.Close() })
	return Caller{leader}
}

// Call repeats a method of the client service until a leader answers.
func Call[Request, Response any](
	ctx context.Context, caller Caller,
	method func(heddlev1.ClientServiceClient, context.Context, Request, ...grpc.CallOption) (Response, error), request Request,
) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	return failover.Call(ctx, caller.leader, func(ctx context.Context, conn grpc.ClientConnInterface) (Response, error) {
		return method(heddlev1.NewClientServiceClient(conn), ctx, request)
	})
}

// Glob is [filepath.Glob].
func (c *Cluster) Glob(pattern string) []string {
	c.T.Helper()
	paths, err := filepath.Glob(pattern)
	c.Must(err)
	return paths
}

// Must ends the test on an error.
func (c *Cluster) Must(err error) {
	c.T.Helper()
	if err != nil {
		c.T.Fatal(err)
	}
}
