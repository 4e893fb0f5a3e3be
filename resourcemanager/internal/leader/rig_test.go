package leader

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

const timeout = 10 * time.Second

var taskSize = units.Resources(256*units.MiB, units.CPU)

// A rig owns a leader whose commands commit when the test says.
type rig struct {
	*Leader
	t     testing.TB
	clock time.Time
	// beats are called at every tick, for the peers that have not been silenced.
	beats map[string]func()
}

type tape[Message any] struct {
	sent   []*Message
	closed error
}

func (t *tape[Message]) Send(message *Message) { t.sent = append(t.sent, message) }
func (t *tape[Message]) Close(cause error)     { t.closed = cause }

func newRig(t testing.TB, nodes int) *rig {
	r := &rig{t: t, clock: time.Unix(1e9, 0), beats: map[string]func(){}}
	r.Leader = New(state.New(), 1, Config{
		NodeTimeout: timeout, MasterTimeout: timeout, LocalityWait: time.Second,
		MaxAttempts: 3, MaxApplications: 100, KeepEnded: 10, KeepEndedFor: time.Hour,
		TokenKey: func(node string) identity.TokenKey { return identity.TokenKey(node) }, Log: slog.New(slog.DiscardHandler),
	}, r.clock)
	for i := range nodes {
		r.addNode(fmt.Sprint("node-", i+1), "state")
	}
	r.commit()
	return r
}

func (r *rig) commit() {
	for commands := r.Flush(); len(commands) > 0; commands = r.Flush() {
		for _, command := range commands {
			r.Apply(r.Term(), command)
		}
	}
}

func (r *rig) pass(duration time.Duration) {
	for end := r.clock.Add(duration); r.clock.Before(end); {
		r.clock = r.clock.Add(Tick)
		r.Advance(r.clock)
		for _, beat := range state.InOrder(r.beats) {
			beat()
		}
		r.commit()
	}
}

// failOver gives the state to a new leader, which nobody has connected to.
func (r *rig) failOver() {
	r.Resign()
	clear(r.beats)
	r.Leader = New(r.state, r.Term()+1, r.config, r.clock)
}

func (r *rig) addNode(name, stateID string) (*NodeLink, *tape[heddlev1.NodeOrders]) {
	orders := new(tape[heddlev1.NodeOrders])
	link := r.ConnectNode(name, &heddlev1.NodeHello{
		ProtocolVersion: heddlev1.ProtocolVersion, StateId: stateID, Address: name + ":1", Capacity: units.Resources(2*units.GiB, 8*units.CPU),
	}, orders)
	if link != nil {
		r.beats[name] = func() { r.NodeReport(link, new(heddlev1.NodeReport)) }
	}
	r.commit()
	return link, orders
}

func (r *rig) submit(adjust ...func(*heddlev1.ApplicationSpec)) (app *state.Application) {
	spec := &heddlev1.ApplicationSpec{
		Master: &heddlev1.Launch{Command: []string{"master"}}, MasterResources: units.Resources(128*units.MiB, 0), LargestContainer: taskSize,
	}
	for _, change := range adjust {
		change(spec)
	}
	request := &heddlev1.SubmitRequest{
		Spec: spec, RequestId: fmt.Sprint(r.state.LastApplication()), RequestExpires: timestamppb.New(r.clock.Add(time.Minute)),
	}
	r.Submit("ada", request, func(_ *heddlev1.SubmitResponse, err error) {
		if err != nil {
			r.t.Fatal(err)
		}
		app = r.state.Application(r.state.LastApplication())
	})
	r.commit()
	return app
}

func masterOf(app *state.Application) identity.Identity {
	return identity.Identity{Role: identity.Application, Name: app.ID, Attempt: app.Attempt}
}

func (r *rig) connect(app *state.Application) (*MasterLink, *tape[heddlev1.MasterOrders]) {
	orders := new(tape[heddlev1.MasterOrders])
	link := r.ConnectMaster(masterOf(app), &heddlev1.MasterHello{ProtocolVersion: heddlev1.ProtocolVersion}, orders)
	r.beats[app.ID] = func() { r.MasterUpdate(link, new(heddlev1.MasterUpdate)) }
	r.commit()
	return link, orders
}

func (r *rig) demand(link *MasterLink, count uint32, lastSeen uint64) {
	r.MasterUpdate(link, &heddlev1.MasterUpdate{Demand: &heddlev1.Demand{
		Requests: []*heddlev1.ContainerRequest{{Id: 1, Resources: taskSize, Count: count}}, LastSeenContainer: lastSeen,
	}})
}

func (r *rig) wantLost(want int) {
	r.t.Helper()
	if lost := r.Census().NodesByState[heddlev1.NodeState_NODE_STATE_LOST]; lost != want {
		r.t.Fatalf("%v after the start, %d nodes are lost, want %d", r.liveness.uptime, lost, want)
	}
}

func (r *rig) require(holds bool, format string, args ...any) {
	r.t.Helper()
	if !holds {
		r.t.Fatalf(format, args...)
	}
}
