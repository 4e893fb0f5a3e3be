//go:build simulation

package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/resource"
)

// A batch is a small framework: it claims an output, runs each of its tasks in a
// container of its own, and commits. Every container is asked for under a new
// request id, or each gang is, so a doubled grant shows. It ignores allowances.
type batch struct {
	*Master
	left   int
	lastID uint32
	open   map[uint32]*heddlev1.ContainerRequest
	held   map[uint64]bool
	avoid  []string
	size   *heddlev1.Resources
	// Until it is relaxed, it excludes a node and some of its requests are strict.
	excluded string
	relaxed  bool
	deciding bool
}

func runBatch(m *Master) {
	b := &batch{Master: m, left: 1 + m.world.rand.IntN(12), open: map[uint32]*heddlev1.ContainerRequest{}, held: map[uint64]bool{}}
	b.size = cmp.Or(m.Welcome().GetSpec().GetLargestContainer(), units.Resources(700*units.MiB, 500))
	b.relaxed = m.Welcome().GetSpec().GetMaster().GetFront() == ""
	if !b.relaxed {
		b.excluded = pick(m.world, m.world.nodes).name
		m.ledger.Exclude([]string{b.excluded})
		m.ledger.FollowHeadroom()
		m.After(m.world.between(0, 8*time.Second), b.relax)
	}
	// The usual faults seldom strike an ApplicationMaster that has containers to keep.
	if m.Welcome().GetSpec().GetKeepContainers() && m.world.mishap(0.5) {
		m.After(m.world.between(0, 4*time.Second), m.Kill)
	}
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

// relax lets it finish, whichever nodes it has happened to pick.
func (b *batch) relax() {
	b.relaxed = true
	for _, request := range b.open {
		request.Strict = false
	}
	b.ledger.Exclude(nil)
	if len(b.open) > 0 {
		b.ask()
	}
}

func (b *batch) ask() {
	w := b.world
	if size := b.Welcome().GetSpec().GetGangSize(); size > 0 && b.left > 0 && len(b.open)+len(b.held) == 0 {
		b.lastID++
		b.open[b.lastID] = &heddlev1.ContainerRequest{
			Id: b.lastID, Resources: b.size, Count: size, Gang: true,
		}
	}
	for b.Welcome().GetSpec().GetGangSize() == 0 && len(b.open)+len(b.held) < b.left {
		b.lastID++
		request := &heddlev1.ContainerRequest{Id: b.lastID, Resources: b.size, Count: 1}
		if w.rand.IntN(3) == 0 {
			request.PreferredNodes = []string{pick(w, w.nodes).name}
		}
		if !b.relaxed && w.rand.IntN(2) == 0 {
			request.PreferredRacks, request.Strict, request.Priority = []string{pick(w, w.nodes).rack}, w.rand.IntN(2) == 0, w.rand.Int32N(3)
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
		if h := event.GetHeadroom(); h != nil && !resource.Of(h.GetAvailable()).WithGPUs(0).Fits(b.world.frontCapacity()) {
			b.world.Failf("%s was told of a headroom of %v", b.id.Name, h.GetAvailable())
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
	node := grant.GetContainer().GetNode()
	if grant.GetContainer().GetAttempt() != b.id.Attempt {
		b.adopt(id, node)
		return
	}
	asked := b.open[request]
	if asked == nil {
		b.Release(id)
		return
	}
	if !b.relaxed && node.GetName() == b.excluded ||
		asked.Strict && !slices.Contains(asked.PreferredNodes, node.GetName()) && !slices.Contains(asked.PreferredRacks, node.GetRack()) {
		b.world.Failf("container %d is on %s, which request %d of %s rules out", id, node.GetName(), request, b.id.Name)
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

// adopt waits for a kept container as for its own, if that has been started.
func (b *batch) adopt(id uint64, node *heddlev1.NodeRef) {
	if !b.Welcome().GetSpec().GetKeepContainers() {
		b.world.Failf("%s was given container %d of an earlier attempt", b.id.Name, id)
	}
	if !b.world.witness.started[id] || !b.world.Reachable(node) {
		b.Release(id)
		return
	}
	b.held[id] = true
	b.world.witness.adopted++
}

func (w *World) frontCapacity() resource.Amount {
	return resource.Of(w.options.Capacity).Times(w.options.Fronts)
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
