//go:build simulation

package simulation

import (
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/metering"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// An accountant sums usage in another way than the state does: container by
// container, in integers, from the times of the committed commands.
type accountant struct {
	world *World
	// now is the latest time of a change, in milliseconds.
	now    int64
	open   map[uint64]stay
	byApp  map[*state.Application]sum
	queues map[string]sum
}

// A stay is a container's time in one queue.
type stay struct {
	container *state.Container
	queue     string
	since     int64
}

type sum struct{ memory, cpu, gpus, usedMemory, usedCPU int64 }

func (a sum) plus(b sum) sum {
	return sum{a.memory + b.memory, a.cpu + b.cpu, a.gpus + b.gpus, a.usedMemory + b.usedMemory, a.usedCPU + b.usedCPU}
}

func (a sum) equals(usage *heddlev1.Usage) bool {
	return proto.Equal(metering.Plus(usage, nil), &heddlev1.Usage{
		MemoryByteMillis: float64(a.memory), CpuMicros: float64(a.cpu), GpuMillis: float64(a.gpus),
		UsedMemoryByteMillis: float64(a.usedMemory), UsedCpuMicros: float64(a.usedCPU),
	})
}

func newAccountant(w *World) *accountant {
	return &accountant{world: w, open: map[uint64]stay{}, byApp: map[*state.Application]sum{}, queues: map[string]sum{}}
}

func (a *accountant) note(command *statepb.Command, event state.Event) {
	advance := func() { a.now = max(a.now, command.GetTime()/int64(time.Millisecond)) }
	switch e := event.(type) {
	case state.Granted:
		advance()
		a.begin(e.Container)
	case state.Exited:
		advance()
		a.end(e.Container.Id, e.Exit)
	case state.ApplicationUpdated:
		for id, c := range e.App.Containers {
			advance()
			a.end(id, nil)
			a.begin(c)
		}
	}
}

func (a *accountant) begin(c *state.Container) { a.open[c.Id] = stay{c, c.App.Spec.GetQueue(), a.now} }

func (a *accountant) end(container uint64, exit *heddlev1.Exit) {
	s := a.open[container]
	delete(a.open, container)
	size, millis := s.container.Resources, a.now-s.since
	cost := sum{
		size.GetMemoryBytes() * millis, size.GetMilliCpus() * millis, size.GetGpus() * millis,
		exit.GetMemoryMebibyteMillis() << 20, exit.GetCpuMillis() * 1000,
	}
	a.byApp[s.container.App], a.queues[s.queue] = a.byApp[s.container.App].plus(cost), a.queues[s.queue].plus(cost)
}

// audit needs a cluster at rest.
func (a *accountant) audit(replica *state.State) {
	for app, want := range a.byApp {
		if !want.equals(app.Meter.GetTotal()) {
			a.world.Failf("%s is charged %v, but its containers add up to %+v", app.ID, app.Meter.GetTotal(), want)
		}
	}
	if len(replica.Accounts()) != len(a.queues) {
		a.world.Failf("there are %d accounts, but %d queues were used", len(replica.Accounts()), len(a.queues))
	}
	for _, account := range replica.Accounts() {
		got := metering.Between(account.GetReadings(), 0, a.world.Now().Add(time.Hour).UnixNano())
		if want := a.queues[account.GetQueue()]; !want.equals(got) {
			a.world.Failf("queue %s is charged %v, but its containers add up to %+v", account.GetQueue(), got, want)
		}
	}
}
