package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/storage"
)

// CheckVacant fails with [ErrExists] if dir is there, or, given overwrite, with
// [ErrNotReplaceable] if it is there and may not be replaced.
func CheckVacant(ctx context.Context, store storage.Store, dir storage.Path, overwrite bool) error {
	if overwrite {
		_, err := replaceable(ctx, store, dir)
		return err
	}
	exists, err := storage.Exists(ctx, store, dir)
	if exists {
		return outputError(dir, ErrExists)
	}
	return err
}

// replaceable returns the files in dir, if there are none or a job made them all.
func replaceable(ctx context.Context, store storage.Store, dir storage.Path) (files []storage.Info, _ error) {
	refuse := func(reason string) error { return fmt.Errorf("%w: %s", outputError(dir, ErrNotReplaceable), reason) }
	root, err := store.Stat(ctx, dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !root.IsDir():
		return nil, refuse("it is a file")
	}
	marker, err := store.Stat(ctx, dir.Join(SuccessMarker))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	marked := err == nil && !marker.IsDir()
	err = storage.Walk(ctx, store, root, func(entry storage.Info) error {
		switch {
		case entry.IsDir():
		case !marked:
			return refuse("it is not empty, and has no " + SuccessMarker + " to show that a job made it")
		case entry.ModTime.After(marker.ModTime) && !dispensable(entry.Path.Base()):
			return refuse(fmt.Sprintf("%s is newer than its %s, so no job made it", entry.Path, SuccessMarker))
		default:
			files = append(files, entry)
		}
		return nil
	})
	return files, err
}

// dispensable names are a job's whatever their times, which copying an output
// changes, or else what Hadoop and the Finder leave about.
func dispensable(name string) bool {
	return strings.HasPrefix(name, "part-") || name == ".DS_Store" || name[0] == '.' && strings.HasSuffix(name, ".crc")
}

// earlier is where a store that renames keeps the replaced output, until the
// new one has its place. Nothing can be renamed over it, so a master that was
// slow cannot take the new output for the old.
func (r *renames) earlier() storage.Path { return r.staging.Join("earlier") }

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
		if moved, _ := storage.Exists(ctx, r.store, r.earlier()); moved {
			return nil
		}
		return err
	}
	err := r.store.Rename(ctx, r.dir, r.earlier())
	switch {
	case errors.Is(err, fs.ErrExist):
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return r.store.Mkdir(ctx, r.earlier())
	default:
		return err
	}
}

// rescue puts the earlier output back, if the new one never took its place.
func (r *renames) rescue(ctx context.Context) error {
	entries, err := r.store.List(ctx, r.earlier())
	if len(entries) == 0 {
		return ignoreAbsence(err)
	}
	if unpublished, err := storage.Exists(ctx, r.store, r.ready()); !unpublished {
		return err
	}
	if err := ignoreAbsence(r.store.Rename(ctx, r.earlier(), r.dir)); err != nil {
		return fmt.Errorf("the earlier output is kept in %s: %w", r.earlier(), err)
	}
	return r.sync(ctx, r.dir.Dir())
}

func ignoreAbsence(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}
