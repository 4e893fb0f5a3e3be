package shuffle

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/heddle/heddle/internal/mr/engine/merge"
	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// A store holds the segments that have been taken in. It deals memory out from
// the front, and when that is used up it merges all of it into one run on disk
// and starts again. Segments are merged in the order of their maps, not of their
// arrival, so a shuffle that writes nothing to disk is deterministic.
type store struct {
	memory []byte
	// capacity is the part of memory for segments. The rest is kept for reading
	// the runs on disk beside them.
	capacity       int
	maxReservation int
	compare        runs.Compare
	spilled        atomic.Int64

	// filling is held shared from reserve to release, and exclusively to spill.
	filling sync.RWMutex
	onDisk  *merge.RunList
	pass    *merge.Pass

	mu        sync.Mutex
	used      int
	residents map[int]resident // by map
	files     map[int]merge.Run
}

// A resident is a segment in memory, followed by the buffer to inflate it in.
type resident struct {
	segment runs.Segment
	room    []byte
}

func roomFor(segment runs.Segment) int { return int(segment.Size) + segment.InflateBuffer() }

func newStore(cfg Config) *store {
	capacity := len(cfg.Memory) - len(cfg.Memory)/8
	return &store{
		memory:         cfg.Memory,
		capacity:       capacity,
		maxReservation: capacity / 4,
		compare:        cfg.Compare,
		residents:      map[int]resident{},
		files:          map[int]merge.Run{},
		onDisk: merge.NewRunList(merge.Config{
			Dir:         cfg.Dir,
			Partitions:  1,
			Compare:     cfg.Compare,
			Compression: cfg.Compression,
			Width:       cfg.MergeWidth,
			Progress:    cfg.Progress,
		}),
	}
}

func (s *store) tooLarge(segment runs.Segment) bool { return roomFor(segment) > s.maxReservation }

// reserve returns size bytes, at most maxReservation, to fill with segments.
// Unless it fails, release must follow.
func (s *store) reserve(ctx context.Context, size int) ([]byte, error) {
	for {
		if room := s.reserveFree(size); room != nil {
			return room, nil
		}
		if err := s.makeRoom(ctx, size); err != nil {
			return nil, err
		}
	}
}

// reserveFree is reserve for any size, but returns nil rather than spill.
func (s *store) reserveFree(size int) []byte {
	s.filling.RLock()
	room := s.allocate(size)
	if room == nil {
		s.filling.RUnlock()
	}
	return room
}

func (s *store) release() { s.filling.RUnlock() }

func (s *store) allocate(size int) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.used+size > s.capacity {
		return nil
	}
	s.used += size
	return s.memory[s.used-size : s.used : s.used]
}

func (s *store) makeRoom(ctx context.Context, size int) error {
	s.filling.Lock()
	defer s.filling.Unlock()
	if s.used+size <= s.capacity {
		return nil // another fetcher was first
	}
	return s.spill(ctx)
}

// addResident keeps a verified segment that lies at the start of reserved room.
func (s *store) addResident(mapIndex int, segment runs.Segment, room []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.residents[mapIndex] = resident{segment, room}
}

// addRun keeps a segment that is in a file, to which we wrote so many records.
func (s *store) addRun(mapIndex int, run merge.Run, written int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[mapIndex] = run
	s.spilled.Add(written)
}

// spill merges the residents to disk. No reservation may be open.
func (s *store) spill(ctx context.Context) error {
	if len(s.residents) > 0 {
		defer s.countWrites()()
		err := s.onDisk.Spill(ctx, func(w *runs.Writer, _ int) error {
			return w.AddAll(merge.New(s.readers(ctx, nil), s.compare))
		})
		if err != nil {
			return err
		}
	}
	clear(s.residents)
	s.used = 0
	return nil
}

// countWrites returns a function that counts what the run list has written since.
func (s *store) countWrites() func() {
	before := s.onDisk.Written()
	return func() { s.spilled.Add(s.onDisk.Written() - before) }
}

func (s *store) readers(ctx context.Context, onBlock func(int)) []runs.Iterator {
	readers := make([]runs.Iterator, 0, len(s.residents))
	for _, mapIndex := range slices.Sorted(maps.Keys(s.residents)) {
		r := s.residents[mapIndex]
		reader := runs.NewMemoryReader(ctx, r.room[:r.segment.Size], r.segment, r.room[r.segment.Size:])
		reader.OnBlock, reader.Verified = onBlock, true
		readers = append(readers, reader)
	}
	return readers
}

// addFiles hands the segments in files to the run list.
func (s *store) addFiles() {
	for _, mapIndex := range slices.Sorted(maps.Keys(s.files)) {
		s.onDisk.Add(s.files[mapIndex])
	}
	clear(s.files)
}

// open starts the last merge, once all fetchers have stopped, and returns the
// stored size of its input.
func (s *store) open(ctx context.Context, onBlock func(int)) (runs.Iterator, int64, error) {
	s.addFiles()
	if !s.onDisk.Fits(len(s.memory) - s.used) {
		if err := s.spill(ctx); err != nil {
			return nil, 0, err
		}
	}
	defer s.countWrites()()
	var err error
	if s.pass, err = s.onDisk.Open(ctx, s.memory[s.used:]); err != nil {
		return nil, 0, err
	}
	s.pass.OnBlock = onBlock
	size := s.onDisk.Size()
	for _, r := range s.residents {
		size += r.segment.Size
	}
	records, err := s.pass.Partition(0, s.readers(ctx, onBlock)...)
	return records, size, err
}

func (s *store) close() {
	if s.pass != nil {
		s.pass.Close()
	}
	s.addFiles()
	s.onDisk.Remove()
}
