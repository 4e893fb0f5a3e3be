package shuffle_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/runs/runstest"
	"github.com/heddle/heddle/internal/mr/engine/shuffle"
)

const localNode = "here"

// nodes serves real map outputs, from a directory for each node.
type nodes struct {
	t    *testing.T
	root string
	// before, if set, runs ahead of every chunk and can fail the request.
	before func(ctx context.Context, node string, r shuffle.Range) error

	failures chan *shuffle.Failure

	mu       sync.Mutex
	busy     map[string]bool
	requests int
}

func newNodes(t *testing.T) *nodes {
	return &nodes{t: t, root: t.TempDir(), busy: map[string]bool{}, failures: make(chan *shuffle.Failure, 1000)}
}

func (n *nodes) path(out shuffle.Output) string { return filepath.Join(n.root, out.Node, out.File) }

// put writes a map output whose partition 1 has the records.
func (n *nodes) put(mapIndex int, node string, compression runs.Compression, records []runstest.Record) shuffle.Output {
	out := shuffle.Output{Map: mapIndex, Node: node, Address: node + ":1", File: fmt.Sprint("map-", mapIndex)}
	runstest.Must(n.t, os.MkdirAll(filepath.Dir(n.path(out)), 0o777))
	summary := runstest.WriteFile(n.t, n.path(out), compression, []runstest.Record{{Key: "not ours"}}, records)
	out.Size, out.Digest = summary.Size, summary.Digest
	return out
}

func (n *nodes) setBusy(address string, busy bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if busy {
		n.requests++
		if n.busy[address] || address == localNode+":1" {
			n.t.Errorf("an unwanted request to %s", address)
		}
	}
	n.busy[address] = busy
}

func (n *nodes) ReadRanges(ctx context.Context, node, address string, ranges []shuffle.Range, receive func(shuffle.Chunk) error) error {
	n.setBusy(address, true)
	defer n.setBusy(address, false)
	for i, r := range ranges {
		chunks := []shuffle.Chunk{{Range: i, Missing: true}}
		if file, err := os.ReadFile(filepath.Join(n.root, node, r.File)); err == nil {
			chunks = nil
			for data := range slices.Chunk(file[min(int(r.Offset), len(file)):min(int(r.Offset+r.Length), len(file))], 30+int(r.Length)/5) {
				chunks = append(chunks, shuffle.Chunk{Range: i, Data: data})
			}
		}
		for _, c := range chunks {
			if n.before != nil {
				if err := n.before(ctx, node, r); err != nil {
					return err
				}
			}
			if err := receive(c); err != nil {
				return err
			}
		}
	}
	return nil
}

func (n *nodes) config(maps int) shuffle.Config {
	return shuffle.Config{
		Maps: maps, Partition: 1, Transport: n,
		LocalNode: localNode, LocalDirs: []string{filepath.Join(n.root, "other disk"), filepath.Join(n.root, localNode)},
		Memory: make([]byte, shuffle.MinMemory), Dir: n.t.TempDir(),
		Backoff: time.Millisecond, StallTimeout: time.Minute,
		OnFailure: func(f *shuffle.Failure) {
			select {
			case n.failures <- f:
			default:
			}
		},
	}
}

// start begins a shuffle that must leave nothing behind.
func start(ctx context.Context, t *testing.T, cfg shuffle.Config, outputs ...shuffle.Output) *shuffle.Shuffle {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	s, err := shuffle.Start(ctx, cfg)
	runstest.Must(t, err)
	t.Cleanup(func() {
		s.Close()
		cancel()
		runstest.Empty(t, cfg.Dir)
	})
	s.Add(outputs...)
	return s
}

func (n *nodes) awaitFailure(out shuffle.Output, kind shuffle.Kind) *shuffle.Failure {
	n.t.Helper()
	select {
	case f := <-n.failures:
		if f.Output != out || f.Kind != kind {
			n.t.Fatalf("got %q, want map %d to be %s", f, out.Map, kind)
		}
		return f
	case <-time.After(time.Minute):
		n.t.Fatal("no failure was reported")
		return nil
	}
}

func collect(s *shuffle.Shuffle) ([]runstest.Record, error) {
	records, err := s.Wait()
	if err != nil {
		return nil, err
	}
	return runstest.Collect(records)
}

// sized makes sorted records of about so many bytes in all.
func sized(seed, size int) []runstest.Record {
	r := runstest.Rand(seed)
	records := make([]runstest.Record, size/200)
	for i := range records {
		records[i] = runstest.Record{Key: runstest.Text(r, 100), Value: runstest.Text(r, 98)}
	}
	return runstest.Sorted(records, nil)
}

func expect(t *testing.T, s *shuffle.Shuffle, maps ...[]runstest.Record) {
	t.Helper()
	got, err := collect(s)
	runstest.Must(t, err)
	runstest.Equal(t, got, runstest.Sorted(slices.Concat(maps...), nil))
}
