package fsshell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/storage"
)

// Mkdir makes directories. With parents it makes those too, and one that exists
// is no error.
func (s *Shell) Mkdir(ctx context.Context, operands []string, parents bool) {
	for _, operand := range operands {
		switch t, ok := s.target(ctx, operand, s.Parse); {
		case !ok:
		case t.exists && !t.IsDir():
			s.check(t.Name, syscall.ENOTDIR)
		case t.exists && !parents:
			s.check(t.Name, fs.ErrExist)
		case parents:
			s.check(t.Name, storage.MkdirAll(ctx, s.Stores, t.Path))
		default:
			s.check(t.Name, s.Stores.Mkdir(ctx, t.Path))
		}
	}
}

func (s *Shell) makeEmpty(ctx context.Context, operands []string) {
	for _, operand := range operands {
		switch t, ok := s.target(ctx, operand, s.Parse); {
		case !ok:
		case t.Size > 0:
			s.check(t.Name, fmt.Errorf("`%s': Not a zero-length file", t.Name))
		default:
			s.write(ctx, t, true, func(io.Writer) error { return nil })
		}
	}
}

// RemoveOptions adjust [Shell.Remove].
type RemoveOptions struct {
	Recursive, IgnoreMissing, SkipTrash bool
}

// Remove deletes files, or moves them to the trash if Hadoop's settings keep one.
func (s *Shell) Remove(ctx context.Context, operands []string, options RemoveOptions) {
	for _, operand := range operands {
		entries, err := s.match(ctx, operand, s.Parse)
		if options.IgnoreMissing && errors.Is(err, fs.ErrNotExist) || !s.check(operand, err) {
			continue
		}
		for _, e := range entries {
			s.check(e.Name, s.remove(ctx, e, options))
		}
	}
}

func (s *Shell) remove(ctx context.Context, e Entry, options RemoveOptions) error {
	if e.IsDir() && !options.Recursive {
		return syscall.EISDIR
	}
	if !options.SkipTrash {
		if moved, err := s.trash(ctx, e); err != nil {
			return fmt.Errorf("`%s' was not moved to the trash (skip the trash to delete it): %v",
				e.Name, err) //nolint:errorlint // the cause is not about the operand
		} else if moved {
			return nil
		}
	}
	if !options.Recursive && e.Path.Scheme() == storage.S3 {
		// An object may share its name with a prefix, whose keys would go with it.
		switch below, err := s.Stores.List(ctx, e.Path); {
		case len(below) > 0:
			return fmt.Errorf("`%s' is both a file and a directory: add -r to remove both", e.Name)
		case err != nil && !errors.Is(err, syscall.ENOTDIR):
			return err
		}
	}
	if err := s.Stores.RemoveAll(ctx, e.Path); err != nil {
		return err
	}
	s.printf("Deleted %s\n", display(e.Name))
	return nil
}

// trash moves e to where Hadoop would, so that the NameNode empties it in time.
func (s *Shell) trash(ctx context.Context, e Entry) (moved bool, err error) {
	if keeps, err := s.Stores.KeepsTrash(ctx, e.Path); !keeps || err != nil {
		return false, err
	}
	home, err := s.Stores.Home(e.Path)
	if err != nil {
		return false, err
	}
	trash := home.Join(".Trash")
	if trash.Contains(e.Path) {
		return false, nil
	}
	if e.Path.Contains(trash) {
		return false, errors.New("it holds the trash")
	}
	if err := s.makePrivate(ctx, trash); err != nil {
		return false, err
	}
	// Something removed earlier may have the name, or that of a parent.
	stamp := fmt.Sprint(time.Now().UnixMilli())
	place := trash.Join("Current")
	for element := range strings.SplitSeq(e.Path.Dir().Name(), "/") {
		if info, err := s.Stores.Stat(ctx, place.Join(element)); err == nil && !info.IsDir() {
			element += stamp
		}
		place = place.Join(element)
	}
	if err := storage.MkdirAll(ctx, s.Stores, place); err != nil {
		return false, err
	}
	to := place.Join(e.Path.Base())
	if err = s.Stores.Rename(ctx, e.Path, to); errors.Is(err, fs.ErrExist) {
		to = place.Join(e.Path.Base() + stamp)
		err = s.Stores.Rename(ctx, e.Path, to)
	}
	if err == nil {
		fmt.Fprintf(s.Stderr, "Moved: '%s' to trash at: %s\n", display(e.Name), to)
	}
	return err == nil, err
}

// makePrivate makes dir, if it is missing, for its owner alone.
func (s *Shell) makePrivate(ctx context.Context, dir storage.Path) error {
	if exists, err := storage.Exists(ctx, s.Stores, dir); exists || err != nil {
		return err
	}
	if err := storage.MkdirAll(ctx, s.Stores, dir); err != nil {
		return err
	}
	return s.setMode(ctx, dir, 0o700)
}

// setMode does nothing on S3, as in Hadoop.
func (s *Shell) setMode(ctx context.Context, p storage.Path, mode fs.FileMode) error {
	store, err := s.Stores.For(p)
	if setter, ok := store.(storage.ModeSetter); ok {
		return setter.Chmod(ctx, p, mode)
	}
	return err
}

func (s *Shell) chmod(ctx context.Context, operands []string, change modeChange, recursive bool) {
	apply := func(e Entry) { s.check(e.Name, s.setMode(ctx, e.Path, change(e.Mode))) }
	for _, e := range s.Expand(ctx, operands) {
		if recursive {
			s.Walk(ctx, e, apply)
		} else {
			apply(e)
		}
	}
}
