// Package trackertest speaks the leader's side of a node's link, so that a test
// can give orders in sequences that a real ResourceManager gives only by chance.
package trackertest

import (
	"net"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/identity/identitytest"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

const timeout = time.Minute

// A Leader serves one node. Its methods belong in the test's goroutine.
type Leader struct {
	Address string
	// Term and Incarnation go into the next welcome.
	Term, Incarnation uint64

	t       testing.TB
	node    string
	key     identity.TokenKey
	streams chan *stream
	current *stream
	lastID  uint64
}

type stream struct {
	hello      *heddlev1.NodeHello
	orders     chan *heddlev1.NodeOrders
	disconnect chan struct{}
	over       <-chan struct{}

	mu     sync.Mutex
	exits  map[uint64]*heddlev1.Exit
	health *heddlev1.NodeHealth
}

// Start serves on loopback until the test ends.
func Start(t testing.TB, ca identitytest.Cluster, node string) *Leader {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l := &Leader{
		Address: listener.Addr().String(), Term: 1, Incarnation: 1, t: t, node: node, key: ca.TokenKey(node), streams: make(chan *stream),
	}
	server := rpc.NewServer(ca.Credentials(identity.Identity{Role: identity.ResourceManager, Name: "rm-1"}),
		rpc.Access{heddlev1.TrackerService_ServiceDesc.ServiceName: identity.Node})
	heddlev1.RegisterTrackerServiceServer(server, tracker{streams: l.streams})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return l
}

type tracker struct {
	heddlev1.UnimplementedTrackerServiceServer
	streams chan<- *stream
}

func (t tracker) Connect(link grpc.BidiStreamingServer[heddlev1.NodeReport, heddlev1.NodeOrders]) error {
	first, err := link.Recv()
	if err != nil {
		return err
	}
	s := &stream{
		hello: first.GetHello(), health: first.GetHello().GetHealth(), exits: map[uint64]*heddlev1.Exit{},
		orders: make(chan *heddlev1.NodeOrders), disconnect: make(chan struct{}), over: link.Context().Done(),
	}
	go s.listen(link)
	var heartbeat <-chan time.Time
	for offer := t.streams; err == nil; {
		select {
		case offer <- s:
			offer = nil
		case orders := <-s.orders:
			if err = link.Send(orders); heartbeat == nil {
				heartbeat = time.Tick(failover.LeaderHeartbeat / 3)
			}
		case <-heartbeat:
			err = link.Send(&heddlev1.NodeOrders{})
		case <-s.disconnect:
			return nil
		case <-s.over:
			return nil
		}
	}
	return err
}

func (s *stream) listen(link grpc.BidiStreamingServer[heddlev1.NodeReport, heddlev1.NodeOrders]) {
	for report, err := link.Recv(); err == nil; report, err = link.Recv() {
		s.mu.Lock()
		for _, exit := range report.GetExits() {
			s.exits[exit.GetContainerId()] = exit
		}
		if report.GetHealth() != nil {
			s.health = report.GetHealth()
		}
		s.mu.Unlock()
	}
}

// Accept waits for the node's next stream, and returns its hello.
func (l *Leader) Accept() *heddlev1.NodeHello {
	l.t.Helper()
	select {
	case l.current = <-l.streams:
	case <-time.After(timeout):
		l.t.Fatal("the node did not connect")
	}
	return l.current.hello
}

// Disconnect ends the current stream.
func (l *Leader) Disconnect() { close(l.current.disconnect) }

// Send gives orders on the current stream.
func (l *Leader) Send(orders *heddlev1.NodeOrders) {
	l.t.Helper()
	select {
	case l.current.orders <- orders:
	case <-l.current.over:
		l.t.Fatal("the node has left the stream")
	}
}

// WelcomeOrders lists the containers, and their applications, as the node's.
func (l *Leader) WelcomeOrders(grants ...*heddlev1.Container) *heddlev1.NodeOrders {
	orders := assignments(grants)
	orders.Welcome = &heddlev1.NodeWelcome{Term: l.Term, ClusterId: 1, Incarnation: l.Incarnation}
	orders.TokenKeys = [][]byte{l.key}
	for _, grant := range grants {
		orders.Welcome.Applications = append(orders.Welcome.Applications, grant.GetApplicationId())
	}
	return orders
}

// Welcome sends WelcomeOrders.
func (l *Leader) Welcome(grants ...*heddlev1.Container) { l.Send(l.WelcomeOrders(grants...)) }

// Assign tells the node of grants.
func (l *Leader) Assign(grants ...*heddlev1.Container) { l.Send(assignments(grants)) }

// Revoke takes a grant back.
func (l *Leader) Revoke(grant *heddlev1.Container) {
	l.Send(&heddlev1.NodeOrders{Revoked: []uint64{grant.GetId()}})
}

func assignments(grants []*heddlev1.Container) *heddlev1.NodeOrders {
	orders := &heddlev1.NodeOrders{}
	for _, grant := range grants {
		orders.Assigned = append(orders.Assigned, &heddlev1.Assignment{Container: grant})
	}
	return orders
}

// Grant makes a container, of which the node knows nothing yet.
func (l *Leader) Grant(application string, memory units.Bytes) *heddlev1.Container {
	l.lastID++
	return &heddlev1.Container{
		Id: l.lastID, ApplicationId: application, Attempt: 1, User: "ada", RequestId: 1,
		Node: &heddlev1.NodeRef{Name: l.node, Incarnation: l.Incarnation}, Resources: units.Resources(memory, units.CPU),
	}
}

// Token starts a container.
func (l *Leader) Token(grant *heddlev1.Container) []byte { return l.key.Sign(grant) }

// Reported returns a container's exit if it has come on the current stream.
func (l *Leader) Reported(grant *heddlev1.Container) *heddlev1.Exit {
	l.current.mu.Lock()
	defer l.current.mu.Unlock()
	return l.current.exits[grant.GetId()]
}

// Exit waits for a container's exit on the current stream.
func (l *Leader) Exit(grant *heddlev1.Container) *heddlev1.Exit {
	l.t.Helper()
	for deadline := time.Now().Add(timeout); l.Reported(grant) == nil; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			l.t.Fatalf("the node reported no exit of container %d", grant.GetId())
		}
	}
	return l.Reported(grant)
}

// Health is what the node last said on the current stream.
func (l *Leader) Health() *heddlev1.NodeHealth {
	l.current.mu.Lock()
	defer l.current.mu.Unlock()
	return l.current.health
}
