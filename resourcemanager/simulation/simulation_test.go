//go:build simulation

package simulation

import (
	"flag"
	"fmt"
	"io"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

var (
	seeds = flag.Uint64("seeds", 200, "how many seeds to run")
	from  = flag.Uint64("from", 1, "the first of them")
	seed  = flag.Uint64("seed", 0, "run only this seed, with a trace")
)

const faultsFor = 25 * time.Second

// busyWorld has a few applications compete for a small cluster. One seed in four
// spares the nodes, and one in three has five ResourceManagers. In most, some nodes have GPUs.
func busyWorld(seed uint64, trace io.Writer) *World {
	gpus := [][]int{nil, nil, {1}, {3}, {2, 1}, {4, 0, 2}, {3, 3, 3, 3, 3}}[seed%7]
	w := New(Options{
		Seed: seed, ResourceManagers: []int{3, 3, 5}[seed%3], Nodes: 1 + int(seed%5), GPUs: gpus, Fronts: 1 + int(seed%5)*2/3,
		FaultsFor: faultsFor, SpareNodes: seed%4 == 0, Trace: trace, Master: runBatch,
	})
	w.Check(w.noGrantIsDoubled)
	w.administer()
	// The usual faults seldom restart a NodeManager just when some of its GPUs are held and others are free.
	for i := 0; gpus != nil && !w.options.SpareNodes && i < 4; i++ {
		w.After(w.between(0, faultsFor), w.restartQuickly)
	}
	for i := range 1 + w.rand.IntN(6) {
		spec := &heddlev1.ApplicationSpec{
			Master:           &heddlev1.Launch{Command: []string{fmt.Sprint("/out/", i%5)}},
			MasterResources:  units.Resources(pick(w, []units.Bytes{128, 512})*units.MiB, pick(w, []units.CPUs{0, 250})),
			LargestContainer: units.Resources(pick(w, []units.Bytes{256, 700, 1400})*units.MiB, pick(w, []units.CPUs{500, 1000})),
			Priority:         w.rand.Int32N(2), SubmitKey: pick(w, []string{"", "", "", "key"}),
		}
		spec.Queue = pick(w, leafQueues)
		if gpus != nil {
			spec.LargestContainer.Gpus = min(pick(w, []int64{0, 1, 1, 2}), int64(gpus[0]))
		}
		if w.rand.IntN(4) == 0 {
			spec.GangSize = 2 + w.rand.Uint32N(2)
		}
		if w.rand.IntN(10) == 0 {
			spec.Timeout = durationpb.New(w.between(time.Second, faultsFor))
		}
		submit := w.Submit
		if w.rand.IntN(3) == 0 {
			submit, spec.SubmitKey, spec.Master.Front, spec.KeepContainers = w.SubmitReserved, "", Front, w.rand.IntN(4) > 0
			spec.LargestUnknown, spec.LargestContainer, spec.GangSize = true, nil, 0
		}
		w.After(w.between(0, faultsFor/2), func() {
			if s := submit(spec); w.rand.IntN(4) == 0 {
				w.After(w.between(0, faultsFor/2), s.Kill)
			}
		})
	}
	return w
}

func (w *World) noGrantIsDoubled() error {
	if w.witness.repeats > 0 {
		return nil // A repeated entry grants again whatever still fits.
	}
	met := map[request]uint32{}
	for app := range w.witness.state.Applications(0) {
		for _, c := range app.Containers {
			key := request{c.Application, c.Attempt, c.RequestId}
			if met[key] >= max(app.Spec.GetGangSize(), 1) && !app.IsSettled() {
				return fmt.Errorf("request %d of %s holds too many containers", c.RequestId, app.ID)
			}
			met[key]++
		}
	}
	return nil
}

func TestInvariantsHoldUnderFaults(t *testing.T) {
	first, last, trace := *from, *from+*seeds-1, io.Writer(nil)
	if *seed != 0 {
		first, last, trace = *seed, *seed, t.Output()
	}
	outcomes, retried, preempted, gangs, rejoins := map[heddlev1.ApplicationState]int{}, 0, 0, 0, 0
	failures, gpus, adopted := 0, 0, 0
	for seed := first; seed <= last; seed++ {
		w := busyWorld(seed, trace)
		if err := w.Run(10 * time.Minute); err != nil {
			t.Errorf("%v\nreplay it with -seed %d", err, seed)
			failures++
			if failures == 10 {
				t.FailNow()
			}
		}
		preempted, gangs, rejoins = preempted+w.witness.preempted, gangs+len(w.witness.gangs), rejoins+w.raft.rejoins
		gpus, adopted = gpus+w.witness.gpusGiven, adopted+w.witness.adopted
		for _, s := range w.submissions {
			outcomes[s.Status().GetState()]++
			if s.Status().GetAttempt() > 1 {
				retried++
			}
		}
	}
	t.Logf("outcomes: %v; with several attempts: %d; preemptions: %d; gangs: %d; lost disks: %d; GPUs given: %d; containers adopted: %d",
		outcomes, retried, preempted, gangs, rejoins, gpus, adopted)
	if *seed == 0 && (len(outcomes) < 3 || retried == 0 || preempted == 0 || gangs == 0 || rejoins == 0 || gpus == 0 || adopted == 0) {
		t.Error("the runs are too tame to prove much")
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	digests := map[uint64]bool{}
	for seed := range uint64(15) {
		first, second := busyWorld(seed, nil), busyWorld(seed, nil)
		for _, w := range []*World{first, second} {
			if err := w.Run(10 * time.Minute); err != nil {
				t.Fatal(err)
			}
		}
		if first.Digest() != second.Digest() || digests[first.Digest()] {
			t.Errorf("seed %d gave %x and then %x", seed, first.Digest(), second.Digest())
		}
		digests[first.Digest()] = true
	}
}
