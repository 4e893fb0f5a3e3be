package commit

import (
	"context"
	"errors"
	"strings"

	"github.com/heddle/heddle/internal/storage"
)

func (u *uploads) discard(ctx context.Context) error {
	if err := u.store.RemoveFile(ctx, u.openMarker()); err != nil {
		return err
	}
	if err := u.eachRecord(ctx, u.records(), u.endUpload); err != nil {
		return err
	}
	if err := u.endTombstones(ctx); err != nil {
		return err
	}
	// The records go first: without the verdict, they would have the output's files taken back.
	if err := u.store.RemoveAll(ctx, u.records()); err != nil {
		return err
	}
	return u.store.RemoveAll(ctx, u.staging)
}

// eachRecord visits the uploads that dir has records of.
func (u *uploads) eachRecord(ctx context.Context, dir storage.Path, visit func(context.Context, storage.Path, *uploadRecord) error) error {
	records, err := u.store.List(ctx, dir)
	if err != nil {
		return ignoreAbsence(err)
	}
	return each(ctx, records, func(ctx context.Context, info storage.Info) error {
		r, err := loadRecord[uploadRecord](ctx, u.store, info.Path)
		if r == nil {
			return err
		}
		if err := checkInside(r.Name); err != nil {
			return storage.PathError("read", info.Path, err)
		}
		return visit(ctx, info.Path, r)
	})
}

// endUpload aborts an upload that has not become a file.
func (u *uploads) endUpload(ctx context.Context, at storage.Path, r *uploadRecord) error {
	upload := u.uploadOf(r)
	// SeaweedFS may still list a completed upload, and aborting it frees the file's data.
	if ours, err := u.holds(ctx, upload.Path, at.Base()); ours || err != nil && !errors.Is(err, ErrForeign) {
		return err
	}
	return u.store.AbortUpload(ctx, upload)
}

// takeBack removes the tasks' files that have appeared, unless the verdict keeps them.
func (u *uploads) takeBack(ctx context.Context) error {
	if verdict, err := u.decide(ctx, undoneLabel); err != nil || verdict == wholeLabel {
		return err
	}
	return u.eachRecord(ctx, u.records(), func(ctx context.Context, at storage.Path, r *uploadRecord) error {
		if r.Kept || strings.HasPrefix(at.Base(), u.markerLabel()) {
			return nil
		}
		if err := u.store.AbortUpload(ctx, u.uploadOf(r)); err != nil {
			return err
		}
		file, err := u.fileLabelled(ctx, r.Name, at.Base())
		if file != nil {
			err = u.remove(ctx, file)
		}
		if errors.Is(err, ErrNotBegun) { // Another master has taken all back, so the file is a later job's.
			return nil
		} else if err != nil {
			return err
		}
		return u.store.RemoveFile(ctx, at)
	})
}

// fileLabelled returns the output's file of that name, or nil unless it has the label.
func (u *uploads) fileLabelled(ctx context.Context, name, label string) (*earlierFile, error) {
	file := &earlierFile{Name: name}
	if err := u.noteVersion(ctx, file); err != nil {
		return nil, ignoreAbsence(err)
	}
	switch ours, err := u.holds(ctx, u.dir.Join(name), label); {
	case ours:
		return file, nil
	case errors.Is(err, ErrForeign):
		return nil, nil
	default:
		return nil, err
	}
}
