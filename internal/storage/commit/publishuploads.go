package commit

import (
	"context"
	"errors"
	"io/fs"
	"strings"

	"github.com/heddle/heddle/internal/storage"
)

// A publication is stored on S3 before the output is touched. It holds all
// that anyone needs to finish, since a file that has been replaced cannot be put back.
type publication struct {
	versioned
	// Earlier has the files that may be removed or written over.
	Earlier []*earlierFile `json:"earlier"`
	// Marker is the label of their success marker. A later job's has another.
	Marker string `json:"marker"`
	Files  []File `json:"files"`
}

const publicationRecord = "replacing"

// incompleteMarker lies in the output itself, so that it goes when the user removes that.
const incompleteMarker = "_HEDDLE_INCOMPLETE"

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
			return u.outcome(ctx, u.carryOut(ctx, p))
		}
		// What we saw may have been the work of another master.
		if p, _ = u.storedPublication(ctx); p == nil {
			return u.unlessMarked(ctx, SuccessMarker, err)
		}
	}
	return u.outcome(ctx, u.resume(ctx, p))
}

// outcome is what err means for a master that has tried to publish.
func (u *uploads) outcome(ctx context.Context, err error) error {
	if err = u.unlessMarked(ctx, SuccessMarker, err); !errors.Is(err, ErrLost) {
		return err
	}
	replacing, failure := u.isReplacing(ctx)
	if replacing {
		failure = u.checkStillMarked(ctx)
	}
	return errors.Join(err, failure)
}

// isReplacing reports whether the application has begun to replace an earlier output, and has not
// succeeded. Its record alone does not show that, since one may arrive late or outlast a success.
func (u *uploads) isReplacing(ctx context.Context) (bool, error) {
	if p, err := u.storedPublication(ctx); p == nil || len(p.Earlier) == 0 {
		return false, err
	}
	if open, err := u.exists(ctx, u.openMarker()); open || err != nil {
		return open, err
	}
	verdict, err := u.store.Label(ctx, u.verdict())
	return verdict == undoneLabel, ignoreAbsence(err)
}

func (u *uploads) checkStillMarked(ctx context.Context) error {
	label, err := u.store.Label(ctx, u.dir.Join(SuccessMarker))
	if errors.Is(err, fs.ErrNotExist) || strings.HasPrefix(label, tombstoneLabel) {
		return outputError(u.dir, ErrHalfReplaced)
	}
	return err
}

// resume is carryOut for a record from some time ago. If an upload has been lost
// since, it removes no more of the earlier output.
func (u *uploads) resume(ctx context.Context, p *publication) error {
	if err := u.checkNotUndone(ctx); err != nil {
		return err
	}
	if len(p.Earlier) > 0 {
		if err := each(ctx, p.Files, u.checkPendingOrPresent); err != nil {
			return err
		}
	}
	return u.carryOut(ctx, p)
}

// checkPendingOrPresent looks for the file last, since another master may be completing its upload.
func (u *uploads) checkPendingOrPresent(ctx context.Context, file File) error {
	loss := u.checkPending(ctx, file)
	if !errors.Is(loss, ErrLost) {
		return loss
	}
	if present, err := u.isPresent(ctx, file); present || err != nil && !errors.Is(err, ErrForeign) {
		return err
	}
	return loss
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
	var markers, fingerprints, leftOver []*earlierFile
	replaced := map[storage.Path]bool{}
	for _, file := range p.Earlier {
		switch {
		case taken[file.Name]:
			replaced[u.dir.Join(file.Name)] = true
		case file.Name == SuccessMarker:
			markers = append(markers, file)
		case IsMarker(file.Name):
			fingerprints = append(fingerprints, file)
		default:
			leftOver = append(leftOver, file)
		}
	}
	err := u.removeAll(ctx, markers)
	if err == nil && len(markers) > 0 {
		err = u.checkNotUndone(ctx) // The earlier marker stays once there is a verdict, and then so must the files.
	}
	if err == nil {
		err = u.removeAll(ctx, fingerprints)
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

// checkNotUndone looks for openMarker last, since a clean-up removes that first and the verdict after it.
func (u *uploads) checkNotUndone(ctx context.Context) error {
	verdict, err := u.store.Label(ctx, u.verdict())
	if ignoreAbsence(err) != nil {
		return err
	}
	if open, err := u.exists(ctx, u.openMarker()); err != nil || open && verdict != undoneLabel {
		return err
	}
	return outputError(u.dir, ErrLost)
}

// restore finishes a publication that has begun, since an earlier output may no longer be whole.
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
	if err := u.takeBack(ctx); err != nil || len(p.Earlier) == 0 {
		return false, err
	}
	return false, u.markIfIncomplete(ctx)
}

// markIfIncomplete keeps jobs from reading what is left of an earlier output, once the records are gone.
func (u *uploads) markIfIncomplete(ctx context.Context) error {
	if verdict, err := u.store.Label(ctx, u.verdict()); verdict != undoneLabel {
		return ignoreAbsence(err)
	}
	if err := u.endTombstones(ctx); err != nil { // A late one could still take the earlier marker.
		return err
	}
	if marked, err := u.exists(ctx, u.dir.Join(SuccessMarker)); marked || err != nil {
		return err
	}
	return u.markUnlessCleanedUp(ctx, incompleteMarker)
}

// checkNotIncomplete fails with [ErrHalfReplaced] if dir has the incompleteMarker.
func checkNotIncomplete(ctx context.Context, store storage.Uploader, dir storage.Path) error {
	if _, err := store.Label(ctx, dir.Join(incompleteMarker)); err != nil {
		return ignoreAbsence(err)
	}
	return outputError(dir, ErrHalfReplaced)
}
