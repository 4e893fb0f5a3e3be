package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// ErrNoRoot means that the folder of the cluster store is gone.
var ErrNoRoot = errors.New("the cluster store's folder is missing: put it back, or make it anew and close it to all but the services")

// WithFixedRoot returns a store that never makes the folder root. One that has
// been moved or is not mounted would otherwise come back empty, and open to all.
func WithFixedRoot(store Store, root Path) Store {
	if root.Scheme() == S3 {
		return store // A prefix has no permissions, and need not exist.
	}
	return fixedRoot{store, root}
}

type fixedRoot struct {
	Store
	root Path
}

func (f fixedRoot) Mkdir(ctx context.Context, dir Path) error {
	if dir != f.root {
		return f.Store.Mkdir(ctx, dir)
	}
	return f.checkRoot(ctx)
}

func (f fixedRoot) List(ctx context.Context, dir Path) ([]Info, error) {
	entries, err := f.Store.List(ctx, dir)
	return entries, f.explain(ctx, err)
}

func (f fixedRoot) Open(ctx context.Context, p Path, offset int64) (io.ReadCloser, error) {
	file, err := f.Store.Open(ctx, p, offset)
	return file, f.explain(ctx, err)
}

// explain keeps a missing root from passing for a file that was never written.
func (f fixedRoot) explain(ctx context.Context, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(f.checkRoot(ctx), err)
	}
	return err
}

func (f fixedRoot) checkRoot(ctx context.Context) error {
	_, err := f.Stat(ctx, f.root)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", f.root, ErrNoRoot)
	}
	return err
}
