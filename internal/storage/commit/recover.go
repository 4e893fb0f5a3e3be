package commit

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/heddle/heddle/internal/storage"
)

// A Recovery says how one application's commit was ended.
type Recovery struct {
	Application string
	Published   bool
}

// Recover ends the commits to dir that broke off, as [Output.End] does. Jobs that have not begun to commit are left alone.
// It fails with [ErrHalfReplaced] if dir is left with neither the earlier output nor a new one.
func Recover(ctx context.Context, store storage.Store, dir storage.Path) (ended []Recovery, _ error) {
	applications, err := interrupted(ctx, store, dir)
	if err != nil {
		err = fmt.Errorf("look for unfinished commits: %w", err)
	}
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
	if uploader, flat := store.(storage.Uploader); flat && err == nil {
		if err := checkNotIncomplete(ctx, uploader, dir); err != nil {
			// What was not published may not have been undone either.
			return slices.DeleteFunc(ended, func(r Recovery) bool { return !r.Published }), err
		}
	}
	return ended, err
}

func recoveryAdvice(application string, dir storage.Path) string {
	return fmt.Sprintf("%s has not finished its commit there: if that job has ended, run heddle fs recover %s", application, dir)
}

// interrupted returns the applications whose staging shows that they have begun to change dir.
// If it may not look everywhere, it returns those that it has found, with [fs.ErrPermission].
func interrupted(ctx context.Context, store storage.Store, dir storage.Path) (applications []string, denial error) {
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
			if begun, err := storage.Exists(ctx, store, dir.Dir().Join(name).Join(sign)); errors.Is(err, fs.ErrPermission) {
				denial = err
			} else if err != nil {
				return nil, err
			} else if begun {
				applications = append(applications, name[len(before):len(name)-len(after)])
				break
			}
		}
	}
	return applications, denial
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
