package commit

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/heddle/heddle/internal/storage"
)

// parallelRequests is how many files are dealt with at once.
const parallelRequests = 32

// uploads commits on S3. Attempts write unfinished uploads under the final
// names, and publishing completes the winners', so no data is copied.
type uploads struct {
	store   storage.Uploader
	dir     storage.Path
	staging storage.Path
}

// openMarker exists while uploads may be started.
func (u *uploads) openMarker() storage.Path { return u.staging.Join("open") }

// verdict says by its label whether the files that have appeared stay. It lasts until their records are gone.
func (u *uploads) verdict() storage.Path { return u.staging.Join("whole") }

const wholeLabel, undoneLabel = "", "undone"

func (u *uploads) records() storage.Path { return u.staging.Join("uploads") }

// markerLabel starts the label of each marker that the application writes.
func (u *uploads) markerLabel() string { return u.staging.Base() }

func (u *uploads) begin(ctx context.Context) error {
	return storage.WriteFile(ctx, u.store, u.openMarker(), nil)
}

// decide returns the verdict in force, which is the proposal only if there was none.
func (u *uploads) decide(ctx context.Context, proposal string) (string, error) {
	verdict, err := u.store.Label(ctx, u.verdict())
	if !errors.Is(err, fs.ErrNotExist) {
		return verdict, err
	}
	if err := u.store.PutIfAbsent(ctx, u.verdict(), proposal); !errors.Is(err, fs.ErrExist) {
		return proposal, err
	}
	verdict, err = u.store.Label(ctx, u.verdict())
	if errors.Is(err, fs.ErrNotExist) { // Another master has cleaned up since.
		return u.decide(ctx, proposal)
	}
	return verdict, err
}

// completeAll completes the files and marks the output. Those at the replaced paths
// take the place of what is there.
func (u *uploads) completeAll(ctx context.Context, files []File, replaced map[storage.Path]bool) error {
	fingerprint := fingerprintOf(files...).fileName()
	labels := map[storage.Path]string{u.dir.Join(SuccessMarker): u.markerLabel(), u.dir.Join(fingerprint): u.markerLabel()}
	for _, file := range files {
		h, err := parseHandle(file)
		if err != nil {
			return err
		}
		labels[u.dir.Join(file.Name)] = h.Staged
	}
	present, err := u.survey(ctx, labels, replaced)
	if err != nil {
		return err
	}
	err = each(ctx, files, func(ctx context.Context, file File) error {
		if present[u.dir.Join(file.Name)] {
			return nil
		}
		p := u.dir.Join(file.Name)
		if err := u.complete(ctx, file, storage.Upload{Replaces: replaced[p]}); err != nil {
			return err
		}
		// On AWS a write or removal made since the upload began may win over its completion.
		if ours, err := u.holds(ctx, p, labels[p]); ours || err != nil {
			return err
		}
		return outputError(p, ErrLost)
	})
	if err != nil {
		return err
	}
	if verdict, err := u.decide(ctx, wholeLabel); err != nil {
		return err
	} else if verdict != wholeLabel {
		return outputError(u.dir, ErrLost)
	}
	if err := u.mark(ctx, fingerprint); err != nil {
		return err
	}
	return u.mark(ctx, SuccessMarker)
}

// mark writes an empty file by an upload, since a plain request could not be stopped from arriving late.
func (u *uploads) mark(ctx context.Context, name string) error {
	marker, err := u.upload(ctx, u.records().Join(u.markerLabel()+"-"+rand.Text()), &uploadRecord{Name: name}, strings.NewReader(""))
	if err == nil {
		err = u.complete(ctx, marker, storage.Upload{Replaces: true})
	}
	if isEnded(err) {
		return u.unlessMarked(ctx, name, outputError(u.dir.Join(name), ErrLost))
	}
	return err
}

// markUnlessCleanedUp leaves the marker to a master that has cleaned up, which it does only after marking.
func (u *uploads) markUnlessCleanedUp(ctx context.Context, name string) error {
	if err := u.mark(ctx, name); !errors.Is(err, ErrLost) {
		return err
	}
	return nil
}

// isEnded reports whether an upload has failed because another master has aborted it, or has cleaned up.
func isEnded(err error) bool {
	return errors.Is(err, ErrNotBegun) || errors.Is(err, ErrLost) || errors.Is(err, fs.ErrNotExist)
}

// unlessMarked drops err if the output has our marker of that name. If the marker
// cannot be read, it does not return [ErrLost], which would end the retries.
func (u *uploads) unlessMarked(ctx context.Context, name string, err error) error {
	if err == nil {
		return nil
	}
	switch done, failure := u.holds(ctx, u.dir.Join(name), u.markerLabel()); {
	case done:
		return nil
	case failure != nil && !errors.Is(failure, ErrForeign) && errors.Is(err, ErrLost):
		return failure
	}
	return err
}

// survey returns the files that are in the output already, all of which must
// bear our labels. It passes over the replaced ones.
func (u *uploads) survey(
	ctx context.Context, labels map[storage.Path]string, replaced map[storage.Path]bool,
) (map[storage.Path]bool, error) {
	root, err := u.store.Stat(ctx, u.dir)
	if err != nil {
		return nil, ignoreAbsence(err)
	}
	present := map[storage.Path]bool{}
	err = storage.Walk(ctx, u.store, root, func(info storage.Info) error {
		if info.IsDir() || replaced[info.Path] {
			return nil
		}
		present[info.Path] = true
		if labels[info.Path] == "" {
			return outputError(u.dir, ErrForeign)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return present, each(ctx, slices.Collect(maps.Keys(present)), func(ctx context.Context, p storage.Path) error {
		_, err := u.holds(ctx, p, labels[p])
		return err
	})
}

// holds reports whether the file at p has a label that starts so. Any other file is [ErrForeign].
func (u *uploads) holds(ctx context.Context, p storage.Path, label string) (bool, error) {
	switch found, err := u.store.Label(ctx, p); {
	case err != nil:
		return false, ignoreAbsence(err)
	case !strings.HasPrefix(found, label):
		return false, outputError(u.dir, ErrForeign)
	}
	return true, nil
}

func (u *uploads) exists(ctx context.Context, p storage.Path) (bool, error) {
	return u.holds(ctx, p, "")
}

// complete makes a file appear, on the conditions that upload states.
func (u *uploads) complete(ctx context.Context, file File, upload storage.Upload) error {
	h, err := parseHandle(file)
	if err != nil {
		return err
	}
	upload.Path, upload.ID = u.dir.Join(file.Name), h.Upload
	if err = u.store.CompleteUpload(ctx, upload, h.Parts); err == nil {
		return nil
	}
	// Another master, or a request whose answer was lost, may have done it.
	if done, err := u.holds(ctx, upload.Path, h.Staged); done || err != nil && (!upload.Replaces || !errors.Is(err, ErrForeign)) {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return outputError(upload.Path, ErrLost)
	}
	return err
}

// each makes requests side by side, and after a failure starts no more. It waits
// for those under way: a server would carry out a cancelled one all the same,
// and perhaps after the clean-up.
func each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, unfailed := errgroup.WithContext(ctx)
	group.SetLimit(parallelRequests)
	for _, item := range items {
		group.Go(func() error {
			if err := unfailed.Err(); err != nil {
				return err
			}
			return do(ctx, item)
		})
	}
	return group.Wait()
}
