package commit

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/heddle/heddle/internal/storage"
)

// A publication is stored on S3 before the output is touched. Once it has been, the
// only way is forward, and it holds all that anyone needs to go there.
type publication struct {
	versioned
	// Earlier has the files that may be removed or written over.
	Earlier []*earlierFile `json:"earlier"`
	// Marker is the label of their success marker. A later job's has another.
	Marker string `json:"marker"`
	Files  []File `json:"files"`
}

const publicationRecord = "replacing"

func (u *uploads) storedPublication(ctx context.Context) (*publication, error) {
	return loadRecord[publication](ctx, u.store, u.staging.Join(publicationRecord))
}

func (u *uploads) publish(ctx context.Context, files []File) error {
	return u.publishAfter(ctx, files, func(context.Context, *publication) error { return nil })
}

func (u *uploads) replace(ctx context.Context, files []File) error {
	return u.publishAfter(ctx, files, u.noteEarlierOutput)
}

// publishAfter lets prepare fill in the record, unless another master has stored one.
func (u *uploads) publishAfter(ctx context.Context, files []File, prepare func(context.Context, *publication) error) error {
	p, err := u.storedPublication(ctx)
	if err != nil {
		return err
	}
	if p == nil {
		p = &publication{Files: files}
		if err = prepare(ctx, p); err == nil {
			err = storeRecord(ctx, u.store, u.staging.Join(publicationRecord), p)
		}
		if err == nil {
			return u.unlessMarked(ctx, SuccessMarker, u.carryOut(ctx, p))
		}
		// What we saw may have been the work of another master.
		if p, _ = u.storedPublication(ctx); p == nil {
			return u.unlessMarked(ctx, SuccessMarker, err)
		}
	}
	return u.unlessMarked(ctx, SuccessMarker, u.resume(ctx, p))
}

// resume is carryOut for a record from some time ago. If an upload has been lost since,
// it spares an earlier output that is still whole.
func (u *uploads) resume(ctx context.Context, p *publication) error {
	if len(p.Earlier) == 0 {
		return u.carryOut(ctx, p)
	}
	if loss := each(ctx, p.Files, u.checkPending); errors.Is(loss, ErrLost) {
		// A completed upload looks lost too, but none is completed while the earlier marker is there.
		if label, err := u.store.Label(ctx, u.dir.Join(SuccessMarker)); ignoreAbsence(err) != nil {
			return err
		} else if err == nil && label == p.Marker {
			return loss
		}
	} else if loss != nil {
		return loss
	}
	return u.carryOut(ctx, p)
}

func (u *uploads) noteEarlierOutput(ctx context.Context, p *publication) (err error) {
	if p.Marker, err = u.store.Label(ctx, u.dir.Join(SuccessMarker)); ignoreAbsence(err) != nil {
		return err
	}
	earlier, err := replaceable(ctx, u.store, u.dir)
	if err != nil {
		return err
	}
	for _, file := range earlier {
		p.Earlier = append(p.Earlier, &earlierFile{Name: file.Name})
	}
	if err := each(ctx, p.Earlier, u.noteVersion); err != nil {
		return err
	}
	// Checked last, this also shows that the versions are not a later job's.
	return each(ctx, p.Files, u.checkPending)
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

// carryOut removes no name that the new output has, but for the success marker, so a
// master that was slow cannot remove a new file. Those names are written over.
func (u *uploads) carryOut(ctx context.Context, p *publication) error {
	switch label, err := u.store.Label(ctx, u.dir.Join(SuccessMarker)); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil || strings.HasPrefix(label, u.markerLabel()):
		return err
	case label != p.Marker && !strings.HasPrefix(label, tombstoneLabel):
		return outputError(u.dir, ErrForeign)
	}
	taken := map[string]bool{fingerprintOf(p.Files...).fileName(): true}
	for _, file := range p.Files {
		taken[file.Name] = true
	}
	var markers, leftOver []*earlierFile
	replaced := map[storage.Path]bool{}
	for _, file := range p.Earlier {
		switch {
		case taken[file.Name]:
			replaced[u.dir.Join(file.Name)] = true
		case IsMarker(file.Name):
			markers = append(markers, file)
		default:
			leftOver = append(leftOver, file)
		}
	}
	err := u.removeAll(ctx, markers)
	if err == nil && len(markers) > 0 {
		err = u.checkNotUndone(ctx) // The earlier marker stays once there is a verdict, and then so must the files.
	}
	if err == nil {
		err = u.removeAll(ctx, leftOver)
	}
	if errors.Is(err, ErrNotBegun) {
		return outputError(u.dir, ErrLost)
	} else if err != nil {
		return err
	}
	return u.completeAll(ctx, p.Files, replaced)
}

func (u *uploads) checkNotUndone(ctx context.Context) error {
	verdict, err := u.store.Label(ctx, u.verdict())
	if verdict == undoneLabel {
		return outputError(u.dir, ErrLost)
	}
	return ignoreAbsence(err)
}

// restore finishes a publication that has begun, since an earlier output is no longer whole.
// If there is none, or it cannot be finished, it takes back the files that have appeared.
func (u *uploads) restore(ctx context.Context) (published bool, _ error) {
	p, err := u.storedPublication(ctx)
	if err != nil {
		return false, err
	}
	if p == nil {
		return false, u.takeBack(ctx)
	}
	err = u.unlessMarked(ctx, SuccessMarker, u.resume(ctx, p))
	if !errors.Is(err, ErrLost) && !errors.Is(err, ErrForeign) {
		return err == nil, err
	}
	if errors.Is(err, ErrForeign) && len(p.Earlier) > 0 {
		// With no whole output in its place, ours is the only one that can still be had.
		if marked, err := u.exists(ctx, u.dir.Join(SuccessMarker)); err != nil {
			return false, err
		} else if !marked {
			return false, alteredError{errors.New("something else has written there during the commit: move its files away")}
		}
	}
	return false, u.takeBack(ctx)
}
