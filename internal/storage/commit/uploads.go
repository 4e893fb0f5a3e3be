package commit

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/storage"
)

// parallelRequests is how many files are dealt with at once.
const parallelRequests = 32

// uploads commits on S3. Attempts write unfinished uploads under the final
// names, and publishing completes the winners', so no data is copied.
//
// The hidden sibling holds a record of each upload, written before its data,
// since servers differ in how they list uploads. An upload is labelled with its
// record's name, by which any master knows the completed file for ours.
type uploads struct {
	store   storage.Uploader
	dir     storage.Path
	staging storage.Path
}

// openMarker exists while attempts may start files.
func (u *uploads) openMarker() storage.Path { return u.staging.Join("open") }

// verdict says by its label whether the files that have appeared stay. It lasts until their records are gone.
func (u *uploads) verdict() storage.Path { return u.staging.Join("whole") }

const wholeLabel, undoneLabel = "", "undone"

func (u *uploads) records() storage.Path { return u.staging.Join("uploads") }

type record struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	Upload string `json:"upload"`
	// Kept says that the file is not for the output. See [Output.Keep].
	Kept bool `json:"kept,omitempty"`
}

func (u *uploads) begin(ctx context.Context) error {
	return storage.WriteFile(ctx, u.store, u.openMarker(), nil)
}

func (u *uploads) create(ctx context.Context, _, name string) (pendingFile, error) {
	label := rand.Text()
	upload, err := u.store.StartUpload(ctx, u.dir.Join(name), label)
	if err != nil {
		return nil, err
	}
	f := &uploadedFile{PartWriter: u.store.WriteUpload(ctx, upload), uploads: u, upload: upload, name: name, label: label}
	if err := u.admit(ctx, label, record{Format: handleFormat, Name: name, Upload: upload.ID}); err != nil {
		f.abort(context.WithoutCancel(ctx))
		return nil, err
	}
	return f, nil
}

// admit writes the record and then looks for openMarker; discard removes that marker
// and then looks for records. So one of the two sees the other.
func (u *uploads) admit(ctx context.Context, label string, r record) error {
	data, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := storage.WriteFile(ctx, u.store, u.records().Join(label), data); err != nil {
		return err
	}
	open, err := u.exists(ctx, u.openMarker())
	if err == nil && !open {
		return outputError(u.dir, ErrNotBegun)
	}
	return err
}

type uploadedFile struct {
	storage.PartWriter
	uploads     *uploads
	upload      storage.Upload
	name, label string
	size        int64
}

func (f *uploadedFile) Write(data []byte) (int, error) {
	n, err := f.PartWriter.Write(data)
	f.size += int64(n)
	return n, err
}

func (f *uploadedFile) finish(context.Context) (File, error) {
	parts, err := f.Finish()
	if err != nil {
		return File{}, err
	}
	return newFile(f.name, f.size, handle{Staged: f.label, Upload: f.upload.ID, Parts: parts})
}

func (f *uploadedFile) abort(ctx context.Context) {
	f.Stop()
	if f.uploads.store.AbortUpload(ctx, f.upload) == nil {
		_ = f.uploads.store.RemoveFile(ctx, f.uploads.records().Join(f.label))
	}
}

func (u *uploads) publish(ctx context.Context, files []File) error {
	return u.completeAll(ctx, files, nil)
}

// completeAll completes the files and marks the output. Those at the replaced paths
// take the place of what is there.
func (u *uploads) completeAll(ctx context.Context, files []File, replaced map[storage.Path]bool) error {
	marker, fingerprint := u.dir.Join(SuccessMarker), u.dir.Join(fingerprintOf(files...).fileName())
	labels := map[storage.Path]string{marker: u.staging.Base(), fingerprint: u.staging.Base()}
	for _, file := range files {
		h, err := parseHandle(file)
		if err != nil {
			return err
		}
		labels[u.dir.Join(file.Name)] = h.Staged
	}
	if done, err := u.holds(ctx, marker, labels[marker]); done || err != nil {
		return err
	}
	present, err := u.survey(ctx, labels, replaced)
	if err != nil {
		return err
	}
	err = each(ctx, files, func(ctx context.Context, file File) error {
		if present[u.dir.Join(file.Name)] {
			return nil
		}
		return u.complete(ctx, file, replaced[u.dir.Join(file.Name)])
	})
	if err != nil {
		return err
	}
	if err := storage.WriteFile(ctx, u.store, u.verdict(), nil); err != nil {
		return err
	}
	if err := u.store.PutLabelled(ctx, fingerprint, labels[fingerprint], nil); err != nil {
		return err
	}
	return u.store.PutLabelled(ctx, marker, labels[marker], nil)
}

