package server

import (
	"context"
	"io"
	"time"

	"github.com/heddle/heddle/resourcemanager/internal/backup"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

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
