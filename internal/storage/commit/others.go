package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/storage"
)

// An otherCommit is one that another application has begun and not cleaned up after. It may
// be under way, or have broken off.
type otherCommit struct {
	application string
	// whole says that it creates or overwrites the whole output.
	whole bool
	// written and replaced are partitions. The top of the table is "".
	written, replaced []string
}

func (c otherCommit) refusal(dir storage.Path) error {
	return outputError(dir, fmt.Errorf("%w: %s", ErrInFlight, recoveryAdvice(c.application, dir)))
}

func overlap(a, b []string) bool {
	in := map[string]bool{}
	for _, name := range a {
		in[name] = true
	}
	return slices.ContainsFunc(b, func(name string) bool { return in[name] })
}

// otherCommits leaves out the one whose staging is own.
func otherCommits(ctx context.Context, store storage.Store, dir, own storage.Path) (others []otherCommit, _ error) {
	applications, err := interrupted(ctx, store, dir)
	if errors.Is(err, fs.ErrPermission) { // A folder may let a user write and not list.
		err = nil
	}
	for _, application := range applications {
		if staging := hiddenSibling(dir, application); staging != own {
			other := otherCommit{application: application}
			if _, flat := store.(storage.Uploader); flat {
				err = errors.Join(err, other.loadUploads(ctx, store, staging))
			} else {
				err = errors.Join(err, other.loadMoves(ctx, store, staging))
			}
			others = append(others, other)
		}
	}
	return others, err
}

func (c *otherCommit) loadUploads(ctx context.Context, store storage.Store, staging storage.Path) (err error) {
	// A record may arrive late, after its application has cleaned up.
	if open, err := storage.Exists(ctx, store, (&uploads{staging: staging}).openMarker()); !open {
		return err
	}
	change, err := loadRecord[uploadedChange](ctx, store, staging.Join(partitionsRecord))
	if err != nil {
		return err
	}
	if change == nil {
		c.whole, err = storage.Exists(ctx, store, staging.Join(publicationRecord))
		return err
	}
	for _, name := range change.Added {
		c.written = append(c.written, partitionOf(name))
	}
	for _, partition := range change.Partitions {
		c.replaced = append(c.replaced, partition.Name)
	}
	return nil
}

func (c *otherCommit) loadMoves(ctx context.Context, store storage.Store, staging storage.Path) error {
	record, err := loadRecord[moves](ctx, store, staging.Join(movesRecord))
	if errors.Is(err, fs.ErrPermission) { // Another user's commit is no retry of ours.
		return nil
	} else if record == nil {
		return err
	}
	for _, m := range record.Moves {
		if name := string(m.Name); m.Partition {
			c.written, c.replaced = append(c.written, name), append(c.replaced, name)
		} else {
			c.written = append(c.written, partitionOf(name))
		}
	}
	return nil
}

// awaitOthers refuses a change of partitions that another commit has changed in part. If that
// one has broken off, this is likely its retry, and would add its rows a second time.
func (c tableChange) awaitOthers(ctx context.Context, store storage.Store, table, own storage.Path) (err error) {
	var written []string
	for _, file := range c.files {
		if !dispensable(file.Name) {
			written = append(written, partitionOf(file.Name))
		}
	}
	waiting, cancel := context.WithTimeout(ctx, c.options.OthersTimeout)
	defer cancel()
	retry.Until(waiting, retry.Doubling(50*time.Millisecond, time.Second), 0, func() bool {
		var others []otherCommit
		if others, err = otherCommits(ctx, store, table, own); err != nil {
			return true
		}
		for _, other := range others {
			if other.whole || overlap(written, other.written) {
				err = other.refusal(table)
				return other.whole || overlap(c.partitions, other.written) || overlap(written, other.replaced)
			}
		}
		return true
	})
	return err
}

// checkUndisturbed refuses an output that an earlier job's requests could still change: its uploads
// are not aborted yet, or the server ignores conditions. Changes of one table are left to awaitOthers.
func (u *uploads) checkUndisturbed(ctx context.Context, mode Mode) error {
	if err := u.checkRemovals(ctx); err != nil {
		return err
	}
	others, err := otherCommits(ctx, u.store, u.dir, u.staging)
	for _, other := range others {
		if other.whole || len(other.written) > 0 && !mode.ChangesTable() {
			return other.refusal(u.dir)
		}
	}
	return err
}

func (u *uploads) checkRemovals(ctx context.Context) error {
	notes, err := u.store.List(ctx, removalNotes(u.dir))
	for _, note := range notes {
		if safe := note.ModTime.Add(storage.InFlightFor); time.Now().Before(safe) {
			return outputError(u.dir, fmt.Errorf("%w: its server ignores If-Match, and has not answered a request to remove a file there: "+
				"choose another output, or wait until %s", ErrInFlight, safe.Local().Format(time.TimeOnly)))
		}
		err = errors.Join(err, u.store.RemoveFile(ctx, note.Path))
	}
	return ignoreAbsence(err)
}

// CheckReadable refuses input files on S3 that may be a mixture of old and new, because a commit
// is replacing them, has broken off or has lost an upload. A reader who may not see the commit's records is not refused.
func CheckReadable(ctx context.Context, store storage.Uploader, files []storage.Path) error {
	read := map[storage.Path][]string{}
	for _, file := range files {
		table, partition := file.Dir(), ""
		for keyOf(table.Base()) != "" {
			table, partition = table.Dir(), path.Join(table.Base(), partition)
		}
		if known := read[table]; !table.IsRoot() && (len(known) == 0 || known[len(known)-1] != partition) {
			read[table] = append(known, partition)
		}
	}
	return each(ctx, slices.Collect(maps.Keys(read)), func(ctx context.Context, table storage.Path) error {
		others, err := otherCommits(ctx, store, table, storage.Path{})
		for _, other := range others {
			mixed := overlap(read[table], other.replaced)
			if other.whole { // A marked output is whole, though its job may still be cleaning up.
				marked, _ := storage.Exists(ctx, store, table.Join(SuccessMarker))
				mixed = !marked
			}
			if mixed {
				return fmt.Errorf("the input %s may be a mixture of old and new files: %s", table, recoveryAdvice(other.application, table))
			}
		}
		if err == nil {
			err = checkNotIncomplete(ctx, store, table)
		}
		if errors.Is(err, fs.ErrPermission) {
			return nil
		}
		return err
	})
}
