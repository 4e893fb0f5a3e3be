package storage

import (
	"context"
	"errors"
	"fmt"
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
	_, err := f.Stat(ctx, dir)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", dir, ErrNoRoot)
	}
	return err
}
