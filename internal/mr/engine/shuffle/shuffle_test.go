package shuffle_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/runs/runstest"
	"github.com/heddle/heddle/internal/mr/engine/shuffle"
)

func TestShuffleMatchesModel(t *testing.T) {
	for seed := range 12 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r, n := runstest.Rand(seed), newNodes(t)
			cfg := n.config(seed * 3)
			cfg.Memory = make([]byte, runstest.Pick(r, shuffle.MinMemory, shuffle.MinMemory, 1<<20))
			cfg.Compare = runstest.Pick(r, nil, runstest.Backwards)
			cfg.MergeWidth, cfg.Parallel = runstest.Pick(r, 0, 2, 5), runstest.Pick(r, 0, 1)
			cfg.Compression = runstest.Pick(r, runs.On, runs.Off)
			var chunks atomic.Int64
			n.before = func(context.Context, string, shuffle.Range) error {
				if c := chunks.Add(1); seed%2 == 0 && c%41 == 0 && c < 300 {
					return errors.New("connection reset")
				}
				return nil
			}

			var outputs []shuffle.Output
			var all []runstest.Record
			for m := range cfg.Maps {
				records := runstest.Sorted(runstest.Shapes()[seed%8].Records(r, runstest.Pick(r, 0, 3, 100, 100, 500)), cfg.Compare)
				for i := range records {
					records[i].Value = fmt.Sprintf("%03d %05d %s", m, i, strings.Repeat(".", 250))
				}
				all = append(all, records...)
				outputs = append(outputs, n.put(m, runstest.Pick(r, localNode, "a", "b", "c"), runstest.Pick(r, runs.On, runs.Off), records))
			}
			s := start(t.Context(), t, cfg)
			go func() {
				for _, m := range r.Perm(len(outputs)) {
					s.Add(outputs[m], outputs[m/2])
				}
			}()
			got, err := collect(s)
			runstest.Must(t, err)
			checkMerged(t, got, all, cfg.Compare)

			fetched, read := s.Fractions()
			if stats := s.Stats(); !slices.Equal(s.Taken(), outputs) ||
				stats.Records != int64(len(all)) || fetched != 1 || len(all) > 0 && read != 1 {
				t.Errorf("fetched %v, read %v, %+v", fetched, read, stats)
			}
		})
	}
}

// checkMerged allows the maps to interleave in any way among equal keys.
func checkMerged(t *testing.T, got, all []runstest.Record, compare runs.Compare) {
	runstest.Equal(t, got, runstest.Sorted(got, compare))
	slices.SortStableFunc(got, func(a, b runstest.Record) int { return strings.Compare(a.Value[:3], b.Value[:3]) })
	runstest.Equal(t, got, all)
}

func TestSmallOutputsShareRequestsAndKeepTheirOrder(t *testing.T) {
	n := newNodes(t)
	var outputs []shuffle.Output
	var want []runstest.Record
	for m := range 200 {
		want = append(want, runstest.Record{Key: "k", Value: fmt.Sprint(m)})
		outputs = append(outputs, n.put(m, []string{localNode, "a", "b"}[m%3], runs.Auto, want[m:]))
	}
	slices.Reverse(outputs)
	s := start(t.Context(), t, n.config(len(outputs)), outputs...)
	expect(t, s, want)
	if stats := s.Stats(); n.requests != 4 || stats.SpilledRecords != 0 || stats.RemoteBytes >= stats.Bytes {
		t.Errorf("%d requests: %+v", n.requests, stats)
	}
}

func TestLargeSegmentsGoToDiskOnlyOnceMemoryIsFull(t *testing.T) {
	n, maps := newNodes(t), [][]runstest.Record{sized(1, 100000), sized(2, 100000), sized(3, 100000)}
	s := start(t.Context(), t, n.config(len(maps)))
	for m, records := range maps {
		s.Add(n.put(m, "a", runs.Off, records))
	}
	expect(t, s, maps...)
	if got := s.Stats().SpilledRecords; got != int64(len(maps[2])) {
		t.Errorf("%d records were spilled, and each map has %d", got, len(maps[2]))
	}
}

