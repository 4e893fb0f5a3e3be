package fsshell

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/storage"
)

// RemoveOptions adjust [Shell.Remove].
type RemoveOptions struct {
	Recursive, IgnoreMissing, SkipTrash bool
	// Confirm asks on Stdin before many files are deleted.
	Confirm bool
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
	if options.Confirm {
		if confirmed, err := s.confirm(ctx, e); !confirmed {
			return err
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

// confirm asks before many files are deleted for good.
func (s *Shell) confirm(ctx context.Context, e Entry) (bool, error) {
	const name = "hadoop.shell.safely.delete.limit.num.files"
	text, err := s.Stores.Property(name)
	if err != nil {
		return false, err
	}
	limit, err := strconv.ParseInt(cmp.Or(text, "100"), 10, 64)
	if err != nil {
		return false, fmt.Errorf("%s is %q, not a number", name, text)
	}
	counter := &Shell{Stores: s.Stores, Command: s.Command, Stderr: s.Stderr}
	files := counter.Measure(ctx, e).Files
	if counter.failed {
		return false, fmt.Errorf("`%s' was not deleted, since its files could not be counted", e.Name)
	}
	for limit > 0 && files > limit {
		fmt.Fprintf(s.Stderr, "Delete the %d files of %s? (Y or N) ", files, display(e.Name))
		s.answers = cmp.Or(s.answers, bufio.NewScanner(s.Stdin))
		if !s.answers.Scan() {
			return false, fmt.Errorf("`%s' was not deleted, since no answer came", e.Name)
		}
		switch strings.ToLower(strings.TrimSpace(s.answers.Text())) {
		case "y", "yes":
			return true, nil
		case "n", "no":
			return false, nil
		}
	}
	return true, nil
}

// removeDirs removes directories that are empty.
func (c call) removeDirs() {
	for _, e := range c.Expand(c.ctx, c.operands) {
		if err := c.removeDir(c.ctx, e); !c.has("-ignore-fail-on-non-empty") || !errors.Is(err, syscall.ENOTEMPTY) {
			c.check(e.Name, err)
		}
	}
}

func (s *Shell) removeDir(ctx context.Context, e Entry) error {
	if !e.IsDir() {
		return syscall.ENOTDIR
	}
	if store, ok := storeAs[storage.DirRemover](s, e); ok {
		return store.RemoveDir(ctx, e.Path)
	}
	if below, err := s.Stores.List(ctx, e.Path); err != nil || len(below) > 0 {
		return cmp.Or(err, error(syscall.ENOTEMPTY))
	}
	return s.Stores.RemoveAll(ctx, e.Path)
}
