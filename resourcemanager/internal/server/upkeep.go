package server

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/resourcemanager/internal/clusterstore"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

const sweepEvery = time.Minute

// KeepStore removes from the cluster store what is no longer needed, until ctx
// ends. The records of the applications that come on settled go at once. A sweep
// finds the rest, and whatever a failure or a change of leader left behind.
func (s *Server) KeepStore(ctx context.Context, settled <-chan string) {
	sweeps := time.NewTicker(sweepEvery)
	defer sweeps.Stop()
	for {
		var err error
		select {
		case id := <-settled:
			err = s.Store.RemoveRecords(ctx, id)
		case now := <-sweeps.C:
			if err = s.requireLead(ctx); err == nil {
				err = s.Store.Sweep(ctx, now, func() (clusterstore.Needs, error) { return replica.Read(ctx, s.Replica, needs) })
				err = errors.Join(err, s.recountUploads(ctx))
			}
		case <-ctx.Done():
			return
		}
		if err != nil && !errors.Is(err, leader.ErrNotLeader) && ctx.Err() == nil {
			s.Log.Warn("could not tidy the cluster store", "error", err)
		}
	}
}

func needs(l *leader.Leader, s *state.State) (clusterstore.Needs, error) {
	needs := clusterstore.Needs{
		IDPrefix: strings.TrimRight(s.ApplicationID(0), "0"), Since: l.Since(),
		Records: map[string]bool{}, Logs: map[string]bool{}, Files: map[string]bool{},
	}
	for app := range s.Applications(0) {
		needs.Logs[app.ID], needs.Records[app.ID] = true, !app.IsSettled()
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
