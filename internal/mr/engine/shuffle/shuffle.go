package shuffle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

var errClosed = errors.New("the shuffle is closed")

// A Shuffle gathers the input of one reduce task. Wait and Close belong to one
// goroutine; the other methods are safe for concurrent use.
type Shuffle struct {
	cfg    Config
	ctx    context.Context
	cancel context.CancelCauseFunc
	store  *store
	merged atomic.Int64 // stored bytes that the last merge has read
	total  atomic.Int64 // and will read

	fetching     context.Context
	stopFetching context.CancelFunc
	fetchers     sync.WaitGroup
	slots        chan struct{} // one for each node being asked
	complete     chan struct{} // closed when every map is taken in

	mu    sync.Mutex
	maps  []mapState
	hosts map[hostID]*host
	stats Stats
}

type mapState struct {
	// fetch is the newest output of the map; once taken, it never changes.
	fetch *fetch
	taken bool
}

// Start begins a shuffle, which ends with ctx. Close must follow.
func Start(ctx context.Context, cfg Config) (*Shuffle, error) {
	if len(cfg.Memory) < MinMemory {
		return nil, fmt.Errorf("a shuffle buffer of %d bytes is too small: the least is %d", len(cfg.Memory), MinMemory)
	}
	cfg.StallTimeout = cmp.Or(cfg.StallTimeout, defaultStallTimeout)
	cfg.Backoff = cmp.Or(cfg.Backoff, defaultBackoff)
	if cfg.Progress == nil {
		cfg.Progress = func() {}
	}
	s := &Shuffle{
		cfg:      cfg,
		store:    newStore(cfg),
		slots:    make(chan struct{}, cmp.Or(cfg.Parallel, defaultParallel)),
		complete: make(chan struct{}),
		maps:     make([]mapState, cfg.Maps),
		hosts:    map[hostID]*host{},
	}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.fetching, s.stopFetching = context.WithCancel(s.ctx)
	if cfg.Maps == 0 {
		close(s.complete)
	}
	return s, nil
}

// Add announces outputs, without blocking. Each replaces any earlier output of
// its map, unless that has been taken in already.
func (s *Shuffle) Add(outputs ...Output) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, out := range outputs {
		if out.Map < 0 || out.Map >= len(s.maps) {
			s.cancel(fmt.Errorf("told of an output of map %d, but there are %d maps", out.Map, len(s.maps)))
			return
		}
		if m := &s.maps[out.Map]; !m.taken && (m.fetch == nil || m.fetch.Output != out) {
			m.fetch = &fetch{Output: out}
			if out.File == "" {
				s.takeLocked(m.fetch)
			} else {
				s.enqueue(m.fetch)
			}
		}
	}
}

// wanted reports whether f is still to be fetched. The caller holds s.mu.
func (s *Shuffle) wanted(f *fetch) bool {
	m := s.maps[f.Map]
	return m.fetch == f && !m.taken
}

// take counts f as taken in, unless it has been replaced meanwhile.
func (s *Shuffle) take(f *fetch) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.takeLocked(f)
}

func (s *Shuffle) takeLocked(f *fetch) bool {
	if !s.wanted(f) {
		return false
	}
	s.maps[f.Map].taken = true
	s.stats.Maps++
	s.stats.Records += f.segment.Records
	s.stats.Bytes += f.segment.Size
	if !s.isLocal(f.Node) {
		s.stats.RemoteBytes += f.segment.Size
	}
	if s.stats.Maps == len(s.maps) {
		close(s.complete)
	}
	return true
}

func (s *Shuffle) isLocal(node string) bool {
	return len(s.cfg.LocalDirs) > 0 && node == s.cfg.LocalNode
}

// Wait blocks until every map's output is in and returns all their records, in
// order. Those with equal keys come in the order that their map gave them. The
// iterator is valid until Close.
func (s *Shuffle) Wait() (runs.Iterator, error) {
	s.AwaitFetched()
	s.joinFetchers()
	if err := context.Cause(s.ctx); err != nil {
		return nil, err
	}
	records, size, err := s.store.open(s.ctx, func(n int) {
		s.merged.Add(int64(n))
		s.cfg.Progress()
	})
	s.total.Store(size)
	return records, err
}

// AwaitFetched waits until every output is fetched, or else the shuffle has failed.
func (s *Shuffle) AwaitFetched() bool {
	select {
	case <-s.complete:
		return true
	case <-s.ctx.Done():
		return false
	}
}

func (s *Shuffle) joinFetchers() {
	s.mu.Lock()
	s.stopFetching() // under the lock, so that enqueue starts no more
	s.mu.Unlock()
	s.fetchers.Wait()
}

// Close stops the shuffle, removes its scratch files and gives back its memory.
func (s *Shuffle) Close() {
	s.cancel(errClosed)
	s.joinFetchers()
	s.store.close()
}

// Taken returns the outputs that have been taken in, by rising map index. Once
// Wait has succeeded there is one for each map.
func (s *Shuffle) Taken() []Output {
	s.mu.Lock()
	defer s.mu.Unlock()
	outputs := make([]Output, 0, s.stats.Maps)
	for _, m := range s.maps {
		if m.taken {
			outputs = append(outputs, m.fetch.Output)
		}
	}
	return outputs
}

// Stats returns the counts so far.
func (s *Shuffle) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.stats
	stats.SpilledRecords = s.store.spilled.Load()
	return stats
}

// Starved reports whether the shuffle lacks outputs, and has none to fetch but
// those that fail.
func (s *Shuffle) Starved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.hosts {
		if !h.unreachable {
			return false
		}
	}
	return s.stats.Maps < len(s.maps)
}

// Fractions tells, from 0 to 1, how many of the outputs are in, and how much of
// the iterator has been read.
func (s *Shuffle) Fractions() (fetched, read float64) {
	fetched = 1
	if s.cfg.Maps > 0 {
		fetched = float64(s.Stats().Maps) / float64(s.cfg.Maps)
	}
	if total := s.total.Load(); total > 0 {
		read = float64(s.merged.Load()) / float64(total)
	}
	return fetched, read
}
