package commit

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"path"
	"strings"

	"github.com/heddle/heddle/internal/storage"
)

// A request to S3 may arrive after its job has ended, and S3 cannot block it. A
// condition on the ETag does not make a late removal harmless, since a later job
// may have written the same bytes under the same name: every _SUCCESS is empty.
//
// So a file is removed in two steps. An upload replaces it with a tombstone, a few
// random bytes, and the tombstone is removed by its ETag. The upload is aborted when
// the job ends, and no other file ever has that ETag.
//
// Job 1 removes part-7, and either request is held up until job 2 has written part-7
// again. The first then finds no upload to complete. The second finds another ETag.
const tombstoneLabel = "tombstone-"

func (u *uploads) tombstones() storage.Path { return u.staging.Join("tombstones") }

// An earlierFile is one that a commit may remove or write over.
type earlierFile struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// noteVersion asks for the file, since some servers list another ETag than they check.
func (u *uploads) noteVersion(ctx context.Context, file *earlierFile) error {
	info, err := u.store.Stat(ctx, u.dir.Join(file.Name))
	file.Version = info.Version
	return err
}

// removeAll also ends slow masters' tombstones for those names and for success markers, so that the names can be used again.
//
// It spares a faster master's tombstone for a file that is still there. SeaweedFS revives an upload that is
// aborted while a part arrives, without its label, and nobody would know the completed file for a tombstone.
func (u *uploads) removeAll(ctx context.Context, files []*earlierFile) error {
	if len(files) == 0 {
		return nil
	}
	if err := each(ctx, files, u.remove); err != nil {
		return err
	}
	removed := map[string]bool{}
	for _, file := range files {
		removed[file.Name] = true
	}
	return u.eachRecord(ctx, u.tombstones(), func(ctx context.Context, at storage.Path, r *uploadRecord) error {
		if !removed[r.Name] && path.Base(r.Name) != SuccessMarker {
			return nil
		}
		return u.endTombstone(ctx, at, r)
	})
}

func (u *uploads) remove(ctx context.Context, file *earlierFile) error {
	if taggedName().MatchString(path.Base(file.Name)) { // No other job uses the name.
		return u.store.RemoveVersion(ctx, u.dir.Join(file.Name), file.Version)
	}
	const tries = 10 // A slow master's endTombstones may abort ours.
	var failure error
	for range tries {
		if present, err := u.isStillThere(ctx, file); !present {
			return err
		}
		if failure = u.removeByTombstone(ctx, file); !isEnded(failure) && !errors.Is(failure, fs.ErrExist) {
			break
		}
	}
	return failure
}

func (u *uploads) removeByTombstone(ctx context.Context, file *earlierFile) error {
	at, r := u.tombstones().Join(tombstoneLabel+rand.Text()), &uploadRecord{Name: file.Name}
	tombstone, err := u.upload(ctx, at, r, strings.NewReader("This file is being removed: "+at.Base()+"\n"))
	if err != nil {
		return err
	}
	// Checked after the record is written, so a master that goes on to use the name has seen the record.
	present, err := u.isStillThere(ctx, file)
	if present {
		err = u.complete(ctx, tombstone, storage.Upload{Replaces: true, Version: file.Version})
	}
	if err == nil {
		err = u.endTombstone(ctx, at, r)
	}
	if err != nil {
		return err
	}
	return u.store.RemoveFile(ctx, at)
}

// isStillThere tells an earlier marker from ours, which has the same ETag, by the verdict that comes before ours.
func (u *uploads) isStillThere(ctx context.Context, file *earlierFile) (bool, error) {
	info, err := u.store.Stat(ctx, u.dir.Join(file.Name))
	if err != nil || info.IsDir() || info.Version != file.Version {
		return false, ignoreAbsence(err)
	}
	if path.Base(file.Name) != SuccessMarker {
		return true, nil
	}
	decided, err := u.exists(ctx, u.verdict())
	return !decided && err == nil, err
}

func (u *uploads) endTombstones(ctx context.Context) error {
	return u.eachRecord(ctx, u.tombstones(), u.endTombstone)
}

func (u *uploads) endTombstone(ctx context.Context, at storage.Path, r *uploadRecord) error {
	if err := u.store.AbortUpload(ctx, u.uploadOf(r)); err != nil {
		return err
	}
	tombstone, err := u.fileLabelled(ctx, r.Name, at.Base())
	if tombstone == nil {
		return err
	}
	switch checks, err := u.store.ChecksVersions(ctx, u.staging); {
	case err != nil:
		return err
	case checks:
		return u.store.RemoveVersion(ctx, u.dir.Join(r.Name), tombstone.Version)
	}
	return u.store.RemoveNoted(ctx, u.dir.Join(r.Name), tombstone.Version, removalNotes(u.dir).Join(rand.Text()))
}

// removalNotes has a file for each removal in dir that a server which ignores conditions has not answered.
func removalNotes(dir storage.Path) storage.Path { return hiddenSibling(dir, "removing") }
