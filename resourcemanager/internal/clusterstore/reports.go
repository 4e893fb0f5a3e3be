package clusterstore

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/reports"
	"github.com/heddle/heddle/internal/storage"
)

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
