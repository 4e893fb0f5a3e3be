package clusterstore

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/internal/storage"
)

// snapshotName sorts by time, and has no colon, which HDFS refuses.
const snapshotName = "20060102T150405Z.snapshot"

// Snapshots are the saved states of one cluster. Each cluster has a folder, so
// one that is founded anew on the same store leaves those of the last alone.
type Snapshots struct {
	store  *Store
	folder storage.Path
}

// Snapshots names a cluster's snapshots. It touches nothing.
func (s *Store) Snapshots(cluster int64) Snapshots {
	return Snapshots{s, s.root.Join(storelayout.Snapshots, fmt.Sprint(cluster))}
}

// Times says when each snapshot was taken, oldest first.
func (s Snapshots) Times(ctx context.Context) (times []time.Time, _ error) {
	entries, err := storage.ListIfExists(ctx, s.store.storage, s.folder)
	for _, entry := range entries {
		if taken, err := time.Parse(snapshotName, entry.Path.Base()); err == nil {
			times = append(times, taken)
		}
	}
	return times, err
}

func (s Snapshots) path(taken time.Time) storage.Path {
	return s.folder.Join(taken.UTC().Format(snapshotName))
}

// Save stores a snapshot, and then removes the oldest until keep are left. Those with a
// later time, from a newer leader or a wrong clock, are neither counted nor removed.
func (s Snapshots) Save(ctx context.Context, content io.Reader, taken time.Time, keep int) error {
	if err := storage.MkdirAll(ctx, s.store.storage, s.folder); err != nil {
		return err
	}
	if err := storage.WriteFrom(ctx, s.store.storage, s.path(taken), content); err != nil {
		return err
	}
	times, err := s.Times(ctx)
	earlier := slices.DeleteFunc(times, func(other time.Time) bool { return other.Unix() >= taken.Unix() })
	for _, old := range earlier[:max(len(earlier)+1-keep, 0)] {
		err = cmp.Or(err, s.store.storage.RemoveAll(ctx, s.path(old)))
	}
	return err
}