func flipLastByte(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	data[len(data)-1] ^= 1
	return os.WriteFile(path, data, 0o666)
}

var damages = map[string]struct {
	apply func(path string) error
	kind  shuffle.Kind
}{
	"removed":      {os.Remove, shuffle.Missing},
	"emptied":      {func(path string) error { return os.Truncate(path, 0) }, shuffle.Checksum},
	"cut short":    {func(path string) error { return os.Truncate(path, 500) }, shuffle.Checksum},
	"flipped byte": {flipLastByte, shuffle.Checksum},
}

func TestDamagedOutputIsReportedAndReplaced(t *testing.T) {
	for name, damage := range damages {
		for _, place := range []struct {
			node string
			size int
		}{{localNode, 1000}, {"a", 1000}, {"a", 100000}, {"a", 300000}} {
			t.Run(fmt.Sprint(name, place), func(t *testing.T) {
				n := newNodes(t)
				sound, rerun := sized(1, 1000), sized(2, 1000)
				bad := n.put(0, place.node, runs.Off, sized(3, place.size))
				runstest.Must(t, damage.apply(n.path(bad)))
				s := start(t.Context(), t, n.config(2), bad, n.put(1, place.node, runs.Off, sound))
				if first, second := n.awaitFailure(bad, damage.kind), n.awaitFailure(bad, damage.kind); first.Tries != 1 || second.Tries != 2 {
					t.Errorf("tries %d and %d", first.Tries, second.Tries)
				}
				replacement := n.put(0, "b", runs.Off, rerun)
				s.Add(replacement)
				expect(t, s, rerun, sound)
				if got := s.Taken()[0]; got != replacement {
					t.Errorf("took %+v", got)
				}
			})
		}
	}
}

func TestLateDamageNamesTheOutput(t *testing.T) {
	for name, damage := range damages {
		for _, width := range []int{2, 3} { // in an intermediate pass, and in the last
			t.Run(fmt.Sprint(name, width), func(t *testing.T) {
				n := newNodes(t)
				cfg := n.config(3)
				cfg.MergeWidth = width
				var outputs []shuffle.Output
				for m := range cfg.Maps {
					outputs = append(outputs, n.put(m, localNode, runs.Off, sized(m, 70000)))
				}
				var taken sync.WaitGroup
				var calls atomic.Int64
				taken.Add(1)
				cfg.Progress = func() {
					if calls.Add(1) == 3 {
						taken.Done()
					}
				}
				s := start(t.Context(), t, cfg, outputs...)
				taken.Wait()
				runstest.Must(t, damage.apply(n.path(outputs[1])))
				_, err := collect(s)
				if f, ok := errors.AsType[*shuffle.Failure](err); !ok || f.Output != outputs[1] || f.Kind != damage.kind {
					t.Fatalf("got %v", err)
				}
				s.Close()
				if _, err := os.Stat(n.path(outputs[0])); err != nil {
					t.Errorf("an output that was read in place: %v", err)
				}
			})
		}
	}
}

func TestNodeThatComesBack(t *testing.T) {
	n, records := newNodes(t), sized(1, 1000)
	var up atomic.Bool
	refused := errors.New("connection refused")
	n.before = func(context.Context, string, shuffle.Range) error {
		if !up.Load() {
			return refused
		}
		return nil
	}
	out := n.put(0, "a", runs.Off, records)
	s := start(t.Context(), t, n.config(1), out)
	if f := n.awaitFailure(out, shuffle.Unreachable); f.Tries != 3 || !errors.Is(f, refused) {
		t.Errorf("after %d tries: %v", f.Tries, f)
	}
	up.Store(true)
	expect(t, s, records)
}

