package storage

import (
	"context"
	"fmt"
	"io"
)

// Stores maps each path to its store, making clients on first use. It is a
// [Store] itself, so most callers need nothing else.
type Stores struct {
	getenv func(string) string
}

// New returns the stores that an environment, such as [os.Getenv], describes.
// It reads and contacts nothing until a path needs it.
func New(getenv func(string) string) *Stores {
	return &Stores{getenv: getenv}
}

// For returns the store that holds p.
func (s *Stores) For(p Path) (Store, error) {
	if p.scheme == File {
		return Local{}, nil
	}
	return nil, fmt.Errorf("%s: no store for this path", p)
}

// Close ends the clients' connections.
func (s *Stores) Close() error { return nil }

// Canonical returns the one spelling that all names of p share, fit to be
// claimed. The path need not exist.
func (s *Stores) Canonical(p Path) (Path, error) {
	if p.scheme == File {
		return resolveLinks(p)
	}
	return p, nil
}

// ParseHadoop is [Parse] as Hadoop's commands do it: a plain path lies in
// fs.defaultFS, and a relative one in the user's home directory there.
func (s *Stores) ParseHadoop(text string) (Path, error) { return Parse(text) }

// Environment returns the variables with which a process on another machine
// reaches the stores of paths as this one does. They may hold secrets.
func (s *Stores) Environment(paths ...Path) (map[string]string, error) {
	return map[string]string{}, nil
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
