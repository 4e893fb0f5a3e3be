//go:build simulation

package simulation

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/ledger"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
)

const startTimeout = 10 * time.Second

// A Master is what api.Master is to a real ApplicationMaster, over the same
// ledger. Its errors are gRPC statuses.
type Master struct {
	*Process
	world      *World
	id         identity.Identity
	ledger     *ledger.Ledger
	link       *link[heddlev1.MasterUpdate, heddlev1.MasterOrders]
	welcome    *heddlev1.MasterWelcome
	onEvents   func([]*heddlev1.MasterEvent)
	onReplaced func()
	waking     bool
}

func connectMaster(p *Process) {
	c := p.Container()
	m := &Master{
		Process: p, world: p.node.World, ledger: ledger.New(), onEvents: func([]*heddlev1.MasterEvent) {}, onReplaced: func() { p.Exit(1) },
		id: identity.Identity{Role: identity.Application, Name: c.GetApplicationId(), Attempt: c.GetAttempt()},
	}
	m.link = &link[heddlev1.MasterUpdate, heddlev1.MasterOrders]{
		World: m.world, owner: p.actor, receive: m.receive, next: m.ledger.Update,
		hello: func() *heddlev1.MasterUpdate {
			return &heddlev1.MasterUpdate{Hello: &heddlev1.MasterHello{ProtocolVersion: heddlev1.ProtocolVersion}}
		},
		refused: func(err error) {
			m.world.witness.refused(m.id, err)
			m.onReplaced()
		},
		attach: func(l *leader.Leader, first *heddlev1.MasterUpdate,
			s leader.Stream[heddlev1.MasterOrders]) (func(*heddlev1.MasterUpdate), func()) {
			link := l.ConnectMaster(m.id, first.GetHello(), s)
			return func(update *heddlev1.MasterUpdate) { l.MasterUpdate(link, update) }, func() { l.MasterGone(link) }
		},
	}
	m.link.start()
}

func (m *Master) receive(orders *heddlev1.MasterOrders) error {
	vanished, err := m.ledger.Receive(orders)
	if err != nil {
		return failover.ErrStaleLeader
	}
	for _, c := range vanished {
		m.After(m.world.latency(), func() {
			var exit *heddlev1.Exit
			if m.world.Reachable(c.GetNode()) {
				exit = m.world.nodeOf(c.GetNode()).exits[c.GetId()]
			}
			m.ledger.Resolve(c.GetId(), exit)
			m.take()
		})
	}
	if m.welcome == nil {
		m.welcome = orders.GetWelcome()
		m.world.options.Master(m)
	}
	m.After(m.world.latency(), m.take)
	return nil
}

func (m *Master) take() {
	events := m.ledger.Take()
	for _, event := range events {
		if grant := event.GetGranted(); grant != nil {
			m.world.witness.told(m.id.Name, grant.GetContainer())
		}
	}
	if len(events) > 0 {
		m.onEvents(events)
	}
}

// Welcome is the attempt's state when it first connected.
func (m *Master) Welcome() *heddlev1.MasterWelcome { return m.welcome }

// OnEvents has handle called with the events as they come.
func (m *Master) OnEvents(handle func([]*heddlev1.MasterEvent)) { m.onEvents = handle }

// OnReplaced has f called, instead of an exit with status 1, if the link is ended for good.
func (m *Master) OnReplaced(f func()) { m.onReplaced = f }

// Request replaces the demand.
func (m *Master) Request(requests []*heddlev1.ContainerRequest, avoidNodes []string) {
	demand := proto.CloneOf(&heddlev1.Demand{Requests: requests, AvoidNodes: avoidNodes})
	m.ledger.Request(demand.GetRequests(), demand.GetAvoidNodes())
	m.wake()
}

// Release gives a container back.
func (m *Master) Release(container uint64) {
	m.ledger.Release(container)
	m.wake()
}

// Report replaces the summary.
func (m *Master) Report(summary *heddlev1.Summary) {
	m.ledger.Report(proto.CloneOf(summary))
	m.wake()
}

func (m *Master) wake() {
	if !m.waking {
		m.waking = true
		m.After(0, func() {
			m.waking = false
			m.link.wake()
		})
	}
}

// Start calls run as the program in a granted container, and then done. It waits
// ten seconds for a node that is out of reach. After an error, release the container.
func (m *Master) Start(grant *heddlev1.Grant, run func(*Process), done func(error)) {
	w, granted := m.world, grant.GetContainer()
	n, deadline := w.nodeOf(granted.GetNode()), w.elapsed+startTimeout
	var try func()
	try = func() {
		c, reached := n.containers[granted.GetId()], !w.isCut(m.actor) && w.answers(n.manager)
		switch {
		case reached && (n.exits[granted.GetId()] != nil || c != nil && c.revoked):
			done(status.Errorf(codes.FailedPrecondition, "container %d has ended", granted.GetId()))
		case reached && c != nil && c.process != nil:
			done(status.Errorf(codes.AlreadyExists, "container %d has been started before", granted.GetId()))
		case reached && c != nil:
			if !tokenKey(n.name).Verify(grant.GetToken(), c.Container) {
				w.Failf("%s does not accept the token of container %d", n.name, granted.GetId())
			}
			m.After(w.latency(), func() { done(nil) })
			run(n.spawn(c))
		case w.elapsed >= deadline:
			done(status.Errorf(codes.Unavailable, "%s did not start container %d in time", n.name, granted.GetId()))
		default:
			m.After(retryPause, try)
		}
	}
	m.After(w.latency(), try)
}

// Claim takes a name for the application.
func (m *Master) Claim(name string, done func(error)) {
	call(m.world, m.actor, func(l *leader.Leader, reply func(*heddlev1.ClaimResponse, error)) { l.Claim(m.id, name, reply) },
		func(_ *heddlev1.ClaimResponse, err error) { done(err) })
}

// Decide proposes a decision, and passes done the one in force.
func (m *Master) Decide(proposal *heddlev1.Decision, done func(*heddlev1.Decision, error)) {
	call(m.world, m.actor, func(l *leader.Leader, reply func(*heddlev1.Decision, error)) { l.Decide(m.id, proposal, reply) },
		func(decision *heddlev1.Decision, err error) {
			if err == nil {
				m.world.witness.toldDecision(m.id.Name, decision)
			}
			done(decision, err)
		})
}

// Finish ends the application. The process may be stopped before done is called.
func (m *Master) Finish(outcome *heddlev1.FinishRequest, done func(error)) {
	call(m.world, m.actor, func(l *leader.Leader, reply func(*heddlev1.FinishResponse, error)) { l.Finish(m.id, outcome, reply) },
		func(_ *heddlev1.FinishResponse, err error) { done(err) })
}