// freeze makes node "a" hang before it sends a segment, and tells when it does.
func freeze(n *nodes, thaw <-chan struct{}) <-chan struct{} {
	frozen := make(chan struct{})
	signal := sync.OnceFunc(func() { close(frozen) })
	n.before = func(ctx context.Context, node string, r shuffle.Range) error {
		if node == "a" && r.Length != runs.EntrySize {
			signal()
			select {
			case <-ctx.Done():
			case <-thaw:
			}
		}
		return ctx.Err()
	}
	return frozen
}

func TestFrozenNodeIsReported(t *testing.T) {
	n, records := newNodes(t), sized(1, 1000)
	freeze(n, nil)
	cfg := n.config(1)
	cfg.StallTimeout = 20 * time.Millisecond
	out := n.put(0, "a", runs.Off, records)
	s := start(t.Context(), t, cfg, out)
	if f := n.awaitFailure(out, shuffle.Unreachable); f.Tries != 1 || !s.Starved() {
		t.Errorf("after %d tries, starved is %v", f.Tries, s.Starved())
	}
	s.Add(n.put(0, localNode, runs.Off, records))
	expect(t, s, records)
}

func TestReplacementDoesNotWaitForAFrozenNode(t *testing.T) {
	n, records := newNodes(t), sized(1, 1000)
	frozen := freeze(n, nil)
	cfg := n.config(1)
	cfg.StallTimeout = time.Hour
	s := start(t.Context(), t, cfg, n.put(0, "a", runs.Off, sized(2, 300000)))
	<-frozen
	s.Add(n.put(0, "b", runs.Off, records))
	expect(t, s, records)
}

func TestOutputReplacedInFlightIsDropped(t *testing.T) {
	n, thaw := newNodes(t), make(chan struct{})
	frozen := freeze(n, thaw)
	cfg := n.config(1)
	cfg.Parallel = 1 // so the stale output arrives first
	s := start(t.Context(), t, cfg, n.put(0, "a", runs.Off, sized(1, 1000)))
	<-frozen
	s.Add(n.put(0, "b", runs.Off, sized(2, 1000)))
	close(thaw)
	expect(t, s, sized(2, 1000))
}

func TestCancellation(t *testing.T) {
	stop := errors.New("stop")
	t.Run("while fetching", func(t *testing.T) {
		n := newNodes(t)
		frozen := freeze(n, nil)
		ctx, cancel := context.WithCancelCause(t.Context())
		s := start(ctx, t, n.config(2), n.put(0, "a", runs.Off, sized(1, 300000)), n.put(1, "b", runs.Off, sized(2, 300000)))
		<-frozen
		cancel(stop)
		if _, err := s.Wait(); !errors.Is(err, stop) || len(n.failures) > 0 {
			t.Errorf("%d failures: %v", len(n.failures), err)
		}
	})
	t.Run("while merging", func(t *testing.T) {
		n := newNodes(t)
		ctx, cancel := context.WithCancelCause(t.Context())
		records, err := start(ctx, t, n.config(1), n.put(0, localNode, runs.Off, sized(1, 100000))).Wait()
		runstest.Must(t, err)
		cancel(stop)
		_, err = runstest.Collect(records)
		if _, blamed := errors.AsType[*shuffle.Failure](err); !errors.Is(err, stop) || blamed {
			t.Errorf("got %v", err)
		}
	})
}

func TestOwnDiskFailureBlamesNoMap(t *testing.T) {
	for _, size := range []int{50000, 100000} { // through memory, and straight to disk
		n := newNodes(t)
		cfg := n.config(6)
		cfg.Dir = filepath.Join(cfg.Dir, "absent")
		s, err := shuffle.Start(t.Context(), cfg)
		runstest.Must(t, err)
		for m := range cfg.Maps {
			s.Add(n.put(m, "a", runs.Off, sized(m, size)))
		}
		if _, err := s.Wait(); !errors.Is(err, os.ErrNotExist) || len(n.failures) > 0 {
			t.Errorf("%d failures: %v", len(n.failures), err)
		}
		s.Close()
	}
}
