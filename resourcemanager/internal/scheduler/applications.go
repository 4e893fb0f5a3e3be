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
	Number   uint64
	Priority int32
	Phase    Phase
	// Master is the size of its ApplicationMaster, and Largest that of its
	// largest other container.
	Master, Largest resource.Amount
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
func (a Application) task() resource.Amount {
	if a.Closing {
		return resource.Amount{}
	}
	return a.Largest
}

func (a Application) masterKind() kind { return kind{size: a.Master, master: true, task: a.task()} }

// Request asks for containers of one size.
type Request struct {
	ID    uint32
	Size  resource.Amount
	Count int
	// Preferred are names or hosts of nodes.
	Preferred []string
}

type application struct {
	Application
	// The queue orders by these: the share of Held, and served as of its last change.
	share      float64
	servedThen time.Duration

	wants []*want
	avoid map[string]bool

	limit     resource.Amount // In force while it is among the scheduler's limited.
	limitedAt time.Duration
	served    time.Duration // How long it has held any task's container.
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

	shape    *shape // Set while it stands in the queue.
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
		app = &application{Application: Application{Number: description.Number}}
		s.applications[app.Number] = app
	}
	if app.Application != description {
		s.updateApplication(app, description)
	}
}

// RemoveApplication forgets an application.
func (s *Scheduler) RemoveApplication(number uint64) {
	if app := s.applications[number]; app != nil {
		s.updateApplication(app, Application{Number: number})
		delete(s.applications, number)
	}
}

func (s *Scheduler) updateApplication(app *application, description Application) {
	s.dequeue(app)
	old := app.Application
	app.Application, app.share, app.servedThen = description, s.shareOf(description.Held), app.served
	if old.Phase != app.Phase || app.Phase == Queued && old.masterKind() != app.masterKind() {
		s.dropWants(app)
		delete(s.limited, app.Number)
		if app.Phase == Queued {
			app.wants = []*want{{app: app, kind: app.masterKind(), count: 1, asks: []*ask{{Request: Request{Size: app.Master, Count: 1}}}}}
		}
	}
	if old.Phase != app.Phase || old.task() != app.task() {
		if app.Phase == Admitted && !app.task().IsZero() {
			s.admitted.ReplaceOrInsert(app)
		} else if _, was := s.admitted.Delete(app); was {
			s.queue.offerRoom(resource.Amount{})
		}
	}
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
	app.avoid = make(map[string]bool, len(avoid))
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
		app.wantOf(a.Size).add(a)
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

func (app *application) wantOf(size resource.Amount) *want {
	if at := slices.IndexFunc(app.wants, func(w *want) bool { return w.kind.size == size }); at >= 0 {
		return app.wants[at]
	}
	w := &want{app: app, kind: kind{size: size}, byNode: map[*node][]*ask{}}
	app.wants = append(app.wants, w)
	return w
}

func (w *want) add(a *ask) {
	w.asks = append(w.asks, a)
	w.count += a.Count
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

// dequeue must come before any change to what the queue orders by, and enqueue after.
func (s *Scheduler) dequeue(app *application) {
	for _, w := range app.wants {
		s.queue.remove(w)
	}
}

func (s *Scheduler) enqueue(app *application) {
	for _, w := range app.wants {
		if w.count > 0 && w.parkedAt == nil && s.withinLimit(w) {
			s.queue.add(w)
		}
	}
	s.queue.prune()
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
	for _, app := range s.applications { // The queue ends up the same in any order.
		s.updateApplication(app, app.Application)
	}
}
