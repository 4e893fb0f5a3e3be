package clusterstore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/storage"
)

// KeepUnused is how long a file stays after anyone last had a use for it.
const KeepUnused = time.Hour

// Needs is what the cluster's applications still need of the store.
type Needs struct {
	// IDPrefix starts the id of every application of this cluster. What is
	// named otherwise is not this cluster's to remove.
	IDPrefix string
	// Records is a set of ids, and Files a set of stored names.
	Records, Files map[string]bool
	// Since is when this leader took over. What was promised to clients before
	// then is unknown, so every file counts as wanted at that time.
	Since time.Time
}

// ownFile matches uploads, and those that a crash left unfinished.
var ownFile = lazy.Regexp(`^([0-9a-f]{64}|\.heddle-tmp-\w+)$`)

// RemoveRecords removes what an application left for its later attempts.
func (s *Store) RemoveRecords(ctx context.Context, application string) error {
	return s.storage.RemoveAll(ctx, s.records.Join(application))
}

// SweepLogs shows pick the ids of all applications that have logs, and removes those of the ones that it returns.
func (s *Store) SweepLogs(ctx context.Context, pick func(ids []string) ([]string, error)) error {
	folders, err := storage.ListIfExists(ctx, s.storage, s.logs)
	if err != nil {
		return err
	}
	ids := make([]string, len(folders))
	for i, folder := range folders {
		ids[i] = folder.Path.Base()
	}
	unneeded, err := pick(ids)
	if err != nil {
		return err
	}
	for _, id := range unneeded {
		err = cmp.Or(err, s.storage.RemoveAll(ctx, s.logs.Join(id)))
	}
	return err
}

// Sweep removes the records and files that are not needed. It lists first and asks for
// the needs after, so whatever it finds was made for an application that they know of.
func (s *Store) Sweep(ctx context.Context, now time.Time, ask func() (Needs, error)) error {
	records, recordsErr := storage.ListIfExists(ctx, s.storage, s.records)
	files, filesErr := storage.ListIfExists(ctx, s.storage, s.files)
	needs, err := ask()
	if err != nil {
		return err
	}
	errs := []error{recordsErr, filesErr}
	for _, dir := range records {
		if id := dir.Path.Base(); !needs.Records[id] && strings.HasPrefix(id, needs.IDPrefix) {
			errs = append(errs, s.storage.RemoveAll(ctx, dir.Path))
		}
	}
	s.note(needs.Files, now)
	for _, file := range files {
		if ownFile().MatchString(file.Path.Base()) && now.Sub(needs.Since) >= KeepUnused && now.Sub(file.ModTime) >= KeepUnused {
			errs = append(errs, s.removeUnwanted(ctx, file.Path))
		}
	}
	return errors.Join(errs...)
}

func (s *Store) note(inUse map[string]bool, now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name := range inUse {
		s.wanted[name] = now
	}
	maps.DeleteFunc(s.wanted, func(_ string, last time.Time) bool { return now.Sub(last) >= KeepUnused })
}

func (s *Store) removeUnwanted(ctx context.Context, file storage.Path) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, wanted := s.wanted[file.Base()]; wanted {
		return nil
	}
	return s.storage.RemoveAll(ctx, file)
}
