package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/heddle/heddle/internal/storage"
)

// On S3, a table's new files appear beside the earlier ones, whose names they
// never have. Whoever first creates [uploads.verdict] decides whether the earlier
// files or the new ones are then removed.
//
// An uploadedChange is stored before any of that.
type uploadedChange struct {
	versioned
	Partitions []*replacedPartition `json:"partitions"`
	Added      []string             `json:"added"`
}

type replacedPartition struct {
	Name string `json:"name"`
	// Marker is its success marker, if it had one, and Earlier has its other files. Their names are those in the table.
	Marker  *earlierFile   `json:"marker"`
	Earlier []*earlierFile `json:"earlier"`
}

const partitionsRecord = "partitions"

func (u *uploads) storedChange(ctx context.Context) (*uploadedChange, error) {
	return loadRecord[uploadedChange](ctx, u.store, u.staging.Join(partitionsRecord))
}

func (u *uploads) changeTable(ctx context.Context, c tableChange) error {
	stored, err := u.storedChange(ctx)
	if err != nil {
		return err
	}
	if stored == nil {
		var refusal error
		if stored, refusal = u.beginChange(ctx, c); refusal != nil {
			// What we saw may have been the work of another master.
			if stored, err = u.storedChange(ctx); err != nil {
				return err
			} else if stored == nil {
				return u.unlessPresent(ctx, c.files, undoable(refusal))
			}
		}
	}
	verdict, err := u.store.Label(ctx, u.verdict())
	if errors.Is(err, fs.ErrNotExist) {
		if err := u.addFiles(ctx, c, stored.Partitions); err != nil {
			return undoable(err)
		}
		verdict, err = u.decide(ctx, wholeLabel)
	}
	switch {
	case err != nil:
		return err
	case verdict != wholeLabel:
		return outputError(u.dir, ErrLost)
	}
	err = u.finishChange(ctx, stored)
	if len(earlierFiles(stored.Partitions)) == 0 && !errors.Is(err, ErrLost) {
		return afterPublishing(err)
	}
	return err
}

func (u *uploads) beginChange(ctx context.Context, c tableChange) (*uploadedChange, error) {
	if err := u.checkRemovals(ctx); err != nil {
		return nil, err
	}
	if err := c.awaitOthers(ctx, u.store, u.dir, u.staging); err != nil {
		return nil, err
	}
	if err := c.checkLayout(ctx, u.store, u.dir); err != nil {
		return nil, err
	}
	partitions := make([]*replacedPartition, len(c.partitions))
	for i, name := range c.partitions {
		partitions[i] = &replacedPartition{Name: name}
	}
	if err := each(ctx, partitions, func(ctx context.Context, p *replacedPartition) error {
		return u.noteEarlier(ctx, p, c)
	}); err != nil {
		return nil, err
	}
	if err := each(ctx, append(earlierFiles(partitions), earlierMarkers(partitions)...), u.noteVersion); err != nil {
		return nil, err
	}
	// Checked last, this also shows that the earlier files are not a later job's.
	if err := each(ctx, c.files, u.checkPending); err != nil {
		return nil, err
	}
	change := &uploadedChange{Partitions: partitions}
	for _, file := range c.files {
		change.Added = append(change.Added, file.Name)
	}
	return change, storeRecord(ctx, u.store, u.staging.Join(partitionsRecord), change)
}

func (u *uploads) noteEarlier(ctx context.Context, p *replacedPartition, c tableChange) error {
	dir := u.dir.Join(p.Name)
	files, err := c.replaceable(ctx, u.store, dir, dir)
	for _, file := range files {
		switch earlier := (&earlierFile{Name: p.Name + "/" + file.Name}); {
		case c.tag.isOn(file):
			return outputError(dir, ErrLost) // unless another master has been here
		case file.Name == SuccessMarker:
			p.Marker = earlier
		default:
			p.Earlier = append(p.Earlier, earlier)
		}
	}
	return err
}

func earlierMarkers(partitions []*replacedPartition) (markers []*earlierFile) {
	for _, p := range partitions {
		if p.Marker != nil {
			markers = append(markers, p.Marker)
		}
	}
	return markers
}

func earlierFiles(partitions []*replacedPartition) (files []*earlierFile) {
	for _, p := range partitions {
		files = append(files, p.Earlier...)
	}
	return files
}

