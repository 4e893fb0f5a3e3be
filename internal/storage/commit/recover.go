package commit

import (
	"context"
	"errors"
	"strings"

	"github.com/heddle/heddle/internal/storage"
)

// Recover ends the commits to dir that broke off, and returns the names of their applications.
// Each is finished or undone, as by [Output.Discard]. Jobs that have not begun to commit are left alone.
func Recover(ctx context.Context, store storage.Store, dir storage.Path) ([]string, error) {
	applications, err := interrupted(ctx, store, dir)
	for _, application := range applications {
		output, failure := NewIn(store, dir, application, Options{})
		if failure == nil {
			failure = output.Discard(ctx)
		}
		err = errors.Join(err, failure)
	}
	return applications, err
}

// interrupted returns the applications whose staging shows that they have begun to change dir.
func interrupted(ctx context.Context, store storage.Store, dir storage.Path) (applications []string, _ error) {
	before, after, _ := strings.Cut(hiddenSibling(dir, "*").Base(), "*")
	siblings, err := store.List(ctx, dir.Dir())
	if err != nil {
		return nil, ignoreAbsence(err)
	}
	for _, sibling := range siblings {
		name := sibling.Path.Base()
		if !sibling.IsDir() || !strings.HasPrefix(name, before) || !strings.HasSuffix(name[len(before):], after) {
			continue
		}
		for _, sign := range []string{publicationRecord, partitionsRecord, movesRecord, earlierOutput} {
			if begun, err := storage.Exists(ctx, store, sibling.Path.Join(sign)); err != nil {
				return nil, err
			} else if begun {
				applications = append(applications, name[len(before):len(name)-len(after)])
				break
			}
		}
	}
	return applications, nil
}
