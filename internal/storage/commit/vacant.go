package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/storage"
)

// CheckVacant fails with [ErrExists] if dir is there, or, in another mode than
// [Create], with [ErrNotReplaceable] if it is there and may not be changed.
func CheckVacant(ctx context.Context, store storage.Store, dir storage.Path, mode Mode) error {
	err := checkContents(ctx, store, dir, mode)
	if errors.Is(err, ErrExists) || errors.Is(err, ErrNotReplaceable) {
		if applications, _ := interrupted(ctx, store, dir); len(applications) > 0 {
			return fmt.Errorf("%w (%s)", err, recoveryAdvice(applications[0], dir))
		}
	}
	return err
}

func checkContents(ctx context.Context, store storage.Store, dir storage.Path, mode Mode) error {
	if mode.ChangesTable() {
		return checkTable(ctx, store, dir)
	}
	if mode == Overwrite {
		_, err := replaceable(ctx, store, dir)
		return err
	}
	exists, err := storage.Exists(ctx, store, dir)
	if exists {
		return outputError(dir, ErrExists)
	}
	return err
}

// HasData reports whether overwriting dir would delete any of a job's results.
func HasData(ctx context.Context, store storage.Store, dir storage.Path) (bool, error) {
	files, err := replaceable(ctx, store, dir)
	return slices.ContainsFunc(files, func(file File) bool { return file.Size > 0 && !dispensable(file.Name) }), err
}

// replaceable returns the files in dir, without handles, if there are none or a job made them all.
func replaceable(ctx context.Context, store storage.Store, dir storage.Path) ([]File, error) {
	return replaceableAs(ctx, store, dir, dir)
}

// replaceableAs is replaceable for an output that has been moved to dir.
func replaceableAs(ctx context.Context, store storage.Store, output, dir storage.Path) (files []File, _ error) {
	refuse := func(reason string) error { return notReplaceable(output, reason) }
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
		default:
			files = append(files, File{Name: strings.TrimPrefix(entry.Path.Name(), dir.Name()+"/"), Size: entry.Size})
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if reason := whyNotAJobs(files); reason != "" {
		return nil, refuse(reason)
	}
	return files, nil
}

func notReplaceable(dir storage.Path, reason string) error {
	return fmt.Errorf("%w: %s", outputError(dir, ErrNotReplaceable), reason)
}

// whyNotAJobs is empty if one job wrote all the files of a marked output, or
// jobs have changed it as a table and it holds nothing else.
func whyNotAJobs(files []File) string {
	stored := map[string]bool{}
	var data []File
	for _, file := range files {
		if fingerprintName().MatchString(file.Name) {
			stored[file.Name] = true
		} else if !dispensable(file.Name) {
			data = append(data, file)
		}
	}
	found := fingerprintOf(data...)
	if len(data) == 0 || stored[found.fileName()] {
		return ""
	}
	if slices.ContainsFunc(data, func(file File) bool { return taggedName().MatchString(path.Base(file.Name)) }) {
		return whyNotATables(data)
	}
	for _, file := range data {
		// Hadoop and Heddle 0.1.0 store no fingerprint, so only their parts are known.
		if len(stored) == 0 && !partName().MatchString(path.Base(file.Name)) {
			return fmt.Sprintf("%q is no part, and nothing shows that the job wrote it: move it away first", file.Name)
		}
		if stored[(found ^ fingerprintOf(file)).fileName()] {
			return fmt.Sprintf("the job that made it did not write %q: move that away first", file.Name)
		}
	}
	if len(stored) == 0 {
		return ""
	}
	return "files were added, changed or removed after the job that made it: save what you need, and remove it"
}
