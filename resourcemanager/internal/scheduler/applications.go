package scheduler

import (
	"math"
	"slices"
	"time"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// Phase is where an application stands with its ApplicationMaster.
type Phase int

const (
	// Dormant means that it has none, and may not have one yet.
	Dormant Phase = iota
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
	// Label is what a node must have to run its containers, the ApplicationMaster's aside.
	Label string
	// Closing means that it only has to publish or clean up. It then goes before
	// all others, and no room is kept for its tasks.
	Closing bool
	// FailedOn is a node to keep its next ApplicationMaster off, if another will do.
	FailedOn string
	// Held is the sum of its Containers, the ApplicationMaster's aside.
	Held       resource.Amount
	Containers int
}

// task is the room that must be left for the application to get anywhere.
func (a *Application) task() need {
	if a.Closing || a.Largest.IsZero() {
		return need{}
	}
	return need{size: a.Largest, count: max(a.Gang, 1), label: a.Label}
}

func (a *Application) masterKind() kind {
	return kind{need: need{size: a.Master, count: 1}, master: true, closing: a.Closing, task: a.task()}
}

// Request asks for containers of one size.
type Request struct {
	ID    uint32
	Size  resource.Amount
	Count int
	// Preferred are names or hosts of nodes.
	Preferred []string
	// Gang means all of Count at once, or none.
	Gang bool
}

type application struct {
	Application
	// The line is ordered by its standing, which is as of its last change.
	standing standing
	account  *account

	wants []*want
	avoid map[string]bool

	limit     resource.Amount // In force while it is among the scheduler's limited.
	limitedAt time.Duration
	servedNow time.Duration // How long it has held any task's container.

	reservations int
	vigil        vigil
}

// A want is all that one application asks for of one kind.
type want struct {
	app   *application
	kind  kind
	asks  []*ask
	count int
	// byNode finds the asks that prefer a node.
	byNode map[*node][]*ask
	// The asks before cursor have been passed over in the pass of this number.
	cursor int
	pass   uint64

	shape    *shape // Set while it stands in the line.
	parkedAt []place
	alarm    time.Duration
}

type ask struct {
	Request
	nodes []*node
	// missed is when it first passed up room on a node that it does not prefer.
	missed    time.Duration
	hasMissed bool
}

// SetApplication adds an application or describes it anew. Only an admitted one
// keeps its requests.
func (s *Scheduler) SetApplication(description Application) {
	app := s.applications[description.Number]
	if app == nil {
		app = &application{Application: Application{Number: description.Number, Queue: description.Queue, User: description.User}}
		s.enrol(app)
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
		app.account.withdraw()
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
		oldAccount.withdraw()
		s.enrol(app)
	}
	app.charge(1)
	app.standing = standing{
		number: app.Number, priority: app.Priority, closing: app.Closing,
		share: s.shareOf(app.Held), containers: app.Containers, served: app.servedNow,
	}
	if old.Phase != app.Phase || app.Phase == Queued && old.masterKind() != app.masterKind() {
		s.dropWants(app)
		delete(s.limited, app.Number)
		delete(s.notices, app.Number)
		if app.Phase == Queued {
			app.wants = []*want{{app: app, kind: app.masterKind(), count: 1, asks: []*ask{{Request: Request{Size: app.Master, Count: 1}}}}}
		}
	}
	changed := moved || old.Phase != app.Phase || old.task() != app.task()
	if changed {
		if s.awaited == app {
			s.stopAwaiting()
		}
		if s.admitted.Delete(app); app.Phase == Admitted && app.task().count > 0 {
			s.admitted.ReplaceOrInsert(app)
		}
	}
	masterLeft := changed && old.Phase == Admitted
	if masterLeft {
		if s.sheltered == app {
			s.sheltered = nil
		}
		s.line.offerRoom(resource.Amount{})
	}
	if masterLeft || !old.Held.Fits(app.Held) {
		s.offerHeadroom(oldAccount, masterLeft)
		s.mayRipen = true
	}
	s.mayRipen = s.mayRipen || app.reservations > 0
	s.enqueue(app)
}

// SetRequests replaces what an admitted application asks for, in the order it
// wants them met, and the nodes it would keep off.
func (s *Scheduler) SetRequests(number uint64, requests []Request, avoid []string) {
	app := s.applications[number]
	if app == nil || app.Phase != Admitted {
		return
	}
	earlier := map[uint32]*ask{}
	for _, w := range app.wants {
		for _, a := range w.asks {
			earlier[a.ID] = a
		}
	}
	s.dequeue(app)
	s.dropWants(app)
	s.mayRipen = s.mayRipen || app.reservations > 0
	if app.avoid = nil; len(avoid) > 0 {
		app.avoid = make(map[string]bool, len(avoid))
	}
	for _, name := range avoid {
		app.avoid[name] = true
	}
	for _, request := range requests {
		if request.Count <= 0 {
			continue
		}
		a := &ask{Request: request, nodes: s.resolve(request.Preferred)}
		if before := earlier[a.ID]; before != nil && before.Count > 0 {
			a.missed, a.hasMissed = before.missed, before.hasMissed
		}
		app.wantOf(request).add(a)
	}
	s.enqueue(app)
}

func (s *Scheduler) resolve(namesOrHosts []string) (nodes []*node) {
	for _, name := range namesOrHosts {
		if n := s.nodes[name]; n != nil {
			nodes = append(nodes, n)
		} else {
			nodes = append(nodes, s.hosts[name]...)
		}
	}
	return nodes
}

func (app *application) wantOfKind(k kind) *want {
	if at := slices.IndexFunc(app.wants, func(w *want) bool { return w.kind == k }); at >= 0 {
		return app.wants[at]
	}
	return nil
}

func (app *application) wantOf(request Request) *want {
	k := kind{need: need{size: request.Size, count: 1, label: app.Label}}
	if request.Gang {
		k.count = request.Count
	}
	w := app.wantOfKind(k)
	if w == nil {
		w = &want{app: app, kind: k}
		app.wants = append(app.wants, w)
	}
	return w
}

func (w *want) add(a *ask) {
	w.asks = append(w.asks, a)
	w.count += a.Count
	if w.byNode == nil && len(a.nodes) > 0 {
		w.byNode = map[*node][]*ask{}
	}
	for _, n := range a.nodes {
		w.byNode[n] = append(w.byNode[n], a)
	}
}

func (s *Scheduler) dropWants(app *application) {
	for _, w := range app.wants {
		s.clearParking(w)
	}
	app.wants = nil
}

// dequeue must come before any change to what the line is ordered by, and enqueue after.
func (s *Scheduler) dequeue(app *application) {
	for _, w := range app.wants {
		s.line.remove(w)
	}
}

func (s *Scheduler) enqueue(app *application) {
	for _, w := range app.wants {
		if w.count > 0 && w.parkedAt == nil && s.withinLimit(w) {
			s.line.add(w, s.accountOf(w))
		}
	}
	s.line.prune()
}

// shareOf is the dominant share of an amount, measured in bytes.
func (s *Scheduler) shareOf(amount resource.Amount) float64 {
	return max(float64(amount.Memory), float64(amount.CPU)*s.bytesPerCPU)
}

// rescale follows the cluster's ratio of memory to CPU. That reorders every
// application, so small drifts are let pass.
func (s *Scheduler) rescale() {
	const tolerance = 0.01
	if s.total.CPU == 0 {
		return
	}
	rate := float64(s.total.Memory) / float64(s.total.CPU)
	if math.Abs(rate-s.bytesPerCPU) <= tolerance*rate {
		return
	}
	s.bytesPerCPU = rate
	for _, app := range s.applications { // The line ends up the same in any order.
		s.updateApplication(app, app.Application)
	}
}
