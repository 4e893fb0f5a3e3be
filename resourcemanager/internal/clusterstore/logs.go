package clusterstore

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/logformat"
	"github.com/heddle/heddle/internal/cluster/reports"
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

// Report reads the report of one of an application's attempts, or the latest if
// attempt is zero. It returns nil if there is none.
func (s *Store) Report(ctx context.Context, application string, attempt uint32) (*heddlev1.Report, error) {
	entries, err := storage.ListIfExists(ctx, s.storage, s.logs.Join(application))
	for _, entry := range slices.Backward(entries) {
		if name := entry.Path.Base(); name == reports.FileName(attempt) || attempt == 0 && strings.HasPrefix(name, reports.FilePrefix) {
			return s.readReport(ctx, entry.Path)
		}
	}
	return nil, err
}

func (s *Store) readReport(ctx context.Context, path storage.Path) (*heddlev1.Report, error) {
	file, err := s.storage.Open(ctx, path, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(reports.MaxSize)))
	if err != nil {
		return nil, err
	}
	return reports.Unmarshal(path.String(), data)
}
