package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/heddle/heddle/internal/storage"
)

// On S3, a table's new files appear beside the earlier ones, whose names they
// never have. Until [uploads.whole] is written, removing them undoes the change.
// After that the earlier files are removed.
//
// The partitions to replace are stored before any of that.
type replacedPartition struct {
	Name   string `json:"name"`
	Marked bool   `json:"marked"`
	// Earlier has its files but for the success marker, by their names in the table.
	Earlier []*earlierFile `json:"earlier"`
}

func (u *uploads) partitionsRecord() storage.Path { return u.staging.Join("partitions") }

func (u *uploads) storedPartitions(ctx context.Context) (*[]*replacedPartition, error) {
	return loadRecord[[]*replacedPartition](ctx, u.store, u.partitionsRecord())
}

func (u *uploads) changeTable(ctx context.Context, c tableChange) error {
	stored, err := u.storedPartitions(ctx)
	if err != nil {
		return err
	}
	if stored == nil {
		partitions, refusal := u.beginChange(ctx, c)
		stored = &partitions
		if refusal != nil {
			// What we saw may have been the work of another master.
			if stored, err = u.storedPartitions(ctx); err != nil {
				return err
			} else if stored == nil {
				return u.unlessPresent(ctx, c.files, undoable(refusal))
			}
		}
	}
	whole, err := u.exists(ctx, u.whole())
	if err == nil && !whole {
		err = undoable(u.addFiles(ctx, c, *stored))
	}
	if err != nil {
		return err
	}
	return u.finishChange(ctx, *stored)
}

func (u *uploads) beginChange(ctx context.Context, c tableChange) ([]*replacedPartition, error) {
	if err := c.checkLayout(ctx, u.store, u.dir); err != nil {
		return nil, err
	}
	partitions := make([]*replacedPartition, len(c.partitions))
	for i, name := range c.partitions {
		partitions[i] = &replacedPartition{Name: name}
	}
	if err := each(ctx, partitions, func(ctx context.Context, p *replacedPartition) error {
		return u.noteEarlier(ctx, p, c.tag)
	}); err != nil {
		return nil, err
	}
	if err := each(ctx, earlierFiles(partitions), u.noteVersion); err != nil {
		return nil, err
	}
	// Checked last, this also shows that the earlier files are not a later job's.
	if err := each(ctx, c.files, u.checkPending); err != nil {
		return nil, err
	}
	return partitions, storeRecord(ctx, u.store, u.partitionsRecord(), partitions)
}

func (u *uploads) noteEarlier(ctx context.Context, p *replacedPartition, ours tag) error {
	files, err := replaceablePartition(ctx, u.store, u.dir.Join(p.Name))
	for _, file := range files {
		switch {
		case ours.isOn(file):
			return outputError(u.dir.Join(p.Name), ErrLost) // unless another master has been here
		case file.Name == SuccessMarker:
			p.Marked = true
		default:
			p.Earlier = append(p.Earlier, &earlierFile{Name: p.Name + "/" + file.Name})
		}
	}
	return err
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
	err := each(ctx, partitions, func(ctx context.Context, p *replacedPartition) error {
		return u.store.RemoveFile(ctx, u.dir.Join(p.Name).Join(SuccessMarker))
	})
	if err != nil {
		return err
	}
	err = each(ctx, c.files, func(ctx context.Context, file File) error {
		if present, err := u.isPresent(ctx, file); present || err != nil {
			return err
		}
		return u.complete(ctx, file, false)
	})
	if err != nil {
		return err
	}
	if err := each(ctx, partitions, func(ctx context.Context, p *replacedPartition) error { return u.checkAlone(ctx, p, c.tag) }); err != nil {
		return err
	}
	return storage.WriteFile(ctx, u.store, u.whole(), nil)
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

func (u *uploads) finishChange(ctx context.Context, partitions []*replacedPartition) error {
	err := each(ctx, earlierFiles(partitions), func(ctx context.Context, file *earlierFile) error {
		return u.store.RemoveVersion(ctx, u.dir.Join(file.Name), file.Version)
	})
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("the new files are in place, but the earlier ones that %s lists are still beside them: %w", u.partitionsRecord(), err)
	} else if err != nil {
		return err
	}
	if err := u.markPartitions(ctx, partitions); err != nil {
		return err
	}
	return u.store.PutLabelled(ctx, u.dir.Join(SuccessMarker), u.staging.Base(), nil)
}

func (u *uploads) markPartitions(ctx context.Context, partitions []*replacedPartition) error {
	return each(ctx, partitions, func(ctx context.Context, p *replacedPartition) error {
		return u.store.PutLabelled(ctx, u.dir.Join(p.Name).Join(SuccessMarker), u.staging.Base(), nil)
	})
}

// restoreTable finishes a change whose files have all appeared, and undoes any other.
func (u *uploads) restoreTable(ctx context.Context) error {
	stored, err := u.storedPartitions(ctx)
	if stored == nil {
		return err
	}
	if whole, err := u.exists(ctx, u.whole()); err != nil {
		return err
	} else if whole {
		return u.finishChange(ctx, *stored)
	}
	if err := u.endUploads(ctx); err != nil {
		return err
	}
	return u.markPartitions(ctx, slices.DeleteFunc(*stored, func(p *replacedPartition) bool { return !p.Marked }))
}
