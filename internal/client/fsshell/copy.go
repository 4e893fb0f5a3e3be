package fsshell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/storage"
)

// A target is where something is to go. If nothing is there, it has only a path
// and a name.
type target struct {
	Entry
	exists bool
}

func (s *Shell) probe(ctx context.Context, e Entry) (target, bool) {
	info, err := s.Stores.Stat(ctx, e.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return target{Entry: e}, true
	}
	return target{Entry{info, e.Name}, true}, s.check(e.Name, err)
}

func (s *Shell) target(ctx context.Context, operand string, parse func(string) (storage.Path, error)) (target, bool) {
	p, err := parse(operand)
	if !s.check(operand, err) {
		return target{}, false
	}
	return s.probe(ctx, Entry{storage.Info{Path: p}, spell(operand, p, parse)})
}

func (s *Shell) within(ctx context.Context, dir target, source Entry) (target, bool) {
	return s.probe(ctx, dir.child(storage.Info{Path: dir.Path.Join(source.Path.Base())}))
}

// distribute pairs each source with its target: the last operand, or a name in
// it if that is a directory.
func (s *Shell) distribute(ctx context.Context, operands []string, from, to func(string) (storage.Path, error), do func(Entry, target)) {
	last := operands[len(operands)-1]
	destination, ok := s.target(ctx, last, to)
	if !ok {
		return
	}
	sources := s.expand(ctx, operands[:len(operands)-1], from)
	switch needsDir := len(sources) > 1 || len(sources) == 1 && !sources[0].IsDir() && strings.HasSuffix(last, "/"); {
	case needsDir && !destination.exists && destination.Path.Scheme() == storage.S3:
		destination.Mode = fs.ModeDir // a prefix needs no making
	case needsDir && !destination.exists:
		s.check(destination.Name, fs.ErrNotExist)
		return
	case needsDir && !destination.IsDir():
		s.check(destination.Name, syscall.ENOTDIR)
		return
	}
	for _, source := range sources {
		t, ok := destination, true
		if destination.IsDir() {
			t, ok = s.within(ctx, destination, source)
		}
		if ok && s.apart(source, t) {
			do(source, t)
		}
	}
}

// apart refuses a target that is its source, or lies in it.
func (s *Shell) apart(source Entry, t target) bool {
	from, fromErr := s.Stores.Canonical(source.Path)
	to, toErr := s.Stores.Canonical(t.Path)
	switch err := errors.Join(fromErr, toErr); {
	case err != nil:
		return s.check(t.Name, err)
	case from == to:
		return s.check(t.Name, fmt.Errorf("`%s' to `%s': are identical", source.Name, t.Name))
	case from.Contains(to):
		return s.check(t.Name, fmt.Errorf("`%s' to `%s': is a subdirectory of itself", source.Name, t.Name))
	}
	return true
}

// Put copies local files, or standard input for "-", to the last operand. Force
// lets it replace files.
func (s *Shell) Put(ctx context.Context, operands []string, force bool) {
	if len(operands) != 2 || operands[0] != "-" {
		s.distribute(ctx, operands, storage.Parse, s.Parse, func(e Entry, t target) { s.copy(ctx, e, t, force) })
	} else if t, ok := s.target(ctx, operands[1], s.Parse); ok {
		s.write(ctx, t, force, func(w io.Writer) error {
			_, err := io.Copy(w, s.Stdin)
			return err
		})
	}
}

// Get copies files to the last operand, which is local.
func (s *Shell) Get(ctx context.Context, operands []string, force bool) {
	s.distribute(ctx, operands, s.Parse, storage.Parse, func(e Entry, t target) { s.copy(ctx, e, t, force) })
}

// Copy copies files to the last operand, in any store.
func (s *Shell) Copy(ctx context.Context, operands []string, force bool) {
	s.distribute(ctx, operands, s.Parse, s.Parse, func(e Entry, t target) { s.copy(ctx, e, t, force) })
}

func (s *Shell) copy(ctx context.Context, source Entry, t target, force bool) {
	if !s.check(source.Name, ctx.Err()) {
		return
	}
	if source.Mode&fs.ModeSymlink != 0 { // it leads nowhere
		s.check(source.Name, fs.ErrNotExist)
		return
	}
	if !source.IsDir() {
		s.write(ctx, t, force, func(w io.Writer) error { return s.pour(ctx, w, source) })
		return
	}
	if !s.check(t.Name, s.Stores.Mkdir(ctx, t.Path)) {
		return
	}
	for _, child := range s.Children(ctx, source) {
		if childTarget, ok := s.within(ctx, t, child); ok {
			s.copy(ctx, child, childTarget, force)
		}
	}
}

// write makes a file whole or not at all.
func (s *Shell) write(ctx context.Context, t target, force bool, fill func(io.Writer) error) {
	switch {
	case t.IsDir():
		s.check(t.Name, syscall.EISDIR)
	case t.exists && !force:
		s.check(t.Name, fs.ErrExist)
	case !t.Mode.IsRegular():
		s.check(t.Name, writeDevice(t.Path.Name(), fill))
	default:
		s.check(t.Name, s.writeFile(ctx, t.Path, fill))
	}
}

func (s *Shell) writeFile(ctx context.Context, p storage.Path, fill func(io.Writer) error) error {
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
	return w.Close()
}

// writeDevice writes into a pipe or device, which must not be replaced.
func writeDevice(name string, fill func(io.Writer) error) error {
	file, err := os.OpenFile(name, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(fill(file), file.Close())
}

// Move renames files to the last operand, within one store.
func (s *Shell) Move(ctx context.Context, operands []string) {
	s.distribute(ctx, operands, s.Parse, s.Parse, func(e Entry, t target) {
		s.check(t.Name, s.Stores.Rename(ctx, e.Path, t.Path))
	})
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
	t, ok := s.target(ctx, operands[len(operands)-1], storage.Parse)
	if !ok || s.failed {
		return
	}
	if t.Path.Scheme() == storage.File && !s.check(t.Name, storage.MkdirAll(ctx, s.Stores, t.Path.Dir())) {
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
