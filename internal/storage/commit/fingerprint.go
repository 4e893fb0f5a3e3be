package commit

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/storage"
)

// A fingerprint identifies the names and sizes of an output's files, in any order.
//
// It is stored as the name of an empty file beside the success marker. A list in
// a file would end up in the results of "cat OUT/*" and "hadoop fs -getmerge".
type fingerprint uint64

var fingerprintName = lazy.Regexp(`^\.files-[0-9a-f]{16}$`)

// IsMarker reports whether a name in an output is one of the two empty files
// that publishing adds to those of the tasks.
func IsMarker(name string) bool { return name == SuccessMarker || fingerprintName().MatchString(name) }

// fingerprintOf is the XOR of the files' hashes, so one file can be taken out again.
func fingerprintOf(files ...File) (f fingerprint) {
	for _, file := range files {
		if !dispensable(file.Name) {
			hash := sha256.Sum256(fmt.Appendf(nil, "%d %s", file.Size, file.Name))
			f ^= fingerprint(binary.BigEndian.Uint64(hash[:]))
		}
	}
	return f
}

func (f fingerprint) fileName() string { return fmt.Sprintf(".files-%016x", uint64(f)) }

// dispensable files are markers, a job's rejected records, and what Hadoop and
// the Finder leave about. They may come and go.
func dispensable(name string) bool {
	return IsMarker(name) || rejectedName().MatchString(name) || systemFileName().MatchString(path.Base(name))
}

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
