package fsshell

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/storage"
)

// The trash is Hadoop's, so that a NameNode empties it in time. What is removed
// goes to .Trash/Current in the user's home, under its whole path. Now and then
// Current is renamed to the local time, which makes it a checkpoint, and
// checkpoints older than fs.trash.interval are deleted.
const (
	trashName        = ".Trash"
	currentName      = "Current"
	checkpointLayout = "060102150405"
)

// trash moves e to the trash, if there is one and e is not in it.
func (s *Shell) trash(ctx context.Context, e Entry) (moved bool, err error) {
	if interval, err := s.Stores.TrashInterval(ctx, e.Path); interval <= 0 || err != nil {
		return false, err
	}
	home, err := s.Stores.Home(e.Path)
	if err != nil {
		return false, err
	}
	trash := home.Join(trashName)
	if trash.Contains(e.Path) {
		return false, nil
	}
	if e.Path.Contains(trash) {
		return false, errors.New("it holds the trash")
	}
	// Something removed earlier may have the name, or that of a parent.
	stamp := fmt.Sprint(time.Now().UnixMilli())
	place := trash.Join(currentName)
	for element := range strings.SplitSeq(e.Path.Dir().Name(), "/") {
		if info, err := s.Stores.Stat(ctx, place.Join(element)); err == nil && !info.IsDir() {
			element += stamp
		}
		place = place.Join(element)
	}
	if err := s.makePrivate(ctx, place); err != nil {
		return false, err
	}
	to := place.Join(e.Path.Base())
	if taken, _ := storage.Exists(ctx, s.Stores, to); taken { // if it cannot be told, the rename fails too
		to = place.Join(e.Path.Base() + stamp)
	}
	rename := s.Stores.Rename
	if store, ok := storeAs[storage.Trasher](s, e); ok {
		rename = store.RenameToTrash
	}
	if err := rename(ctx, e.Path, to); err != nil {
		return false, err
	}
	fmt.Fprintf(s.Stderr, "Moved: '%s' to trash at: %s\n", display(e.Name), to)
	return true, nil
}

// makePrivate makes dir and its missing parents, for their owner alone.
func (s *Shell) makePrivate(ctx context.Context, dir storage.Path) error {
	if exists, err := storage.Exists(ctx, s.Stores, dir); exists || err != nil || dir.IsRoot() {
		return err
	}
	if err := s.makePrivate(ctx, dir.Dir()); err != nil {
		return err
	}
	if err := s.Stores.Mkdir(ctx, dir); err != nil {
		return err
	}
	return s.setMode(ctx, Entry{Info: storage.Info{Path: dir}}, 0o700)
}

// rootOf reads a store's name as -fs takes it. An empty one is the default store's.
func rootOf(store string) string {
	switch {
	case store == "":
		return "/"
	case store == "local":
		return "file:///"
	case !storage.HasScheme(store):
		return "hdfs://" + store // as a path, it would lie in the default store
	}
	return store
}

// expunge deletes the old checkpoints of the user's trash in a store, and makes
// a new one. With all, it deletes that and the young ones too.
func (s *Shell) expunge(ctx context.Context, store string, all bool) error {
	root, err := s.Parse(rootOf(store))
	if err != nil {
		return err
	}
	interval, err := s.Stores.TrashInterval(ctx, root)
	if err != nil {
		return err
	}
	home, err := s.Stores.Home(root)
	if err != nil {
		return err
	}
	entries, err := s.Stores.List(ctx, home.Join(trashName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	now := time.Now()
	for _, e := range entries {
		made, isCheckpoint := checkpointTime(e.Path.Base())
		switch isCurrent := e.Path.Base() == currentName; {
		case !isCurrent && !isCheckpoint:
			s.warn("`%s' is no checkpoint, and is left alone", e.Path)
		case all || isCheckpoint && now.Sub(made) > interval:
			s.check(e.Path.String(), s.Stores.RemoveAll(ctx, e.Path))
		case isCurrent:
			s.check(e.Path.String(), s.checkpoint(ctx, e.Path, now))
		}
	}
	return err
}

func (s *Shell) checkpoint(ctx context.Context, current storage.Path, now time.Time) error {
	name := now.Format(checkpointLayout)
	err := s.Stores.Rename(ctx, current, current.Dir().Join(name))
	for try := 1; errors.Is(err, fs.ErrExist); try++ {
		err = s.Stores.Rename(ctx, current, current.Dir().Join(fmt.Sprint(name, "-", try)))
	}
	return err
}

// checkpointTime also reads the names of old releases, which have no seconds.
func checkpointTime(name string) (time.Time, bool) {
	match := regexp.MustCompile(`^(\d{10}|\d{12})(-\d+)?$`).FindStringSubmatch(name)
	if match == nil {
		return time.Time{}, false
	}
	made, err := time.ParseInLocation(checkpointLayout[:len(match[1])], match[1], time.Local)
	return made, err == nil
}
