//go:build simulation

package simulation

import (
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
)

var leafQueues = []string{"default", "default", "team.day", "team.night"}

// administer sets queues up, and then changes them, the nodes and the
// applications at random while the faults last. It puts each node back as it was.
func (w *World) administer() {
	w.applyQueues()
	for range w.rand.IntN(6) {
		w.After(w.between(0, faultsFor), pick(w, []func(){w.applyQueues, w.moveApplication, w.drainNode, w.shrinkNode}))
	}
}

// applyQueues keeps the ceilings as they are, since a lowered one may rightly
// leave an application waiting for ever.
func (w *World) applyQueues() {
	grace := durationpb.New(w.between(0, 2*time.Second))
	request := &heddlev1.ApplyQueuesRequest{Queues: []*heddlev1.QueueSpec{
		{Name: "default", Guarantee: pick(w, []float64{0, 0.2}), Grace: grace, UserMaxRunning: w.rand.Uint32N(4)},
		{Name: "team", Guarantee: 0.8, Grace: grace, MaxRunning: w.rand.Uint32N(4)},
		{Name: "team.day", Guarantee: pick(w, []float64{0.4, 0.8}), Weight: 2},
		{Name: "team.night", Order: "fifo", Ceiling: 0.95},
	}}
	call(w, w.outside, func(l *leader.Leader, reply func(*heddlev1.ApplyQueuesResponse, error)) {
		l.ApplyQueues(request, reply)
	},
		func(_ *heddlev1.ApplyQueuesResponse, err error) {
			if err != nil {
				w.Failf("the queues were refused: %w", err)
			}
		})
}

func (w *World) moveApplication() {
	request := &heddlev1.UpdateApplicationRequest{
		Id: w.witness.state.ApplicationID(1 + w.rand.Uint64N(3)), Queue: new(pick(w, leafQueues[:3])), Priority: new(w.rand.Int32N(3)),
	}
	call(w, w.outside, func(l *leader.Leader, reply func(*heddlev1.Application, error)) { l.UpdateApplication(request, reply) },
		func(app *heddlev1.Application, err error) {
			if err == nil && app.GetQueue() != request.GetQueue() {
				w.Failf("%s was moved to %s, but is in %s", app.GetId(), request.GetQueue(), app.GetQueue())
			}
		})
}

func (w *World) drainNode() {
	name := pick(w, w.nodes).name
	drain := &heddlev1.UpdateNodeRequest{Name: name, Drain: new(true)}
	if w.rand.IntN(2) == 0 {
		drain.DrainTimeout = durationpb.New(w.between(0, 2*time.Second))
	}
	w.updateNodeAndBack(drain, &heddlev1.UpdateNodeRequest{Name: name, Drain: new(false)})
}

func (w *World) shrinkNode() {
	name := pick(w, w.nodes).name
	w.updateNodeAndBack(
		&heddlev1.UpdateNodeRequest{Name: name, Capacity: units.Resources(units.GiB, units.CPU)},
		&heddlev1.UpdateNodeRequest{Name: name, Capacity: new(heddlev1.Resources)})
}

func (w *World) updateNodeAndBack(there, back *heddlev1.UpdateNodeRequest) {
	update := func(request *heddlev1.UpdateNodeRequest, then func()) {
		request.ChangeId = fmt.Sprint("change-", w.rand.Uint64())
		call(w, w.outside, func(l *leader.Leader, reply func(*heddlev1.Node, error)) { l.UpdateNode(request, reply) },
			func(*heddlev1.Node, error) { then() })
	}
	update(there, func() { w.After(w.outage(), func() { update(back, func() {}) }) })
}
