// Package multistore opens the store of any path, local, HDFS or S3, with the
// settings that the environment and Hadoop's site files give.
package multistore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/hdfs"
	"github.com/heddle/heddle/internal/storage/s3"
)

// Stores maps each path to its store, making clients on first use. It is a
// [storage.Store] itself, so most callers need nothing else.
type Stores struct {
	// SkipSync, if set before first use, says when local files need not outlast a power failure.
	SkipSync func() bool

	getenv        func(string) string
	properties    map[string]string
	renewal       Renewal
	configuration func() (*configuration, error)

	mu      sync.Mutex
	remotes map[storage.Path]remoteStore // by root, in every spelling seen
}

type remoteStore interface {
	storage.Store
	Close()
}

// New returns the stores that an environment, such as [os.Getenv], describes.
// It reads and contacts nothing until a path needs it.
func New(getenv func(string) string) *Stores { return newStores(getenv, nil, nil) }

func newStores(getenv func(string) string, properties map[string]string, renewal Renewal) *Stores {
	return &Stores{
		properties:    properties,
		renewal:       renewal,
		getenv:        getenv,
		configuration: sync.OnceValues(func() (*configuration, error) { return loadConfiguration(getenv, properties) }),
		remotes:       map[storage.Path]remoteStore{},
	}
}

// WithProperties returns separate stores for the same environment, in which
// properties, such as those of -D, come before Hadoop's site files.
func (s *Stores) WithProperties(properties map[string]string) *Stores {
	return newStores(s.getenv, properties, s.renewal)
}

// For returns the store that holds p.
func (s *Stores) For(p storage.Path) (storage.Store, error) {
	if p.Scheme() == storage.File {
		return storage.Local{SkipSync: s.SkipSync != nil && s.SkipSync()}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if store, ok := s.remotes[p.Root()]; ok {
		return store, nil
	}
	store, err := s.newRemote(p.Root())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p, storage.SettingsError(err))
	}
	s.remotes[p.Root()] = store
	return store, nil
}

func (s *Stores) newRemote(root storage.Path) (remoteStore, error) {
	c, err := s.configuration()
	if err != nil {
		return nil, err
	}
	switch root.Scheme() {
	case storage.S3:
		settings, keys, err := c.s3(root.Host(), s.renewal)
		if err != nil {
			return nil, err
		}
		return s3.New(settings, keys, root.Host())
	case storage.HDFS:
		settings, err := c.hdfs(root.Host())
		if err != nil {
			return nil, err
		}
		root = root.WithHost(settings.Name)
		if s.remotes[root] == nil {
			store, err := hdfs.New(settings, s.getenv)
			if err != nil {
				return nil, err
			}
			s.remotes[root] = store
		}
		return s.remotes[root], nil
	}
	return nil, errors.New("empty path")
}

// Close ends the clients' connections.
func (s *Stores) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, store := range s.remotes {
		store.Close()
	}
	clear(s.remotes)
	return nil
}

// Canonical returns the one spelling that all names of p share, fit to be
// claimed. The path need not exist.
func (s *Stores) Canonical(p storage.Path) (storage.Path, error) {
	if p.Scheme() == storage.File {
		return storage.ResolveLinks(p)
	}
	store, err := s.For(p)
	if h, ok := store.(*hdfs.Store); ok {
		p = p.WithHost(h.Name())
	}
	return p, err
}

// Blocks implements [storage.Locator]. It returns none where the store has no blocks.
func (s *Stores) Blocks(ctx context.Context, p storage.Path) ([]storage.Block, error) {
	store, err := s.For(p)
	if locator, ok := store.(storage.Locator); ok {
		return locator.Blocks(ctx, p)
	}
	return nil, err
}

// Stat implements [storage.Store].
func (s *Stores) Stat(ctx context.Context, p storage.Path) (storage.Info, error) {
	store, err := s.For(p)
	if err != nil {
		return storage.Info{}, err
	}
	return store.Stat(ctx, p)
}

// List implements [storage.Store].
func (s *Stores) List(ctx context.Context, dir storage.Path) ([]storage.Info, error) {
	store, err := s.For(dir)
	if err != nil {
		return nil, err
	}
	return store.List(ctx, dir)
}

// Open implements [storage.Store].
func (s *Stores) Open(ctx context.Context, p storage.Path, offset int64) (io.ReadCloser, error) {
	store, err := s.For(p)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, p, offset)
}

// ReadAt implements [storage.RangeReader].
func (s *Stores) ReadAt(ctx context.Context, p storage.Path, data []byte, offset int64) (int, error) {
	store, err := s.For(p)
	if err != nil {
		return 0, err
	}
	return storage.ReadAt(ctx, store, p, data, offset)
}

// Create implements [storage.Store].
func (s *Stores) Create(ctx context.Context, p storage.Path) (storage.Writer, error) {
	store, err := s.For(p)
	if err != nil {
		return nil, err
	}
	return store.Create(ctx, p)
}

// Mkdir implements [storage.Store].
func (s *Stores) Mkdir(ctx context.Context, dir storage.Path) error {
	store, err := s.For(dir)
	if err != nil {
		return err
	}
	return store.Mkdir(ctx, dir)
}

// RemoveAll implements [storage.Store].
func (s *Stores) RemoveAll(ctx context.Context, p storage.Path) error {
	store, err := s.For(p)
	if err != nil {
		return err
	}
	return store.RemoveAll(ctx, p)
}

// Rename implements [storage.Store]. Both paths must lie in one store.
func (s *Stores) Rename(ctx context.Context, from, to storage.Path) error {
	store, err := s.For(from)
	if err != nil {
		return err
	}
	other, err := s.For(to)
	if err != nil {
		return err
	}
	if store != other {
		return fmt.Errorf("rename %s: %s is in another store", from, to)
	}
	return store.Rename(ctx, from, to)
}
