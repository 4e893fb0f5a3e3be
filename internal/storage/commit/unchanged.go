package commit

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/storage"
)

// clockSkew is how far a store's clock may be ahead of the cluster's.
const clockSkew = 2 * time.Second

// CheckUnchanged fails if dir is no longer the output of the application, which ended at that time.
func CheckUnchanged(ctx context.Context, store storage.Store, dir storage.Path, application string, ended time.Time) error {
	if own, err := isMarkedBy(ctx, store, dir.Join(SuccessMarker), application, ended); err != nil {
		return err
	} else if !own {
		return outputError(dir, errors.New("has been written again since"))
	}
	files, err := filesIn(ctx, store, dir)
	stored := slices.IndexFunc(files, func(file File) bool { return fingerprintName().MatchString(file.Name) })
	if err == nil && stored >= 0 && files[stored].Name != fingerprintOf(files...).fileName() {
		return outputError(dir, errors.New("has had files added, changed or removed since"))
	}
	return err
}

// isMarkedBy goes by the marker's label where there is one, and otherwise by its time.
func isMarkedBy(ctx context.Context, store storage.Store, marker storage.Path, application string, ended time.Time) (bool, error) {
	if uploader, ok := store.(storage.Uploader); ok {
		label, err := uploader.Label(ctx, marker)
		return strings.Contains(label, application+"-"), err
	}
	info, err := store.Stat(ctx, marker)
	return !info.ModTime.After(ended.Add(clockSkew)), err
}
