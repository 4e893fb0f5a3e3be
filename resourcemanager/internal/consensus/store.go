package consensus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddle/heddle/resourcemanager/internal/datadir"
)

const (
	// stallTimeouts is how many election timeouts a write or a commit may take before it counts as hung.
	stallTimeouts = 15
	cachedEntries = 64
	// faultMemory is how long a failed write counts, unless a later one succeeds.
	faultMemory = 3 * time.Second
	retryPause  = 100 * time.Millisecond
)

var (
	errStalled          = errors.New("a write to dataDir hangs")
	errMembersNotStored = errors.New("a change of members could not be stored")
	errNoVote           = errors.New("this ResourceManager does not vote until it has copied the log")
)

// A store is the dataDir as Raft sees it. Raft only logs most failures of a disk
// and panics at the rest, so they are dealt with here.
type store struct {
	raft.LogStore
	raft.StableStore
	dir   *datadir.Dir
	log   *slog.Logger
	limit time.Duration
	// running ends when the member stops, and fail stops it.
	running context.Context
	fail    func(error)
	// mayVote is asked before each vote is stored. Raft casts none that it could not store.
	mayVote func() bool
	leads   func() bool

	// writing counts the writes under way, and overdue those that are past the limit.
	writing, overdue atomic.Int32

	mu                 sync.Mutex
	writeErr, probeErr error
	writeFailed        time.Time
}

// halt ends the goroutine of Raft's that met a fault, where an error would be a panic.
func (s *store) halt(cause error) {
	s.fail(cause)
	runtime.Goexit()
}

func (s *store) GetLog(index uint64, entry *raft.Log) error {
	err := s.LogStore.GetLog(index, entry)
	if datadir.IsLoss(err) {
		s.halt(err)
	}
	return err
}

func (s *store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *store) StoreLogs(entries []*raft.Log) error {
	err := s.write(func() error { return s.LogStore.StoreLogs(entries) })
	// A leader adopts a change of members even if it could not store it. It stores such an entry alone.
	if err != nil && entries[0].Type == raft.LogConfiguration && s.leads() {
		s.fail(errMembersNotStored)
	}
	return err
}

func (s *store) DeleteRange(first, last uint64) error {
	return s.write(func() error { return s.LogStore.DeleteRange(first, last) })
}

func (s *store) Set(key, value []byte) error {
	return s.write(func() error { return s.StableStore.Set(key, value) })
}

func (s *store) SetUint64(key []byte, value uint64) error {
	if string(key) == datadir.VoteTermKey && !s.mayVote() {
		return errNoVote
	}
	for {
		err := s.write(func() error { return s.StableStore.SetUint64(key, value) })
		if err == nil || string(key) != datadir.TermKey {
			return err
		}
		// Raft cannot go on without its term, so it waits for the disk.
		if !sleep(s.running, retryPause) {
			s.halt(err)
		}
	}
}

// write notices a write that fails or hangs. Raft's heartbeats go on beside a
// write that hangs, and would keep a leader in office that can commit nothing.
func (s *store) write(write func() error) error {
	if s.running.Err() != nil {
		return context.Cause(s.running)
	}
	started := time.Now()
	watchdog := time.AfterFunc(s.limit, func() {
		s.overdue.Add(1)
		s.log.Error("a write to dataDir hangs: check its disk", "for", s.limit)
	})
	s.writing.Add(1)
	err := write()
	s.writing.Add(-1)
	if !watchdog.Stop() {
		s.overdue.Add(-1)
		s.log.Warn("the write to dataDir has returned", "after", time.Since(started))
	}
	s.note(err, func() { s.writeErr, s.writeFailed = err, time.Now() })
	return err
}

func (s *store) probe() {
	err := s.dir.Probe()
	s.note(err, func() {
		s.probeErr = err
		if err == nil && time.Since(s.writeFailed) > faultMemory {
			s.writeErr = nil
		}
	})
}

// note makes a change after a use of the disk that ended in err, and logs what is new.
func (s *store) note(err error, change func()) {
	if datadir.IsLoss(err) {
		s.fail(err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	wasWell := s.writeErr == nil && s.probeErr == nil
	change()
	switch isWell := s.writeErr == nil && s.probeErr == nil; {
	case wasWell && !isWell:
		s.log.Error("cannot write to dataDir: check its disk", "error", err)
	case isWell && !wasWell:
		s.log.Info("dataDir takes writes again")
	}
}

func (s *store) hangs() bool { return s.overdue.Load() > 0 }

// failsToWrite reports whether Raft's own last write failed.
func (s *store) failsToWrite() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writeErr != nil
}

// problem says why the disk cannot be counted on, if it cannot.
func (s *store) problem() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hangs() {
		return errStalled
	}
	if err := cmp.Or(s.writeErr, s.probeErr); err != nil {
		return fmt.Errorf("it cannot write to its dataDir: %w", err)
	}
	return nil
}

// A snapshotStore stops the member when a snapshot turns out to be damaged.
type snapshotStore struct {
	raft.SnapshotStore
	fail func(error)
}

func (s snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, state, err := s.SnapshotStore.Open(id)
	if datadir.IsLoss(err) {
		s.fail(err)
	}
	return meta, state, err
}
