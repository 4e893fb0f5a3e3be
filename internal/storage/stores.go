package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
)

// Stores maps each path to its store, making clients on first use. It is a
// [Store] itself, so most callers need nothing else.
type Stores struct {
	getenv        func(string) string
	configuration func() (*configuration, error)

	mu      sync.Mutex
	remotes map[Path]remoteStore // by root, in every spelling seen
}

type remoteStore interface {
	Store
	close()
}

// New returns the stores that an environment, such as [os.Getenv], describes.
// It reads and contacts nothing until a path needs it.
func New(getenv func(string) string) *Stores { return newStores(getenv, nil) }

func newStores(getenv func(string) string, properties map[string]string) *Stores {
	return &Stores{
		getenv:        getenv,
		configuration: sync.OnceValues(func() (*configuration, error) { return loadConfiguration(getenv, properties) }),
		remotes:       map[Path]remoteStore{},
	}
}

// WithProperties returns separate stores for the same environment, in which
// properties, such as those of -D, come before Hadoop's site files.
func (s *Stores) WithProperties(properties map[string]string) *Stores {
	return newStores(s.getenv, properties)
}

// For returns the store that holds p.
func (s *Stores) For(p Path) (Store, error) {
	if p.scheme == File {
		return Local{}, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if store, ok := s.remotes[p.Root()]; ok {
		return store, nil
	}
	store, err := s.newRemote(p.Root())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p, err)
	}
	s.remotes[p.Root()] = store
	return store, nil
}

func (s *Stores) newRemote(root Path) (remoteStore, error) {
	c, err := s.configuration()
	if err != nil {
		return nil, err
	}
	switch root.scheme {
	case S3:
		settings, err := c.s3(root.host)
		if err != nil {
			return nil, err
		}
		return newS3Store(settings, root.host)
	case HDFS:
		settings, err := c.hdfs(root.host)
		if err != nil {
			return nil, err
		}
		root.host = settings.Name
		if s.remotes[root] == nil {
			s.remotes[root] = newHDFSStore(settings)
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
		store.close()
	}
	clear(s.remotes)
	return nil
}

// Canonical returns the one spelling that all names of p share, fit to be
// claimed. The path need not exist.
func (s *Stores) Canonical(p Path) (Path, error) {
	if p.scheme == File {
		return resolveLinks(p)
	}
	store, err := s.For(p)
	if h, ok := store.(*hdfsStore); ok {
		p.host = h.settings.Name
	}
	return p, err
}

// Blocks implements [Locator]. It returns none where the store has no blocks.
func (s *Stores) Blocks(ctx context.Context, p Path) ([]Block, error) {
	store, err := s.For(p)
	if locator, ok := store.(Locator); ok {
		return locator.Blocks(ctx, p)
	}
	return nil, err
}

// Stat implements [Store].
func (s *Stores) Stat(ctx context.Context, p Path) (Info, error) {
	store, err := s.For(p)
	if err != nil {
		return Info{}, err
	}
	return store.Stat(ctx, p)
}

// List implements [Store].
func (s *Stores) List(ctx context.Context, dir Path) ([]Info, error) {
	store, err := s.For(dir)
	if err != nil {
		return nil, err
	}
	return store.List(ctx, dir)
}

// Open implements [Store].
func (s *Stores) Open(ctx context.Context, p Path, offset int64) (io.ReadCloser, error) {
	store, err := s.For(p)
	if err != nil {
		return nil, err
	}
	return store.Open(ctx, p, offset)
}

// Create implements [Store].
func (s *Stores) Create(ctx context.Context, p Path) (Writer, error) {
	store, err := s.For(p)
	if err != nil {
		return nil, err
	}
	return store.Create(ctx, p)
}

// Mkdir implements [Store].
func (s *Stores) Mkdir(ctx context.Context, dir Path) error {
	store, err := s.For(dir)
	if err != nil {
		return err
	}
	return store.Mkdir(ctx, dir)
}

// RemoveAll implements [Store].
func (s *Stores) RemoveAll(ctx context.Context, p Path) error {
	store, err := s.For(p)
	if err != nil {
		return err
	}
	return store.RemoveAll(ctx, p)
}

// Rename implements [Store]. Both paths must lie in one store.
func (s *Stores) Rename(ctx context.Context, from, to Path) error {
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
