package server

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/resourcemanager/internal/backup"
	"github.com/heddle/heddle/resourcemanager/internal/clusterstore"
	"github.com/heddle/heddle/resourcemanager/internal/history"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

const (
	archiveEvery = time.Second
	// sweepLogsEvery is long because that sweep lists the whole history's logs, and
	// finds only what was stored after its application had been removed.
	sweepLogsEvery = 24 * time.Hour
)

// KeepStore does the leader's work on the cluster store, until ctx ends. The records
// of the applications that come on settled go at once. A sweep finds the rest, and
// whatever a failure or a change of leader left behind.
func (s *Server) KeepStore(ctx context.Context, settled <-chan string) {
	const untidy = "could not tidy the cluster store"
	var chores sync.WaitGroup
	defer chores.Wait()
	chores.Go(func() { s.repeat(ctx, archiveEvery, "could not write ended applications to the history", s.archive) })
	chores.Go(func() { s.repeat(ctx, archiveEvery, "could not keep the history within its limits", s.pruneHistory) })
	chores.Go(func() {
		s.repeat(ctx, min(s.SweepEvery, s.SnapshotEvery/2), "could not store a snapshot", s.storeSnapshot)
	})
	chores.Go(func() { s.repeat(ctx, s.SweepEvery, untidy, s.sweep) })
	chores.Go(func() { s.repeat(ctx, s.SweepEvery, untidy, (&logSweeper{Server: s}).sweep) })
	for {
		select {
		case id := <-settled:
			if err := s.Store.RemoveRecords(ctx, id); err != nil && ctx.Err() == nil {
				s.Log.Warn(untidy, "error", err)
			}
		case <-ctx.Done():
			return
		}
	}
}

// repeat does a leader's chore every so often, until ctx ends.
func (s *Server) repeat(ctx context.Context, every time.Duration, failure string, chore func(context.Context) error) {
	// retryAfter keeps a store that fails from filling the log.
	const retryAfter = 10 * time.Second
	for pause := every; retry.Sleep(ctx, pause) == nil; {
		pause = every
		if err := chore(ctx); err != nil && !errors.Is(err, leader.ErrNotLeader) && ctx.Err() == nil {
			s.Log.Warn(failure, "error", err)
			pause = max(every, retryAfter)
		}
	}
}

func (s *Server) sweep(ctx context.Context) error {
	if err := s.requireLead(ctx); err != nil {
		return err
	}
	err := s.Store.Sweep(ctx, time.Now(), func() (clusterstore.Needs, error) { return replica.Read(ctx, s.Replica, needs) })
	return errors.Join(err, s.recountUploads(ctx))
}

// A logSweeper removes the logs of this cluster's applications that are neither in memory nor in the history.
type logSweeper struct {
	*Server
	last time.Time
}

func (s *logSweeper) sweep(ctx context.Context) error {
	keepsHistory, err := replica.Peek(ctx, s.Replica, (*leader.Leader).KeepsHistory)
	if err != nil || keepsHistory && time.Since(s.last) < sweepLogsEvery {
		return err
	}
	s.last = time.Now()
	return s.Store.SweepLogs(ctx, func(ids []string) ([]string, error) { return s.unknown(ctx, ids) })
}

func (s *logSweeper) unknown(ctx context.Context, ids []string) (unknown []string, _ error) {
	var cluster int64
	var forgotten []uint64
	h, err := replica.Read(ctx, s.Replica, func(l *leader.Leader) (*history.History, error) {
		current := l.State()
		cluster = current.ClusterID()
		for _, id := range ids {
			number := current.ApplicationNumber(id)
			if app := current.Application(number); number != 0 && (app == nil || app.OnlyHoldsKey) {
				forgotten = append(forgotten, number)
			}
		}
		return s.historyOf(l), nil
	})
	if err != nil {
		return nil, err
	}
	lacking, err := h.Lacks(ctx, forgotten)
	for _, number := range lacking {
		unknown = append(unknown, state.ApplicationID(cluster, number))
	}
	return unknown, err
}

func needs(l *leader.Leader) (clusterstore.Needs, error) {
	s := l.State()
	needs := clusterstore.Needs{
		IDPrefix: strings.TrimRight(s.ApplicationID(0), "0"), Since: l.Since(),
		Records: map[string]bool{}, Files: map[string]bool{},
	}
	for app := range s.Applications(0) {
		needs.Records[app.ID] = !app.IsSettled()
	}
	for name := range fileOwners(s) {
		needs.Files[name] = true
	}
	return needs, nil
}

// recountUploads stops counting the files that have been removed, and counts
// those in use that an earlier leader took in.
func (s *Server) recountUploads(ctx context.Context) error {
	listed := time.Now()
	sizes, err := s.Store.FileSizes(ctx)
	if err != nil {
		return err
	}
	s.uploads.keepOnly(sizes, listed)
	owners, err := replica.Peek(ctx, s.Replica, func(l *leader.Leader) map[string]string { return fileOwners(l.State()) })
	for name, user := range owners {
		if size, present := sizes[name]; present {
			s.uploads.note(user, name, size, listed)
		}
	}
	return err
}

// fileOwners has the user of each file that an application needs, by stored name.
func fileOwners(s *state.State) map[string]string {
	owners := map[string]string{}
	for app := range s.Applications(0) {
		for _, file := range app.Spec.GetMaster().GetFiles() {
			owners[storelayout.FileName(app.User, file.GetDigest())] = app.User
		}
	}
	return owners
}

// snapshot returns the file that heddle resourcemanager restore reads.
func (s *Server) snapshot(ctx context.Context) (io.Reader, error) {
	data, err := replica.Read(ctx, s.Replica, func(l *leader.Leader) ([]byte, error) { return l.State().Snapshot() })
	if err != nil {
		return nil, err
	}
	return backup.Encode(data, time.Now()), nil
}

// storeSnapshot saves the state in the cluster store, if that is due. It goes by
// the store, so that changes of leader neither put it off nor hasten it.
func (s *Server) storeSnapshot(ctx context.Context) error {
	cluster, err := replica.Peek(ctx, s.Replica, func(l *leader.Leader) int64 { return l.State().ClusterID() })
	if err != nil || cluster == 0 {
		return err
	}
	snapshots, last, now := s.Store.Snapshots(cluster), time.UnixMilli(cluster), time.Now()
	times, err := snapshots.Times(ctx)
	for _, taken := range times {
		if taken.Before(now.Add(s.SnapshotEvery)) { // A later one is from a clock that was wrong.
			last = taken
		}
	}
	if err != nil || now.Sub(last) < s.SnapshotEvery {
		return err
	}
	file, err := s.snapshot(ctx)
	if err != nil {
		return err
	}
	return snapshots.Save(ctx, file, now, s.KeepSnapshots)
}
