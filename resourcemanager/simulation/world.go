//go:build simulation

// Package simulation runs the real leader, scheduler and replicated state among
// models of Raft, the network and the nodes, on one goroutine and in virtual
// time. Every delay and fault comes from one seed, so a run replays exactly.
//
// The ApplicationMasters are the caller's. The package exists only under its
// build tag, for Heddle's own tests, and is no part of the public API.
package simulation

import (
	"cmp"
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// Front is the name of the one front that nodes may have.
const Front = "front"

// Options describe a world.
type Options struct {
	Seed uint64
	// ResourceManagers is 3 by default.
	ResourceManagers int
	// Nodes is 3 by default, each with a Capacity of 2GiB and 2 CPUs.
	Nodes    int
	Capacity *heddlev1.Resources
	// GPUs is how many each of the first nodes has.
	GPUs []int
	// Fronts is how many of the first nodes have the front [Front].
	Fronts int
	// FaultsFor is how long faults keep coming. Each heals by itself.
	FaultsFor time.Duration
	// SpareNodes keeps the faults to the ResourceManagers and the network. It
	// then breaks an invariant if any node or attempt is given up.
	SpareNodes bool
	// Trace, if set, gets a line for all that is of note.
	Trace io.Writer
	// Master is called when an attempt has been welcomed.
	Master func(*Master)
}

// A World is a simulated cluster. Its callbacks all run inside [World.Run].
type World struct {
	options Options
	rand    *rand.Rand
	elapsed time.Duration
	events  *btree.BTreeG[event]
	serial  uint64
	digest  hash.Hash64
	failure error
	checks  []func() error

	raft        *raft
	nodes       []*node
	submissions []*Submission
	witness     *witness
	// outside is where clients and the caller's timers live. No fault strikes it.
	outside *actor
}

type event struct {
	at     time.Duration
	serial uint64
	actor  *actor
	run    func()
}

// An actor is anything that can die, freeze or be cut off, along with all that runs in it.
type actor struct {
	in                    *actor
	dead                  bool
	frozenUntil, cutUntil time.Duration
}

func (a *actor) isDead() bool { return a != nil && (a.dead || a.in.isDead()) }

func (a *actor) thaws() time.Duration {
	if a == nil {
		return 0
	}
	return max(a.frozenUntil, a.in.thaws())
}

func (w *World) isCut(a *actor) bool { return a != nil && (w.elapsed < a.cutUntil || w.isCut(a.in)) }

// answers reports whether a message sent to a now would be taken in.
func (w *World) answers(a *actor) bool { return !a.isDead() && a.thaws() <= w.elapsed && !w.isCut(a) }

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// New makes a world whose services are about to start.
func New(options Options) *World {
	options.ResourceManagers = cmp.Or(options.ResourceManagers, 3)
	options.Nodes = cmp.Or(options.Nodes, 3)
	options.Capacity = cmp.Or(options.Capacity, units.Resources(2*units.GiB, 2*units.CPU))
	w := &World{
		options: options, rand: rand.New(rand.NewPCG(options.Seed, 0)), digest: fnv.New64a(), outside: new(actor),
		events: btree.NewG(8, func(a, b event) bool { return a.at < b.at || a.at == b.at && a.serial < b.serial }),
	}
	w.witness = newWitness(w)
	w.raft = newRaft(w)
	for i := range options.Nodes {
		w.nodes = append(w.nodes, newNode(w, i))
	}
	w.scheduleFault()
	return w
}

// Now is the virtual time.
func (w *World) Now() time.Time { return epoch.Add(w.elapsed) }

// Rand is the source that all of the run's choices must come from.
func (w *World) Rand() *rand.Rand { return w.rand }

// After runs f later, whatever happens to the cluster.
func (w *World) After(delay time.Duration, f func()) { w.after(w.outside, delay, f) }

// after runs f in a: not while it is frozen, and never once it is dead.
func (w *World) after(a *actor, delay time.Duration, f func()) {
	w.serial++
	w.events.ReplaceOrInsert(event{at: w.elapsed + max(delay, 0), serial: w.serial, actor: a, run: f})
}

func (w *World) every(a *actor, period time.Duration, f func()) {
	w.after(a, period, func() {
		f()
		w.every(a, period, f)
	})
}

// Check adds an invariant, which is tested after every step.
func (w *World) Check(invariant func() error) { w.checks = append(w.checks, invariant) }

// Failf ends the run with a broken invariant.
func (w *World) Failf(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf("seed %d, at %v: %w", w.options.Seed, w.elapsed, fmt.Errorf(format, args...))
		w.Logf("%v", w.failure)
	}
}

