package fsshell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"github.com/heddle/heddle/internal/storage"
)

// write makes a file whole or not at all.
func (s *Shell) write(ctx context.Context, t target, force bool, fill func(io.Writer) error) (ok bool) {
	switch {
	case t.IsDir():
		return s.check(t.Name, syscall.EISDIR)
	case t.exists && !force:
		return s.check(t.Name, fs.ErrExist)
	case !t.Mode.IsRegular():
		return s.check(t.Name, writeDevice(t.Path.Name(), fill))
	default:
		return s.check(t.Name, s.writeFile(ctx, t.Path, force, fill))
	}
}

func (s *Shell) writeFile(ctx context.Context, p storage.Path, force bool, fill func(io.Writer) error) error {
	p, err := s.Stores.Canonical(p) // so as to replace a link's file, and not the link
	if err != nil {
		return err
	}
	w, err := s.Stores.Create(ctx, p)
	if err != nil {
		return err
	}
	defer w.Abort()
	if err := fill(w); err != nil {
		return err
	}
	if force {
		return w.Close()
	}
	// Another command may have made the file meanwhile, and removed its own source.
	if exclusive, ok := w.(storage.ExclusiveWriter); ok {
		return exclusive.CloseExclusive()
	}
	if taken, err := storage.Exists(ctx, s.Stores, p); taken || err != nil {
		return cmp.Or(err, fs.ErrExist)
	}
	return w.Close()
}

// ensureFile makes an empty file, unless another command is quicker to make one.
func (s *Shell) ensureFile(ctx context.Context, t target) (ok bool) {
	err := s.writeFile(ctx, t.Path, false, writeNothing)
	return errors.Is(err, fs.ErrExist) || s.check(t.Name, err)
}

// writeDevice writes into a pipe or device, which must not be replaced.
func writeDevice(name string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}

func writeNothing(io.Writer) error { return nil }

func (s *Shell) pourStdin(w io.Writer) error {
	_, err := io.Copy(w, s.Stdin)
	return err
}

// makeParents makes the directories above t. S3 needs none.
func (s *Shell) makeParents(ctx context.Context, t target) bool {
	return t.exists || t.Path.Scheme() == storage.S3 || s.check(t.Name, storage.MkdirAll(ctx, s.Stores, t.Path.Dir()))
}

// Mkdir makes directories. With parents it makes those too, and one that exists
// is no error.
func (s *Shell) Mkdir(ctx context.Context, operands []string, parents bool) {
	for _, operand := range operands {
		for _, t := range s.targets(ctx, operand) {
			switch {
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
}

func (s *Shell) makeEmpty(ctx context.Context, operands []string) {
	for _, t := range s.targets(ctx, operands...) {
		if t.Size > 0 {
			s.check(t.Name, fmt.Errorf("`%s': Not a zero-length file", t.Name))
		} else {
			s.write(ctx, t, true, writeNothing)
		}
	}
}

// merge joins files, and those directly in directories, into one local file.
func (s *Shell) merge(ctx context.Context, operands []string, separator string, skipEmpty bool) {
	var files []Entry
	for _, e := range s.Expand(ctx, operands[:len(operands)-1]) {
		if e.IsDir() {
			files = append(files, slices.DeleteFunc(s.Children(ctx, e), Entry.IsDir)...)
		} else {
			files = append(files, e)
		}
	}
	t, ok := s.localDestination(ctx, operands[len(operands)-1])
	if !ok || s.failed || !s.makeParents(ctx, t) {
		return
	}
	s.write(ctx, t, true, func(w io.Writer) error {
		for _, file := range files {
			if file.Size == 0 && skipEmpty {
				continue
			}
			if err := s.pour(ctx, w, file); err != nil {
				return err
			}
			if _, err := io.WriteString(w, separator); err != nil {
				return err
			}
		}
		return nil
	})
}

// appendTo adds local files, or standard input for "-", to a file that need not exist.
func (s *Shell) appendTo(ctx context.Context, sources []string, destination string) {
	t, ok := s.destination(ctx, destination)
	if !ok {
		return
	}
	appender, ok := storeAs[storage.Appender](s, t.Entry)
	if !ok {
		s.check(t.Name, fmt.Errorf("`%s': an object on S3 cannot be appended to", t.Name))
		return
	}
	fill := s.pourStdin
	if !slices.Equal(sources, []string{"-"}) {
		fill = s.concatenation(ctx, sources, t)
	}
	switch {
	case s.failed:
	case t.IsDir():
		s.check(t.Name, syscall.EISDIR)
	case t.exists:
		r, w := io.Pipe()
		defer r.Close()
		go func() { w.CloseWithError(fill(w)) }()
		// A source that waits must not keep an interrupted command from closing the file.
		defer context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })()
		s.check(t.Name, appender.Append(ctx, t.Path, r))
	case s.makeParents(ctx, t):
		s.write(ctx, t, false, fill)
	}
}

// concatenation checks local files, and returns what writes one after the other.
func (s *Shell) concatenation(ctx context.Context, operands []string, t target) func(io.Writer) error {
	files := s.expand(ctx, operands, s.parseLocal)
	for _, file := range files {
		if file.IsDir() {
			s.check(file.Name, syscall.EISDIR)
		} else {
			s.apart(file, t) // or it would grow until the disk is full
		}
	}
	return func(w io.Writer) error {
		for _, file := range files {
			if err := s.pour(ctx, w, file); err != nil {
				return err
			}
		}
		return nil
	}
}