// unlessPresent drops refusal if all our files are in the table.
func (u *uploads) unlessPresent(ctx context.Context, files []File, refusal error) error {
	if len(files) == 0 {
		return refusal
	}
	return each(ctx, files, func(ctx context.Context, file File) error {
		if present, err := u.isPresent(ctx, file); present || err != nil {
			return err
		}
		return refusal
	})
}

func (u *uploads) isPresent(ctx context.Context, file File) (bool, error) {
	h, err := parseHandle(file)
	if err != nil {
		return false, err
	}
	return u.holds(ctx, u.dir.Join(file.Name), h.Staged)
}

func (u *uploads) addFiles(ctx context.Context, c tableChange, partitions []*replacedPartition) error {
	// If another master has cleaned up, the files show how the change ended.
	if err := u.removeAll(ctx, earlierMarkers(partitions)); err != nil && !errors.Is(err, ErrNotBegun) {
		return err
	}
	err := each(ctx, c.files, func(ctx context.Context, file File) error {
		if present, err := u.isPresent(ctx, file); present || err != nil {
			return err
		}
		return u.complete(ctx, file, storage.Upload{})
	})
	if err != nil {
		return err
	}
	return each(ctx, partitions, func(ctx context.Context, p *replacedPartition) error { return u.checkAlone(ctx, p, c.tag) })
}

// checkAlone keeps two jobs that replace one partition at once from both leaving their files in it.
func (u *uploads) checkAlone(ctx context.Context, p *replacedPartition, ours tag) error {
	files, err := filesIn(ctx, u.store, u.dir.Join(p.Name))
	earlier := map[string]bool{}
	for _, file := range p.Earlier {
		earlier[file.Name] = true
	}
	for _, file := range files {
		if name := p.Name + "/" + file.Name; !ours.isOn(file) && !dispensable(file.Name) && !earlier[name] {
			return outputError(u.dir.Join(name), ErrForeign)
		}
	}
	return err
}

// finishChange does not trust the verdict alone: a slow master can create it anew
// after its successor has undone the change and cleaned up.
func (u *uploads) finishChange(ctx context.Context, change *uploadedChange) error {
	open, err := u.exists(ctx, u.openMarker())
	if err != nil {
		return err
	}
	err = each(ctx, change.Added, func(ctx context.Context, name string) error {
		_, err := u.store.Label(ctx, u.dir.Join(name))
		if errors.Is(err, fs.ErrNotExist) {
			return outputError(u.dir.Join(name), ErrLost)
		}
		return err
	})
	if err != nil || !open {
		return err
	}
	switch err := u.removeAll(ctx, earlierFiles(change.Partitions)); {
	case errors.Is(err, ErrNotBegun): // Another master has finished meanwhile.
		return nil
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("the new files are in place, but the earlier ones are still beside them: %w", err)
	case err != nil:
		return err
	}
	if err := u.markPartitions(ctx, change.Partitions); err != nil {
		return afterPublishing(err)
	}
	return afterPublishing(u.markFolder(ctx, "."))
}

// markPartitions comes after the verdict, from which on no master starts to remove a marker.
func (u *uploads) markPartitions(ctx context.Context, partitions []*replacedPartition) error {
	if err := u.endTombstones(ctx); err != nil {
		return err
	}
	return each(ctx, partitions, func(ctx context.Context, p *replacedPartition) error { return u.markFolder(ctx, p.Name) })
}

func (u *uploads) markFolder(ctx context.Context, folder string) error {
	return u.markUnlessCleanedUp(ctx, path.Join(folder, SuccessMarker))
}

// restoreTable finishes a change that has the verdict, and otherwise puts back the markers.
// It follows restore, which has taken back the files.
func (u *uploads) restoreTable(ctx context.Context) (published bool, _ error) {
	stored, err := u.storedChange(ctx)
	if stored == nil {
		return false, err
	}
	verdict, err := u.decide(ctx, undoneLabel)
	if err != nil {
		return false, err
	}
	if verdict != wholeLabel {
		return false, u.markPartitions(ctx, slices.DeleteFunc(stored.Partitions, func(p *replacedPartition) bool { return p.Marker == nil }))
	}
	if err = u.finishChange(ctx, stored); errors.Is(err, ErrLost) {
		return false, nil
	}
	return err == nil || errors.Is(err, ErrPublished), err
}
