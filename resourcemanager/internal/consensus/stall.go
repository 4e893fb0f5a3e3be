package consensus

import (
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// stallTimeouts is how many election timeouts a write may take before the disk
// counts as hung.
const stallTimeouts = 15

var errStalled = errors.New("a write to dataDir hangs")

// A watchedLog notices a write that hangs. Raft does not: its heartbeats go on
// beside the write, and keep a leader in office that can commit nothing.
type watchedLog struct {
	raft.LogStore
	limit time.Duration
	log   *slog.Logger
	// overdue counts the writes that are past the limit.
	overdue atomic.Int32
	alarm   chan struct{}
}

func watchLog(store raft.LogStore, config Config) *watchedLog {
	return &watchedLog{LogStore: store, limit: stallTimeouts * config.ElectionTimeout, log: config.Log, alarm: make(chan struct{}, 1)}
}

func (w *watchedLog) StoreLog(entry *raft.Log) error { return w.StoreLogs([]*raft.Log{entry}) }

func (w *watchedLog) StoreLogs(entries []*raft.Log) error {
	started := time.Now()
	watchdog := time.AfterFunc(w.limit, func() {
		w.overdue.Add(1)
		w.log.Error("a write to dataDir hangs: check its disk", "for", w.limit)
		select {
		case w.alarm <- struct{}{}:
		default:
		}
	})
	err := w.LogStore.StoreLogs(entries)
	if !watchdog.Stop() {
		w.overdue.Add(-1)
		w.log.Warn("the write to dataDir has returned", "after", time.Since(started))
	}
	return err
}

func (w *watchedLog) hangs() bool { return w.overdue.Load() > 0 }

// Stalled returns an error while a write to the log hangs.
func (n *Node) Stalled() error {
	if n.log.hangs() {
		return errStalled
	}
	return nil
}
