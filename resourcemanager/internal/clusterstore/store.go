// Package clusterstore is the ResourceManager's side of the cluster store: it
// takes in uploaded files, reads the logs that nodes leave there, keeps
// snapshots, and removes what no application needs any more.
package clusterstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/heddle/heddle/internal/base/hashcopy"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/storelayout"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/resourcemanager/internal/history"
)

// ErrWrongDigest means that an upload's content is not what its name says.
var ErrWrongDigest = errors.New("the content does not match its digest")

// A Store is safe for concurrent use. Digests and ids must have been checked,
// since they become paths.
type Store struct {
	storage                    storage.Store
	root, files, records, logs storage.Path

	// mu is held while a file is removed, so that nobody is promised it meanwhile.
	mu sync.Mutex
	// wanted is when each file was last asked for or seen in use.
	wanted map[string]time.Time
}

// New returns the cluster store under root. It touches nothing.
func New(store storage.Store, root storage.Path) *Store {
	return &Store{
		storage: store, root: root, files: root.Join(storelayout.Files), records: root.Join(storelayout.Records),
		logs: root.Join(storelayout.Logs), wanted: map[string]time.Time{},
	}
}

// History returns a new view of a cluster's history.
func (s *Store) History(cluster int64, log *slog.Logger) *history.History {
	return history.New(s.storage, s.root, cluster, log)
}

// HasFile reports whether user has stored a file, and if so keeps it for [KeepUnused].
func (s *Store) HasFile(ctx context.Context, user, digest string) (bool, error) {
	name := storelayout.FileName(user, digest)
	s.want(name)
	present, err := storage.Exists(ctx, s.storage, s.files.Join(name))
	if err == nil && !present {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.wanted, name)
	}
	return present, err
}

func (s *Store) want(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted[name] = time.Now()
}

// PutFile stores content, if it has that digest.
func (s *Store) PutFile(ctx context.Context, user, digest string, content io.Reader) error {
	if err := storage.MkdirAll(ctx, s.storage, s.files); err != nil {
		return err
	}
	name := storelayout.FileName(user, digest)
	file, err := s.storage.Create(ctx, s.files.Join(name))
	if err != nil {
		return err
	}
	defer file.Abort()
	syncing := newSyncingWriter(file)
	_, actual, err := hashcopy.Copy(syncing, content)
	if err := errors.Join(err, syncing.wait()); err != nil {
		return err
	}
	if actual != digest {
		return fmt.Errorf("%w: it is %s, not %s; did the file change meanwhile?", ErrWrongDigest, actual, digest)
	}
	s.want(name)
	return file.Close()
}

// FileSizes has the size of every uploaded file, by stored name.
func (s *Store) FileSizes(ctx context.Context) (map[string]units.Bytes, error) {
	files, err := storage.ListIfExists(ctx, s.storage, s.files)
	sizes := make(map[string]units.Bytes, len(files))
	for _, file := range files {
		sizes[file.Path.Base()] = units.Bytes(file.Size)
	}
	return sizes, err
}
