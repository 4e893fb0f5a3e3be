package commit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/heddle/heddle/internal/storage"
)

// A replacement is stored on S3 before the earlier output is touched. From then
// on the only way is forward, and it holds all that anyone needs to go there.
type replacement struct {
	Format int `json:"format"`
	// Earlier has the files that may be removed or written over.
	Earlier []*earlierFile `json:"earlier"`
	// Marker is the label of its success marker. A later job's has another.
	Marker string `json:"marker"`
	Files  []File `json:"files"`
}

type earlierFile struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

func (u *uploads) replacing() storage.Path { return u.staging.Join("replacing") }

// storedReplacement returns nil if none has begun.
func (u *uploads) storedReplacement(ctx context.Context) (*replacement, error) {
	data, err := storage.ReadFile(ctx, u.store, u.replacing())
	if err != nil {
		return nil, ignoreAbsence(err)
	}
	r := new(replacement)
	if json.Unmarshal(data, r) != nil || r.Format != handleFormat {
		return nil, fmt.Errorf("%s is not a record of a replacement in format %d", u.replacing(), handleFormat)
	}
	return r, nil
}

// replace publishes files in the place of an earlier output, if there is one.
func (u *uploads) replace(ctx context.Context, files []File) error {
	r, err := u.storedReplacement(ctx)
	if err != nil {
		return err
	}
	if r == nil {
		if r, err = u.beginReplacement(ctx, files); err != nil {
			// What we saw may have been the work of another master.
			r, _ = u.storedReplacement(ctx)
			if r == nil {
				return u.unlessMarked(ctx, err)
			}
		}
	}
	return u.carryOut(ctx, r)
}

// unlessMarked drops err if the output has our success marker.
func (u *uploads) unlessMarked(ctx context.Context, err error) error {
	if done, _ := u.holds(ctx, u.dir.Join(SuccessMarker), u.staging.Base()); done {
		return nil
	}
	return err
}

func (u *uploads) beginReplacement(ctx context.Context, files []File) (*replacement, error) {
	marker, err := u.store.Label(ctx, u.dir.Join(SuccessMarker))
	if ignoreAbsence(err) != nil {
		return nil, err
	}
	earlier, err := replaceable(ctx, u.store, u.dir)
	if err != nil {
		return nil, err
	}
	r := &replacement{Format: handleFormat, Marker: marker, Files: files}
	for _, file := range earlier {
		r.Earlier = append(r.Earlier, &earlierFile{Name: file.Name})
	}
	if err := each(ctx, r.Earlier, u.noteVersion); err != nil {
		return nil, err
	}
	// Checked last, this also shows that the versions are not a later job's.
	if err := each(ctx, files, u.checkPending); err != nil {
		return nil, err
	}
	data, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return r, storage.WriteFile(ctx, u.store, u.replacing(), data)
}

// noteVersion asks for the file, since some servers list another ETag than they check.
func (u *uploads) noteVersion(ctx context.Context, file *earlierFile) error {
	info, err := u.store.Stat(ctx, u.dir.Join(file.Name))
	file.Version = info.Version
	return err
}

func (u *uploads) checkPending(ctx context.Context, file File) error {
	h, err := parseHandle(file)
	if err != nil {
		return err
	}
	p := u.dir.Join(file.Name)
	if err = u.store.CheckUpload(ctx, storage.Upload{Path: p, ID: h.Upload}); errors.Is(err, fs.ErrNotExist) {
		return outputError(p, ErrLost)
	}
	return err
}

// carryOut removes no name that the new output has, but for the marker, so a
// master that was slow cannot remove a new file. Those names are written over.
func (u *uploads) carryOut(ctx context.Context, r *replacement) error {
	marker := u.dir.Join(SuccessMarker)
	switch label, err := u.store.Label(ctx, marker); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil || label == u.staging.Base():
		return err
	case label != r.Marker:
		return outputError(u.dir, ErrForeign)
	default:
		if err := u.store.RemoveFile(ctx, marker); err != nil {
			return err
		}
	}
	taken, replaced := map[string]bool{SuccessMarker: true, fingerprintOf(r.Files...).fileName(): true}, map[storage.Path]bool{}
	for _, file := range r.Files {
		taken[file.Name] = true
	}
	var leftOver []*earlierFile
	for _, file := range r.Earlier {
		if taken[file.Name] {
			replaced[u.dir.Join(file.Name)] = true
		} else {
			leftOver = append(leftOver, file)
		}
	}
	// A left-over name may by now be a directory of the new output, or a later job's file.
	err := each(ctx, leftOver, func(ctx context.Context, file *earlierFile) error {
		return u.store.RemoveVersion(ctx, u.dir.Join(file.Name), file.Version)
	})
	if err != nil {
		return err
	}
	return u.completeAll(ctx, r.Files, replaced)
}

// restore finishes a replacement that has begun, since the earlier output is no
// longer whole.
func (u *uploads) restore(ctx context.Context) error {
	r, err := u.storedReplacement(ctx)
	if r == nil {
		return err
	}
	if err := u.carryOut(ctx, r); !errors.Is(err, ErrLost) && !errors.Is(err, ErrForeign) {
		return err
	}
	return nil
}