// survey returns the files that are in the output already, all of which must
// bear our labels. It passes over the replaced ones.
func (u *uploads) survey(
	ctx context.Context, labels map[storage.Path]string, replaced map[storage.Path]bool,
) (map[storage.Path]bool, error) {
	root, err := u.store.Stat(ctx, u.dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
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

// holds reports whether our file is at p. Anybody else's is [ErrForeign].
func (u *uploads) holds(ctx context.Context, p storage.Path, label string) (bool, error) {
	switch found, err := u.store.Label(ctx, p); {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil:
		return false, err
	case found != label:
		return false, outputError(u.dir, ErrForeign)
	}
	return true, nil
}

func (u *uploads) exists(ctx context.Context, p storage.Path) (bool, error) {
	return u.holds(ctx, p, "")
}

func (u *uploads) complete(ctx context.Context, file File, replace bool) error {
	h, err := parseHandle(file)
	if err != nil {
		return err
	}
	p := u.dir.Join(file.Name)
	if err = u.store.CompleteUpload(ctx, storage.Upload{Path: p, ID: h.Upload, Replaces: replace}, h.Parts); err == nil {
		return nil
	}
	// Another master, or a request whose answer was lost, may have done it.
	if done, err := u.holds(ctx, p, h.Staged); done || err != nil && (!replace || !errors.Is(err, ErrForeign)) {
		return err
	}
	if errors.Is(err, fs.ErrNotExist) {
		return outputError(p, ErrLost)
	}
	return err
}

func (u *uploads) discard(ctx context.Context) error {
	if err := u.endUploads(ctx); err != nil {
		return err
	}
	// The records go first: without the mark, they would have the output's files removed.
	if err := u.store.RemoveAll(ctx, u.records()); err != nil {
		return err
	}
	return u.store.RemoveAll(ctx, u.staging)
}

func (u *uploads) endUploads(ctx context.Context) error {
	if err := u.store.RemoveFile(ctx, u.openMarker()); err != nil {
		return err
	}
	verdict, err := u.store.Label(ctx, u.verdict())
	if ignoreAbsence(err) != nil {
		return err
	}
	published := err == nil && verdict == wholeLabel
	records, err := u.store.List(ctx, u.records())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return each(ctx, records, func(ctx context.Context, info storage.Info) error { return u.endUpload(ctx, info.Path, published) })
}

// endUpload ends a recorded upload. If publishing broke off for good, it also takes
// back the file that the upload became.
func (u *uploads) endUpload(ctx context.Context, p storage.Path, published bool) error {
	data, err := storage.ReadFile(ctx, u.store, p)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var r record
	if json.Unmarshal(data, &r) != nil || r.Format != handleFormat || checkName(r.Name) != nil {
		return fmt.Errorf("%s is not a record of an upload in format %d", p, handleFormat)
	}
	if r.Kept {
		return u.store.AbortUpload(ctx, storage.Upload{Path: u.kept(r.Name), ID: r.Upload})
	}
	target := u.dir.Join(r.Name)
	if published {
		// SeaweedFS may still list a completed upload, and aborting it frees the file's data.
		if ours, err := u.holds(ctx, target, p.Base()); ours || err != nil && !errors.Is(err, ErrForeign) {
			return err
		}
	}
	if err := u.store.AbortUpload(ctx, storage.Upload{Path: target, ID: r.Upload}); err != nil || published {
		return err
	}
	file, err := u.store.Stat(ctx, target)
	if err != nil {
		return ignoreAbsence(err)
	}
	switch ours, err := u.holds(ctx, target, p.Base()); {
	case ours:
		return u.store.RemoveVersion(ctx, target, file.Version)
	case errors.Is(err, ErrForeign):
		return nil
	default:
		return err
	}
}
