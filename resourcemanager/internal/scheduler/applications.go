package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/cluster/resource"
)

// Phase is where an application stands with its ApplicationMaster.
type Phase int

const (
	// Ineligible means that it has none, and may not have one yet.
	Ineligible Phase = iota
	// Queued means that it waits for one.
	Queued
	// Admitted means that it has one.
	Admitted
)

// Application describes an application.
type Application struct {
	// Number is greater for later submissions.
	Number      uint64
	Queue, User string
	Priority    int32
	Phase       Phase
	// Master is the size of its ApplicationMaster, and Largest that of its
	// largest other container.
	Master, Largest resource.Amount
	// Gang is how many of the largest it needs at once, if more than one.
	Gang int
	// Nodes are those that may run its containers. Its ApplicationMaster needs the front, but not the label.
	Nodes Selector
	// Closing means that it only has to publish or clean up. It then goes before
	// all others, and no room is kept for its tasks.
	Closing bool
	// FailedOn is a node to keep its next ApplicationMaster off, if another will do.
	FailedOn string
	// Held is the sum of its Containers, the ApplicationMaster's aside. One that is
	// not admitted may have some that are kept for its next attempt.
	Held       resource.Amount
	Containers int
}

// task is the room that must be left for the application to get anywhere.
func (a *Application) task() requirement {
	if a.Closing || a.Largest.IsZero() {
		return requirement{}
	}
	return requirement{size: a.Largest, count: max(a.Gang, 1), nodes: a.Nodes}
}

func (a *Application) masterKind() requestKind {
	return requestKind{requirement: a.master(), master: true, closing: a.Closing, task: a.task()}
}

func (a *Application) master() requirement {
	return requirement{size: a.Master, count: 1, nodes: a.Nodes.withoutLabel()}
}

// Demand is all that an admitted application asks for.
type Demand struct {
	// Requests of one priority are met in this order.
	Requests []Request
	// These are names, hosts or racks. An avoided node is used only if no other could do, and an excluded one never.
	Avoided, Excluded []string
}

// Request asks for containers of one size.
type Request struct {
	ID    uint32
	Size  resource.Amount
	Count int
	// Preferred are names or hosts of nodes. Racks come next, or if there are none, the racks of those nodes.
	Preferred, Racks []string
	// Priority orders one application's requests, greatest first.
	Priority int32
	// Gang means all of Count at once, or none. Strict means that only Preferred and Racks will do.
	Gang, Strict bool
}

type application struct {
	Application
	// The backlog is ordered by its ranks, which are as of its last change.
	ranks   [bases]rankInput
	account *account

	groups          []*requestGroup
	avoid, excluded nodeSet

	limit     resource.Amount // In force while it is among the limited.
	marked    []uint64        // The containers that its allowance names.
	limitedAt time.Duration
	timeHeld  time.Duration // How long it has held any task's container.

	reservations int
	backoff      reservationBackoff
}

// A requestGroup is all that one application asks for of one kind.
type requestGroup struct {
	app  *application
	kind requestKind
	// requests are in order of priority, and the first is never satisfied.
	requests []*request
	count    int
	// greatest is the priority of the first request, kept here to spare a visit to that. priority is
	// the same unless the group has been demoted, and must not change while it is in the backlog.
	greatest, priority int32
	// byNode finds the requests that prefer a node.
	byNode map[*node][]*request
	// The requests before cursor have been skipped in the pass of this number.
	cursor int
	pass   uint64

	class    *requestClass // Set while it is in the backlog.
	parkedAt []locality
	deadline time.Duration
}

type request struct {
	Request
	nodes []*node
	// skippedAt is when it first declined room on a node that it does not prefer.
	skippedAt  time.Duration
	hasSkipped bool
	// awaitsNodes means that one of its nodes could hold it, when it was last skipped.
	awaitsNodes bool
}

// SetApplication adds an application or describes it anew. Only an admitted one
// keeps its requests.
func (s *Scheduler) SetApplication(description Application) {
	app := s.applications[description.Number]
	if app == nil {
		app = &application{Application: Application{Number: description.Number, Queue: description.Queue, User: description.User}}
		s.queues.assignAccount(app)
		s.applications[app.Number] = app
	}
	if app.Application != description {
		s.updateApplication(app, description)
	}
}

// RemoveApplication forgets an application.
func (s *Scheduler) RemoveApplication(number uint64) {
	if app := s.applications[number]; app != nil {
		s.updateApplication(app, Application{Number: number, Queue: app.Queue, User: app.User})
		app.account.removeApplication()
		delete(s.applications, number)
	}
}