// Logf adds a line to the trace.
func (w *World) Logf(format string, args ...any) {
	line := fmt.Appendf(fmt.Appendf(nil, "%10.4f ", w.elapsed.Seconds()), format+"\n", args...)
	w.digest.Write(line)
	if w.options.Trace != nil {
		_, _ = w.options.Trace.Write(line) // The run is the same without it.
	}
}

// Digest sums up the trace and the Raft log so far.
func (w *World) Digest() uint64 { return w.digest.Sum64() }

// Run goes on until the faults are over, every submission has settled and the
// nodes are empty. It fails at the first broken invariant, or if that takes
// longer than limit in virtual time.
func (w *World) Run(limit time.Duration) error {
	for w.failure == nil && (w.elapsed < w.options.FaultsFor || !w.isAtRest()) {
		w.step()
		if w.elapsed > limit {
			w.Failf("it hangs: %s", w.describe())
		}
	}
	if w.failure == nil {
		w.raft.compareAll()
	}
	return w.failure
}

func (w *World) step() {
	next, _ := w.events.DeleteMin() // There is always a heartbeat to come.
	w.elapsed = next.at
	switch thaws := next.actor.thaws(); {
	case next.actor.isDead():
	case thaws > w.elapsed:
		next.at = thaws // It keeps its serial, or a second freeze would reorder a stream.
		w.events.ReplaceOrInsert(next)
	default:
		next.run()
		for _, invariant := range w.checks {
			if err := invariant(); err != nil {
				w.Failf("%w", err)
			}
		}
	}
}

func (w *World) isAtRest() bool {
	return len(w.submissions) > 0 && w.witness.state.ContainerCount() == 0 && !slices.ContainsFunc(w.raft.voters, (*voter).isRecovering) &&
		!slices.ContainsFunc(w.submissions, (*Submission).isOpen) && !slices.ContainsFunc(w.nodes, (*node).isInUse)
}

func (w *World) describe() string {
	var text []byte
	for _, s := range w.submissions {
		if s.isOpen() {
			text = fmt.Appendf(text, "\n  %s is open: %v", s.request.GetRequestId(), cmp.Or(w.raft.statusOf(s), s.Status()))
		}
	}
	for _, n := range w.nodes {
		if n.isInUse() {
			text = fmt.Appendf(text, "\n  %s has %d containers and the files of %d applications", n.name, len(n.containers), len(n.files))
		}
	}
	for _, v := range filter(w.raft.voters, (*voter).isRecovering) {
		text = fmt.Appendf(text, "\n  %s has not got its vote back", v.name)
	}
	return string(text)
}

func (w *World) isFaulty() bool { return w.elapsed < w.options.FaultsFor }

// mishap is true by the given chance, for as long as there are faults.
func (w *World) mishap(chance float64) bool { return w.isFaulty() && w.rand.Float64() < chance }

func (w *World) between(least, most time.Duration) time.Duration {
	return least + time.Duration(w.rand.Int64N(int64(most-least)))
}

// latency is the time that one message takes.
func (w *World) latency() time.Duration {
	if w.mishap(0.05) {
		return w.between(0, 400*time.Millisecond)
	}
	return w.between(100*time.Microsecond, 5*time.Millisecond)
}

func pick[T any](w *World, among []T) T { return among[w.rand.IntN(len(among))] }
