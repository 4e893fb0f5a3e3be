//go:build simulation

package simulation

import (
	"bytes"
	"flag"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

var (
	seeds    = flag.Uint64("seeds", 300, "how many seeds to run")
	onlySeed = flag.Uint64("seed", 0, "replay this seed alone, with its trace")
)

// The seeds prove little unless each of these has come up.
var situations = []string{
	"succeeded", "killed", "failed by its own fault", "lost its output to a rival", "the job tolerates",
	"different output", "was lost with", "is missing", "failed its checksum", "container was lost",
	"a reduce task gave different output", "a checkpoint was read", "cannot be read, so the task runs again", "a deep graph was published",
	"larger container", "only ResourceManagers failed",
	"journal recovered", "kill raced with commit", "decision refused", "publication adopted",
	"master died when planned", "master died when listed", "master died when committed", "master died when published",
}

func TestSeeds(t *testing.T) {
	if *onlySeed != 0 {
		if _, err := run(*onlySeed, noSabotage, t.Output()); err != nil {
			t.Fatal(err)
		}
		return
	}
	var (
		next    atomic.Uint64
		runners sync.WaitGroup
		mu      sync.Mutex
		seen    = coverage{}
	)
	for range runtime.GOMAXPROCS(0) {
		runners.Go(func() {
			for seed := next.Add(1); seed <= *seeds && !t.Failed(); seed = next.Add(1) {
				s, err := run(seed, noSabotage, nil)
				if err != nil {
					t.Errorf("replay with -seed %d: %v", seed, err)
				}
				mu.Lock()
				for situation, n := range s.seen {
					seen[situation] += n
				}
				mu.Unlock()
			}
		})
	}
	runners.Wait()
	for _, situation := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%7d %s", seen[situation], situation)
	}
	for _, situation := range situations {
		if seen[situation] == 0 && !t.Failed() {
			t.Errorf("no seed came to %q", situation)
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) {
	var previous bytes.Buffer
	for seed := range uint64(10) {
		var first, second bytes.Buffer
		for _, trace := range []*bytes.Buffer{&first, &second} {
			if _, err := run(seed+1, noSabotage, trace); err != nil {
				t.Fatal(err)
			}
		}
		if first.String() != second.String() {
			t.Errorf("seed %d gave two different traces", seed+1)
		}
		if first.String() == previous.String() {
			t.Errorf("seed %d gave the trace of the seed before it", seed+1)
		}
		previous = first
	}
}

func TestSabotageIsCaught(t *testing.T) {
	for harm, symptom := range map[sabotage]string{
		blindDigests:      "different runs of one task",
		blindInnerDigests: "different runs of one task",
		ignoreFencing:     "yet its output was published",
	} {
		t.Run(symptom, func(t *testing.T) {
			for seed := range uint64(1000) {
				if _, err := run(seed+1, harm, nil); err != nil && strings.Contains(err.Error(), symptom) {
					t.Logf("seed %d: %v", seed+1, err)
					return
				}
			}
			t.Error("no seed caught it")
		})
	}
}
