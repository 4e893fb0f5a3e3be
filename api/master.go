package api

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/wake"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/ledger"
)

// exitLookupTimeout bounds the wait for a node to say how a container ended.
const exitLookupTimeout = 2 * time.Second

// A Master is an ApplicationMaster's connection to the ResourceManager. It hides
// failovers: each grant and each exit is delivered once, and demand is neither
// doubled nor lost. It is safe for concurrent use, but Take and Request belong
// in one goroutine, since a request counts from the last Take.
type Master struct {
	container *Container
	leader    *failover.Leader
	service   heddlev1.MasterServiceClient
	link      context.Context // Its cause says why the link ended.
	end       context.CancelCauseFunc
	running   sync.WaitGroup
	ready     chan struct{}
	wake      chan struct{}

	mu      sync.Mutex
	ledger  *ledger.Ledger
	welcome *heddlev1.MasterWelcome
}

// ConnectMaster announces the program in container as its application's
// ApplicationMaster, and waits for the answer. Only that wait is bound to ctx.
func ConnectMaster(ctx context.Context, container *Container) (*Master, error) {
	leader, err := failover.Dial(container.context.GetResourceManagers(), container.credentials)
	if err != nil {
		return nil, err
	}
	m := &Master{container: container, leader: leader, ledger: ledger.New(), ready: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
	m.service = heddlev1.NewMasterServiceClient(plainConn{leader})
	m.link, m.end = context.WithCancelCause(context.WithoutCancel(ctx))
	m.running.Go(m.keepLink)
	select {
	case <-m.ready:
		wake.Up(m.ready) // The welcome may have brought grants.
		return m, nil
	case <-m.Done():
		err = m.Err()
	case <-ctx.Done():
		err = ctx.Err()
	}
	return nil, errors.Join(fmt.Errorf("connect to the ResourceManager: %w", err), m.Close())
}

// Welcome is the attempt's state when it first connected. Its grants also come as events.
func (m *Master) Welcome() *heddlev1.MasterWelcome {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.welcome
}

// Ready receives a value when Take may have something to return.
func (m *Master) Ready() <-chan struct{} { return m.ready }

// Take returns, in order, the events that have come since it was last called.
func (m *Master) Take() []*heddlev1.MasterEvent {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ledger.Take()
}

// Done is closed when the connection has ended for good.
func (m *Master) Done() <-chan struct{} { return m.link.Done() }

// Err says why Done is closed, usually with [ErrReplaced].
func (m *Master) Err() error { return context.Cause(m.link) }

// Request replaces the demand. The counts are of containers wanted beyond those
// that Take has returned. Avoided nodes are used only if no other could do.
func (m *Master) Request(requests []*heddlev1.ContainerRequest, avoidNodes []string) {
	m.tell(func() { m.ledger.Request(requests, avoidNodes) })
}

// Exclude replaces the nodes, by name, host or rack, on which no more containers are to be granted.
func (m *Master) Exclude(nodes []string) {
	m.tell(func() { m.ledger.Exclude(nodes) })
}

// FollowHeadroom asks for an event with the application's headroom now, and whenever that changes.
func (m *Master) FollowHeadroom() { m.tell(m.ledger.FollowHeadroom) }

// Release gives a container back, started or not. Its exit follows as an event.
func (m *Master) Release(container uint64) {
	m.tell(func() { m.ledger.Release(container) })
}

// Report replaces the summary that the application's watchers see.
func (m *Master) Report(summary *heddlev1.Summary) {
	m.tell(func() { m.ledger.Report(summary) })
}

// Start runs launch in a granted container. It waits half a minute for a node
// that is out of reach. After an error, release the container.
func (m *Master) Start(ctx context.Context, grant *heddlev1.Grant, launch *heddlev1.Launch) error {
	request := &heddlev1.StartContainerRequest{Token: grant.GetToken(), Launch: launch, Credentials: m.container.context.GetCredentials()}
	retried := false
	return m.container.tryNode(ctx, grant.GetContainer().GetNode(), func(node heddlev1.NodeServiceClient) error {
		_, err := node.StartContainer(ctx, request)
		if status.Code(err) != codes.AlreadyExists {
			retried = true
			return err
		}
		if retried {
			return nil // Only the answer to an earlier try was lost.
		}
		return fmt.Errorf("container %d has been started before", grant.GetContainer().GetId())
	})
}

// HasStarted reports whether a container has been started, or has ended. One that was kept
// from an earlier attempt and has not can only be released. It waits as [Master.Start] does.
func (m *Master) HasStarted(ctx context.Context, container *heddlev1.Container) (started bool, err error) {
	err = m.container.tryNode(ctx, container.GetNode(), func(node heddlev1.NodeServiceClient) error {
		response, err := node.HasStarted(ctx, &heddlev1.HasStartedRequest{ContainerId: container.GetId()})
		started = response.GetStarted()
		return err
	})
	return started, err
}

// Claim takes a name, such as an output path, for this application alone, or
// fails with [ErrClaimed]. An application with a claim that fails or is killed
// gets a last attempt in which to clean up.
func (m *Master) Claim(ctx context.Context, name string) error {
	_, err := m.service.Claim(ctx, &heddlev1.ClaimRequest{Name: name})
	return err
}

// Decide proposes to commit or to abort, and returns the decision in force,
// which may be an earlier one.
func (m *Master) Decide(ctx context.Context, proposal *heddlev1.Decision) (*heddlev1.Decision, error) {
	return m.service.Decide(ctx, proposal)
}

// Finish ends the application. All its containers are stopped, this one too, so
// the call may not return.
func (m *Master) Finish(ctx context.Context, outcome *heddlev1.FinishRequest) error {
	_, err := m.service.Finish(ctx, outcome)
	return err
}

// Close ends the connection. An application that has not finished gets a new attempt.
func (m *Master) Close() error {
	m.end(nil)
	m.running.Wait()
	return m.leader.Close()
}

func (m *Master) keepLink() {
	m.end(plain(failover.Link[heddlev1.MasterUpdate, heddlev1.MasterOrders]{
		Open: func(ctx context.Context,
			conn grpc.ClientConnInterface) (grpc.BidiStreamingClient[heddlev1.MasterUpdate, heddlev1.MasterOrders], error) {
			return heddlev1.NewMasterServiceClient(conn).Connect(ctx)
		},
		Hello: func() *heddlev1.MasterUpdate {
			return &heddlev1.MasterUpdate{Hello: &heddlev1.MasterHello{ProtocolVersion: heddlev1.ProtocolVersion}}
		},
		Receive: m.receive,
		Next: func() *heddlev1.MasterUpdate {
			m.mu.Lock()
			defer m.mu.Unlock()
			return m.ledger.Update()
		},
		Wake: m.wake,
	}.Run(m.link, m.leader)))
}

func (m *Master) receive(orders *heddlev1.MasterOrders) error {
	if orders.GetWelcome() == nil && len(orders.GetEvents()) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	vanished, err := m.ledger.Receive(orders)
	if err != nil {
		return failover.ErrStaleLeader
	}
	if m.welcome == nil {
		m.welcome = orders.GetWelcome()
	}
	for _, container := range vanished {
		m.running.Go(func() { m.lookUpExit(container) })
	}
	wake.Up(m.ready)
	return nil
}

// lookUpExit recovers an exit that was sent on a stream that broke, so that a
// failover does not turn a program's failure into a loss, which does not count against it.
func (m *Master) lookUpExit(container *heddlev1.Container) {
	ctx, cancel := context.WithTimeout(m.link, exitLookupTimeout)
	defer cancel()
	var exit *heddlev1.Exit
	// Without an answer the exit stays nil, which the ledger records as a loss.
	_ = m.container.callNode(ctx, container.GetNode(), func(node heddlev1.NodeServiceClient) (err error) {
		exit, err = node.GetExit(ctx, &heddlev1.GetExitRequest{ContainerId: container.GetId()})
		return err
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	m.ledger.Resolve(container.GetId(), exit)
	wake.Up(m.ready)
}

// tell changes the ledger and has the change sent.
func (m *Master) tell(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	wake.Up(m.wake)
}
