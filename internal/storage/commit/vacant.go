package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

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
	var changedDirs []storage.Path
	err = storage.Walk(ctx, store, root, func(entry storage.Info) error {
		changed := changedSince(marker, entry)
		holdsEntry := func(dir storage.Path) bool { return dir.Contains(entry.Path) }
		switch {
		case entry.IsDir() && changed:
			changedDirs = append(changedDirs, entry.Path)
		case entry.IsDir():
		case !marked:
			return refuse("it is not empty, and has no " + SuccessMarker + " to show that a job made it")
		case entry.Path != marker.Path && !dispensable(entry.Path) && (changed || slices.ContainsFunc(changedDirs, holdsEntry)):
			return refuse(fmt.Sprintf("%s is no part, and may have been put there after the %s: move it away first", entry.Path, SuccessMarker))
		default:
			files = append(files, entry)
		}
		return nil
	})
	return files, err
}

// markingTime is the most that may pass between writing a marker and moving it
// into its directory.
const markingTime = 10 * time.Second

// changedSince reports whether a file, or what a directory holds, may have come
// after the marker. A file that is moved keeps its ModTime, except on S3.
func changedSince(marker, entry storage.Info) bool {
	latest := marker.ModTime.Add(markingTime)
	// A later chmod or chown of the marker says nothing of when the job ended.
	moved := entry.ChangeTime.After(marker.ChangeTime) || entry.ChangeTime.After(latest)
	switch {
	case !entry.IsDir():
		return moved || entry.ModTime.After(marker.ModTime)
	case entry.Path.Scheme() == storage.HDFS:
		return entry.ModTime.After(latest)
	default:
		// The output itself is moved after it is marked.
		return moved && entry.Path != marker.Path.Dir()
	}
}
