package clusterstore

import (
	"context"
	"slices"

	"github.com/heddle/heddle/internal/cluster/logformat"
	"github.com/heddle/heddle/internal/storage"
)

// A Log is one stored log of a container.
type Log struct {
	logformat.ID
	Node string
	file storage.Info
}

// Logs lists an application's stored logs, in order of container.
func (s *Store) Logs(ctx context.Context, application string) ([]Log, error) {
	entries, err := storage.ListIfExists(ctx, s.storage, s.logs.Join(application))
	var logs []Log
	for _, entry := range entries {
		if id, node, ok := logformat.ParseStoredName(entry.Path.Base()); ok {
			logs = append(logs, Log{ID: id, Node: node, file: entry})
		}
	}
	slices.SortFunc(logs, func(a, b Log) int { return a.Compare(b.ID) })
	return logs, err
}

// ReadLog passes a stored log to use: about its last limit bytes, if that is above zero.
func (s *Store) ReadLog(ctx context.Context, log Log, limit int64, use func(logformat.Tail) error) error {
	whole, err := s.storage.Open(ctx, log.file.Path, 0)
	if err != nil {
		return err
	}
	defer whole.Close()
	tail := logformat.Load(log.ID, log.Node, whole)
	place := log.file.Size - limit
	if limit <= 0 || place < int64(logformat.LongestGap) {
		return use(tail)
	}
	end, err := s.storage.Open(ctx, log.file.Path, place)
	if err != nil {
		return err
	}
	defer end.Close()
	return use(tail.At(place, end))
}
