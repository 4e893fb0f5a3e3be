package commit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/storage"
)

// A Recovery says how one application's commit was ended.
type Recovery struct {
	Application string
	Published   bool
}

// Recover ends the commits to dir that broke off, as [Output.End] does. Jobs that have not begun to commit are left alone.
func Recover(ctx context.Context, store storage.Store, dir storage.Path) (ended []Recovery, _ error) {
	applications, err := interrupted(ctx, store, dir)
	for _, application := range applications {
		output, err := NewIn(store, dir, application, Options{})
		if err != nil {
			return ended, err
		}
		published, err := output.End(ctx)
		if err != nil {
			return ended, fmt.Errorf("the commit of %s: %w", application, err)
		}
		ended = append(ended, Recovery{application, published})
	}
	return ended, err
}

func recoveryAdvice(application string, dir storage.Path) string {
	return fmt.Sprintf("%s has not finished its commit there: if that job has ended, run heddle fs recover %s", application, dir)
}

// checkUndisturbed refuses an output that an earlier job's requests could still change: its uploads are not aborted
// yet, or the server ignores conditions. A change of a table counts only if it conflicts.
func (u *uploads) checkUndisturbed(ctx context.Context, conflicts func(*uploadedChange) bool) error {
	notes, err := u.store.List(ctx, removalNotes(u.dir))
	for _, note := range notes {
		if safe := note.ModTime.Add(storage.InFlightFor); time.Now().Before(safe) {
			return outputError(u.dir, fmt.Errorf("%w: its server ignores If-Match, and has not answered a request to remove a file there: "+
				"choose another output, or wait until %s", ErrInFlight, safe.Local().Format(time.TimeOnly)))
		}
		err = errors.Join(err, u.store.RemoveFile(ctx, note.Path))
	}
	if ignoreAbsence(err) != nil {
		return err
	}
	applications, err := interrupted(ctx, u.store, u.dir)
	for _, application := range applications {
		other := &uploads{store: u.store, dir: u.dir, staging: hiddenSibling(u.dir, application)}
		// A record may arrive late, after its application has cleaned up.
		if open, err := other.exists(ctx, other.openMarker()); err != nil {
			return err
		} else if !open || other.staging == u.staging {
			continue
		}
		change, err := other.storedChange(ctx)
		whole, statErr := other.exists(ctx, other.staging.Join(publicationRecord))
		if err := errors.Join(err, statErr); err != nil {
			return err
		}
		if whole || change != nil && conflicts(change) {
			return outputError(u.dir, fmt.Errorf("%w: %s", ErrInFlight, recoveryAdvice(application, u.dir)))
		}
	}
	return err
}

// interrupted returns the applications whose staging shows that they have begun to change dir.
func interrupted(ctx context.Context, store storage.Store, dir storage.Path) (applications []string, _ error) {
	before, after, _ := strings.Cut(hiddenSibling(dir, "*").Base(), "*")
	siblings, err := folders(ctx, store, dir.Dir(), before)
	if err != nil {
		return nil, ignoreAbsence(err)
	}
	for _, name := range siblings {
		if !strings.HasSuffix(name[len(before):], after) {
			continue
		}
		for _, sign := range []string{publicationRecord, partitionsRecord, movesRecord, earlierOutput} {
			if begun, err := storage.Exists(ctx, store, dir.Dir().Join(name).Join(sign)); err != nil {
				return nil, err
			} else if begun {
				applications = append(applications, name[len(before):len(name)-len(after)])
				break
			}
		}
	}
	return applications, nil
}

func folders(ctx context.Context, store storage.Store, dir storage.Path, prefix string) (names []string, _ error) {
	if uploader, ok := store.(storage.Uploader); ok {
		return uploader.Folders(ctx, dir, prefix)
	}
	entries, err := store.List(ctx, dir)
	for _, entry := range entries {
		if entry.IsDir() && strings.HasPrefix(entry.Path.Base(), prefix) {
			names = append(names, entry.Path.Base())
		}
	}
	return names, err
}
