package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/heddle/heddle/internal/storage"
)

// earlierOutput is where a store that renames keeps the replaced output, until the
// new one has its place. Nothing can be renamed over it, so a master that was
// slow cannot take the new output for the old.
const earlierOutput = "earlier"

func (r *renames) earlier() storage.Path { return r.staging.Join(earlierOutput) }

func (r *renames) replace(ctx context.Context, files []File) error {
	err := r.assemble(ctx, files)
	if err == nil {
		err = r.clear(ctx)
	}
	if err == nil {
		return r.install(ctx, files, nil)
	}
	// Another master may have finished. Otherwise what is there is still the earlier output.
	switch adopted := r.adopt(ctx, files); {
	case !errors.Is(adopted, ErrForeign) && !errors.Is(adopted, fs.ErrNotExist):
		return adopted
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w (%w)", outputError(r.dir, ErrLost), err)
	default:
		return err
	}
}

// clear moves the earlier output out of the way, once ready is whole.
func (r *renames) clear(ctx context.Context) error {
	if _, err := replaceable(ctx, r.store, r.dir); err != nil {
		// Another master may have moved it while we looked.
		if moved, _ := storage.Exists(ctx, r.store, r.earlier()); !moved {
			return err
		}
	}
	if err := r.moveAside(ctx, r.dir, r.earlier()); err != nil {
		return err
	}
	// Another program may have added a file since the first check, but can add none now.
	_, err := replaceableAs(ctx, r.store, r.dir, r.earlier())
	return err
}

// moveAside leaves aside taken even if dir is absent, so that it happens only once.
func (r *renames) moveAside(ctx context.Context, dir, aside storage.Path) error {
	err := r.store.Rename(ctx, dir, aside)
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return r.store.Mkdir(ctx, aside)
	default:
		return err
	}
}

// restore puts the earlier output back, if the new one never took its place.
func (r *renames) restore(ctx context.Context) (published bool, _ error) {
	entries, err := r.store.List(ctx, r.earlier())
	if len(entries) == 0 {
		return false, ignoreAbsence(err)
	}
	if unpublished, err := storage.Exists(ctx, r.store, r.ready()); !unpublished {
		return err == nil, err
	}
	if err := ignoreAbsence(r.store.Rename(ctx, r.earlier(), r.dir)); err != nil {
		return false, fmt.Errorf("the earlier output is kept in %s: %w", r.earlier(), err)
	}
	return false, r.sync(ctx, r.dir.Dir())
}

func ignoreAbsence(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}