func (s *Scheduler) updateApplication(app *application, description Application) {
	s.dequeue(app)
	old, oldAccount := app.Application, app.account
	app.charge(-1)
	app.Application = description
	moved := old.Queue != app.Queue || old.User != app.User
	if moved {
		oldAccount.removeApplication()
		s.queues.assignAccount(app)
	}
	app.charge(1)
	for b := range bases {
		app.ranks[b] = rankInput{number: app.Number, priority: app.Priority, closing: app.Closing, timeHeld: app.timeHeld}
		if app.Phase == Admitted { // Kept containers must not hold up the ApplicationMaster that they wait for.
			app.ranks[b].share, app.ranks[b].containers = s.cluster.shareOf(b.of(app.Held)), app.Containers
		}
	}
	if old.Phase != app.Phase || app.Phase == Queued && old.masterKind() != app.masterKind() {
		s.dropGroups(app)
		app.avoid, app.excluded, app.marked = nil, nil, nil
		delete(s.allowances.limited, app.Number)
		delete(s.preemption.notices, app.Number)
		delete(s.preemption.marked, app.Number)
		if app.Phase == Queued {
			app.groups = []*requestGroup{
				{app: app, kind: app.masterKind(), count: 1, requests: []*request{{Request: Request{Size: app.Master, Count: 1}}}},
			}
		}
	}
	changed := moved || old.Phase != app.Phase || old.task() != app.task()
	if changed {
		if s.admission.awaited == app {
			s.admission.stopAwaiting()
		}
		s.admission.admitted.Delete(app)
		if app.Phase == Admitted && app.task().count > 0 {
			s.admission.admitted.ReplaceOrInsert(app)
		}
	}
	masterLeft := changed && old.Phase == Admitted
	if masterLeft {
		if s.admission.protected == app {
			s.admission.protected = nil
		}
		s.backlog.unblockForRoom(resource.Amount{})
	}
	if masterLeft || !old.Held.Fits(app.Held) {
		s.cluster.unblockUnderLimits(oldAccount, masterLeft)
		s.reservations.mayBeReady = true
	}
	s.reservations.mayBeReady = s.reservations.mayBeReady || app.reservations > 0
	s.enqueue(app)
}

// SetDemand replaces what an admitted application asks for. It may reorder the requests.
func (s *Scheduler) SetDemand(number uint64, demand Demand) {
	app := s.applications[number]
	if app == nil || app.Phase != Admitted {
		return
	}
	earlier := map[uint32]*request{}
	for _, g := range app.groups {
		for _, a := range g.requests {
			earlier[a.ID] = a
		}
	}
	s.dequeue(app)
	s.dropGroups(app)
	s.reservations.mayBeReady = s.reservations.mayBeReady || app.reservations > 0
	app.avoid, app.excluded = newNodeSet(demand.Avoided), newNodeSet(demand.Excluded)
	if byPriority := func(a, b Request) int { return cmp.Compare(b.Priority, a.Priority) }; !slices.IsSortedFunc(demand.Requests, byPriority) {
		slices.SortStableFunc(demand.Requests, byPriority)
	}
	for _, spec := range demand.Requests {
		if spec.Count <= 0 {
			continue
		}
		a := &request{Request: spec}
		if spec.Strict {
			a.sortPlaces()
		} else {
			a.nodes = s.cluster.resolve(spec.Preferred)
		}
		if before := earlier[a.ID]; before != nil && before.Count > 0 {
			a.skippedAt, a.hasSkipped = before.skippedAt, before.hasSkipped
		}
		app.groupOf(spec).add(a)
	}
	s.enqueue(app)
}

func (c *cluster) resolve(namesOrHosts []string) (nodes []*node) {
	for _, name := range namesOrHosts {
		if n := c.nodes[name]; n != nil {
			nodes = append(nodes, n)
		} else {
			nodes = append(nodes, c.hosts[name]...)
		}
	}
	return nodes
}

func (app *application) groupOfKind(k requestKind) *requestGroup {
	if at := slices.IndexFunc(app.groups, func(g *requestGroup) bool { return g.kind == k }); at >= 0 {
		return app.groups[at]
	}
	return nil
}

func (app *application) groupOf(spec Request) *requestGroup {
	k := requestKind{requirement: requirement{size: spec.Size, count: 1, nodes: app.Nodes}, strict: spec.Strict}
	if spec.Gang {
		k.count = spec.Count
	}
	g := app.groupOfKind(k)
	if g == nil {
		g = &requestGroup{app: app, kind: k}
		app.groups = append(app.groups, g)
	}
	return g
}

func (g *requestGroup) add(a *request) {
	g.requests = append(g.requests, a)
	g.count, g.greatest = g.count+a.Count, g.requests[0].Priority
	if g.byNode == nil && len(a.nodes) > 0 {
		g.byNode = map[*node][]*request{}
	}
	for _, n := range a.nodes {
		g.byNode[n] = append(g.byNode[n], a)
	}
}

// meet takes so many containers off one of g's requests.
func (g *requestGroup) meet(a *request, containers int) {
	a.Count -= containers
	g.count -= containers
	left := dropSatisfied(g.requests)
	g.requests, g.cursor = left, max(g.cursor-(len(g.requests)-len(left)), 0)
	if len(left) > 0 {
		g.greatest = left[0].Priority
	}
}

func (s *Scheduler) dropGroups(app *application) {
	for _, g := range app.groups {
		s.locator.clearParking(g)
	}
	app.groups = nil
}

// dequeue must come before any change to what the backlog is ordered by, and enqueue after.
func (s *Scheduler) dequeue(app *application) {
	for _, g := range app.groups {
		s.backlog.remove(g)
	}
}

func (s *Scheduler) enqueue(app *application) {
	for _, g := range app.groups {
		if g.parkedAt == nil {
			s.locator.offer(g)
		}
	}
	s.backlog.prune()
}

// shareOf is the dominant share of an amount, measured in bytes.
func (c *cluster) shareOf(amount resource.Amount) float64 {
	return amount.DominantShare(c.rates)
}

// rescale follows the ratios between the cluster's resources. That reorders every
// application, so small drifts are ignored.
func (s *Scheduler) rescale() {
	const tolerance = 0.01
	near := func(now, before float64) bool { return now == 0 || math.Abs(now-before) <= tolerance*now }
	rates := s.cluster.total.Rates()
	if near(rates.CPU, s.cluster.rates.CPU) && near(rates.GPU, s.cluster.rates.GPU) {
		return
	}
	s.cluster.rates = rates
	for _, app := range s.applications { // The backlog ends up the same in any order.
		s.updateApplication(app, app.Application)
	}
}
