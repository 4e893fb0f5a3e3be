//go:build simulation

package simulation

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
)

// A batch is a small framework: it claims an output, runs each of its tasks in a
// container of its own, and commits. Every container is asked for under a new
// request id, or each gang is, so a doubled grant shows. It ignores allowances.
type batch struct {
	*Master
	left     int
	lastID   uint32
	open     map[uint32]*heddlev1.ContainerRequest
	held     map[uint64]bool
	avoid    []string
	deciding bool
}

func runBatch(m *Master) {
	b := &batch{Master: m, left: 1 + m.world.rand.IntN(12), open: map[uint32]*heddlev1.ContainerRequest{}, held: map[uint64]bool{}}
	m.OnEvents(b.handle)
	m.OnReplaced(b.lashOut)
	if decision := m.Welcome().GetDecision(); decision != nil {
		b.conclude(decision, nil)
		return
	}
	m.Claim(m.Welcome().GetSpec().GetMaster().GetCommand()[0], func(err error) {
		if err != nil {
			m.Finish(&heddlev1.FinishRequest{Diagnostics: err.Error()}, b.leave)
			return
		}
		b.ask()
	})
}

func (b *batch) ask() {
	w := b.world
	if size := b.Welcome().GetSpec().GetGangSize(); size > 0 && b.left > 0 && len(b.open)+len(b.held) == 0 {
		b.lastID++
		b.open[b.lastID] = &heddlev1.ContainerRequest{
			Id: b.lastID, Resources: b.Welcome().GetSpec().GetLargestContainer(), Count: size, Gang: true,
		}
	}
	for b.Welcome().GetSpec().GetGangSize() == 0 && len(b.open)+len(b.held) < b.left {
		b.lastID++
		request := &heddlev1.ContainerRequest{Id: b.lastID, Resources: b.Welcome().GetSpec().GetLargestContainer(), Count: 1}
		if w.rand.IntN(3) == 0 {
			request.PreferredNodes = []string{pick(w, w.nodes).name}
		}
		b.open[b.lastID] = request
	}
	var requests []*heddlev1.ContainerRequest
	for _, id := range slices.Sorted(maps.Keys(b.open)) {
		requests = append(requests, b.open[id])
	}
	b.Request(requests, b.avoid)
	if b.left <= 0 && !b.deciding {
		b.deciding = true
		verdict := heddlev1.Verdict_VERDICT_COMMIT
		if w.rand.IntN(8) == 0 {
			verdict = heddlev1.Verdict_VERDICT_ABORT
		}
		b.Decide(&heddlev1.Decision{Verdict: verdict, Record: fmt.Sprint("winners-", b.id.Attempt)}, b.conclude)
	}
}

func (b *batch) handle(events []*heddlev1.MasterEvent) {
	for _, event := range events {
		if grant := event.GetGranted(); grant != nil {
			b.use(grant)
		}
		if lost := event.GetNodeLost(); lost != nil {
			b.avoid = append(b.avoid, lost.GetName())
		}
		if exit := event.GetEnded(); exit != nil && b.held[exit.GetContainerId()] {
			delete(b.held, exit.GetContainerId())
			if exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_EXITED {
				b.left--
			}
		}
	}
	b.ask()
}

func (b *batch) use(grant *heddlev1.Grant) {
	id, request := grant.GetContainer().GetId(), grant.GetContainer().GetRequestId()
	if b.open[request] == nil {
		b.Release(id)
		return
	}
	b.open[request].Count--
	if b.open[request].Count == 0 {
		delete(b.open, request)
	}
	b.held[id] = true
	longest := 4 * time.Second
	if grant.GetContainer().GetResources().GetGpus() > 0 {
		longest *= 4 // So that devices are often held through a NodeManager's restart.
	}
	b.Start(grant, func(p *Process) { p.After(b.world.between(0, longest), func() { p.Exit(0) }) }, func(err error) {
		if err != nil {
			b.Release(id)
		}
	})
}

func (b *batch) conclude(decision *heddlev1.Decision, err error) {
	if err != nil {
		b.leave(err)
		return
	}
	b.After(b.world.between(0, time.Second), func() {
		b.Finish(&heddlev1.FinishRequest{Succeeded: decision.GetVerdict() == heddlev1.Verdict_VERDICT_COMMIT}, b.leave)
	})
}

// lashOut is a replaced attempt that does not take the hint.
func (b *batch) lashOut() {
	b.Decide(&heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_COMMIT, Record: "stale"}, b.conclude)
}

func (b *batch) leave(err error) {
	if err != nil && status.Code(err) != codes.Aborted {
		b.world.Failf("%s: %w", b.id.Name, err)
	}
	b.Exit(0)
}
