package server

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/history"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// archiveBatch is how many applications one Raft operation marks.
const archiveBatch = 1000

// historyOf returns the history as l sees it, since what an earlier leader knew of
// it is out of date. It must be called on the replica's goroutine.
func (s *Server) historyOf(l *leader.Leader) *history.History {
	if of := (historyKey{l.Term(), l.State().ClusterID()}); s.historyKey != of {
		s.history, s.historyKey = s.Store.History(of.cluster, s.Log), of
	}
	return s.history
}

type historyKey struct {
	term    uint64
	cluster int64
}

// archived returns an application's record in the history, or NOT_FOUND.
func (s *Server) archived(ctx context.Context, id string) (*statepb.HistoryRecord, error) {
	var number uint64
	h, err := replica.Peek(ctx, s.Replica, func(l *leader.Leader) *history.History {
		number = l.State().ApplicationNumber(id)
		return s.historyOf(l)
	})
	if err != nil {
		return nil, err
	}
	if number == 0 {
		return nil, state.Unknown(id)
	}
	record, err := h.Record(ctx, number)
	if err == nil && record == nil {
		return nil, state.Unknown(id)
	}
	return record, storeError(ctx, err)
}

func (s *Server) archivedStatus(ctx context.Context, id string) (*heddlev1.Application, error) {
	record, err := s.archived(ctx, id)
	return record.GetApplication(), err
}

// archive writes ended applications to the history, and then lets the replicas forget them.
func (s *Server) archive(ctx context.Context) error {
	for {
		var records map[uint64]*statepb.HistoryRecord
		h, err := replica.Peek(ctx, s.Replica, func(l *leader.Leader) *history.History {
			if l.KeepsHistory() {
				records = l.Unarchived(archiveBatch)
			}
			return s.historyOf(l)
		})
		if err != nil || len(records) == 0 {
			return err
		}
		if err := h.Add(ctx, records, time.Now()); err != nil {
			return err
		}
		_, err = replica.Call(ctx, s.Replica, func(l *leader.Leader, reply func(struct{}, error)) {
			if s.historyOf(l) != h {
				reply(struct{}{}, leader.ErrNotLeader) // In a new term it may have read the indexes before this write.
				return
			}
			l.Archive(slices.Sorted(maps.Keys(records)), func(err error) { reply(struct{}{}, err) })
		})
		if err != nil || len(records) < archiveBatch {
			return err
		}
	}
}

func (s *Server) pruneHistory(ctx context.Context) error {
	var firstOpen uint64
	h, err := replica.Peek(ctx, s.Replica, func(l *leader.Leader) *history.History {
		firstOpen = l.FirstUnarchived()
		return s.historyOf(l)
	})
	if err != nil {
		return err
	}
	return h.Prune(ctx, s.HistoryLimits, firstOpen, time.Now())
}
