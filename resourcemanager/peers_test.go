package resourcemanager_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

// A node speaks the NodeManager's protocol, but leaves it to the test to play
// the programs in its containers.
type node struct {
	heddlev1.UnimplementedNodeServiceServer
	cluster *cluster
	hello   *heddlev1.NodeHello
	masters chan *heddlev1.Assignment
	wake    chan struct{}
	stop    func()

	mu      sync.Mutex
	key     identity.TokenKey
	running map[uint64]bool
	seen    map[uint64]bool
	exits   []*heddlev1.Exit // Unacknowledged.
	logs    []*heddlev1.LogChunk
}

func (c *cluster) addNode(name string, adjust ...func(*heddlev1.NodeHello)) *node {
	credentials := c.pki.Credentials(identity.Identity{Role: identity.Node, Name: name})
	port := newPort(c.t)
	n := &node{
		cluster: c, masters: make(chan *heddlev1.Assignment, 100),
		wake: make(chan struct{}, 1), running: map[uint64]bool{}, seen: map[uint64]bool{},
		hello: &heddlev1.NodeHello{
			ProtocolVersion: heddlev1.ProtocolVersion, StateId: name, Address: port.address(), Capacity: units.Resources(2*units.GiB, 4*units.CPU),
		},
	}
	for _, change := range adjust {
		change(n.hello)
	}
	server := rpc.NewServer(credentials, rpc.Access{heddlev1.NodeService_ReadLogs_FullMethodName: identity.ResourceManager})
	heddlev1.RegisterNodeServiceServer(server, n)
	listener := port.listen()
	go func() { _ = server.Serve(listener) }() // It ends with Stop.
	c.t.Cleanup(server.Stop)

	leader, err := failover.Dial(c.addresses, credentials)
	check(c.t, err)
	n.stop = background(c.t, func(ctx context.Context) {
		defer leader.Close()
		err := failover.Link[heddlev1.NodeReport, heddlev1.NodeOrders]{
			Open: func(ctx context.Context,
				conn grpc.ClientConnInterface) (grpc.BidiStreamingClient[heddlev1.NodeReport, heddlev1.NodeOrders], error) {
				return heddlev1.NewTrackerServiceClient(conn).Connect(ctx)
			},
			Hello:   func() *heddlev1.NodeReport { return &heddlev1.NodeReport{Hello: n.hello} },
			Receive: n.receive, Next: n.next, Wake: n.wake,
		}.Run(ctx, leader)
		if ctx.Err() == nil {
			c.t.Errorf("node %s: %v", name, err)
		}
	})
	c.eventually(name+" is welcomed", func() bool { return n.tokenKey() != nil })
	return n
}

func (n *node) tokenKey() identity.TokenKey {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.key
}

func (n *node) receive(orders *heddlev1.NodeOrders) error {
	n.mu.Lock()
	if keys := orders.GetTokenKeys(); len(keys) > 0 {
		n.key = keys[0]
	}
	for _, assigned := range orders.GetAssigned() {
		if id := assigned.GetContainer().GetId(); !n.seen[id] {
			n.seen[id], n.running[id] = true, true
			if assigned.GetLaunch() != nil {
				n.masters <- assigned
			}
		}
	}
	n.exits = slices.DeleteFunc(n.exits, func(exit *heddlev1.Exit) bool {
		return slices.Contains(orders.GetAcknowledged(), exit.GetContainerId())
	})
	n.mu.Unlock()
	for _, id := range orders.GetRevoked() {
		n.exit(&heddlev1.Exit{ContainerId: id, Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED})
	}
	return nil
}

func (n *node) exit(exit *heddlev1.Exit) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.running[exit.GetContainerId()] {
		delete(n.running, exit.GetContainerId())
		n.exits = append(n.exits, exit)
		select {
		case n.wake <- struct{}{}:
		default:
		}
	}
}

func (n *node) next() *heddlev1.NodeReport {
	n.mu.Lock()
	defer n.mu.Unlock()
	return &heddlev1.NodeReport{Exits: slices.Clone(n.exits)}
}

func (n *node) isRunning(container uint64) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.running[container]
}

func (n *node) ReadLogs(_ *heddlev1.ReadLogsRequest, stream grpc.ServerStreamingServer[heddlev1.LogChunk]) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, chunk := range n.logs {
		if err := stream.Send(chunk); err != nil {
			return err
		}
	}
	return nil
}

// A master is the real client library, run as the next ApplicationMaster on a node.
type master struct {
	*api.Master
	cluster   *cluster
	container *heddlev1.Container
	requests  uint32
	ended     []*heddlev1.Exit
}

// environment guards the variable that tells a program its container.
var environment sync.Mutex

func (n *node) nextAssignment() *heddlev1.Assignment {
	n.cluster.t.Helper()
	select {
	case assigned := <-n.masters:
		return assigned
	case <-n.cluster.ctx.Done():
		n.cluster.t.Fatal("no ApplicationMaster was assigned")
		return nil
	}
}

func (n *node) nextMaster() *master {
	c := n.cluster
	c.t.Helper()
	assigned := n.nextAssignment()
	container := enter(c.t,
		&heddlev1.ContainerContext{Container: assigned.GetContainer(), ResourceManagers: c.addresses, Credentials: assigned.GetCredentials()})
	connected, err := api.ConnectMaster(c.ctx, container)
	check(c.t, err)
	c.t.Cleanup(func() { connected.Close() })
	return &master{Master: connected, cluster: c, container: assigned.GetContainer()}
}

func enter(t *testing.T, context *heddlev1.ContainerContext) *api.Container {
	data, err := proto.Marshal(context)
	check(t, err)
	path := filepath.Join(t.TempDir(), "context")
	check(t, os.WriteFile(path, data, 0o600))
	environment.Lock()
	defer environment.Unlock()
	check(t, os.Setenv("HEDDLE_CONTAINER", path)) //nolint:usetesting // t.Setenv would forbid parallel tests.
	container, err := api.CurrentContainer()
	check(t, err)
	t.Cleanup(func() { container.Close() })
	return container
}

func (m *master) ask(count int) {
	m.requests++
	m.Request([]*heddlev1.ContainerRequest{{Id: m.requests, Resources: taskSize, Count: uint32(count)}}, nil)
}

// until passes events to handle until it returns true.
func (m *master) until(handle func(*heddlev1.MasterEvent) bool) {
	m.cluster.t.Helper()
	for done := false; !done; {
		select {
		case <-m.Ready():
			for _, event := range m.Take() {
				if exit := event.GetEnded(); exit != nil {
					m.ended = append(m.ended, exit)
				}
				done = handle(event) || done
			}
		case <-m.Done():
			m.cluster.t.Fatalf("the link ended: %v", m.Err())
		case <-m.cluster.ctx.Done():
			m.cluster.t.Fatal("gave up waiting for an event")
		}
	}
}

func (m *master) obtain(count int) (grants []*heddlev1.Grant) {
	m.cluster.t.Helper()
	m.ask(count)
	m.until(func(event *heddlev1.MasterEvent) bool {
		if grant := event.GetGranted(); grant != nil {
			grants = append(grants, grant)
		}
		return len(grants) >= count
	})
	m.Request(nil, nil)
	return grants
}

func (m *master) succeed() {
	m.cluster.t.Helper()
	check(m.cluster.t, m.Finish(m.cluster.ctx, &heddlev1.FinishRequest{Succeeded: true}))
}
