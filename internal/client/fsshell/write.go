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

func (c call) makeEmpty() {
	for _, t := range c.targets(c.ctx, c.operands...) {
		if t.Size > 0 {
			c.check(t.Name, fmt.Errorf("`%s': Not a zero-length file", t.Name))
		} else {
			c.write(c.ctx, t, true, writeNothing)
		}
	}
}

// merge joins files, and those directly in directories, into one local file.
func (c call) merge() {
	last, separator := len(c.operands)-1, ""
	if c.has("nl") {
		separator = "\n"
	}
	files := slices.DeleteFunc(c.Breakdown(c.ctx, c.operands[:last], false), func(e Entry) bool {
		return e.IsDir() || e.Size == 0 && c.has("skip-empty-file")
	})
	if t, ok := c.localDestination(c.ctx, c.operands[last]); ok && !c.failed && c.makeParents(c.ctx, t) {
		c.write(c.ctx, t, true, c.concatenation(files, separator))
	}
}

// appendTo adds local files, or standard input for "-", to a file that need not exist.
func (c call) appendTo() {
	last := len(c.operands) - 1
	if last < 1 {
		c.check("", errors.New("missing destination argument")) // which to Hadoop is a failure, and not bad usage
		return
	}
	t, ok := c.destination(c.ctx, c.operands[last])
	if !ok {
		return
	}
	appender, ok := storeAs[storage.Appender](c.Shell, t.Entry)
	if !ok {
		c.check(t.Name, fmt.Errorf("`%s': an object on S3 cannot be appended to", t.Name))
		return
	}
	fill := c.pourStdin
	if sources := c.operands[:last]; !slices.Equal(sources, []string{"-"}) {
		files := c.expand(c.ctx, sources, c.parseLocal)
		for _, file := range files {
			if file.IsDir() {
				c.check(file.Name, syscall.EISDIR)
			} else {
				c.apart(file, t) // or it would grow until the disk is full
			}
		}
		fill = c.concatenation(files, "")
	}
	switch {
	case c.failed:
	case t.IsDir():
		c.check(t.Name, syscall.EISDIR)
	case t.exists:
		r, w := io.Pipe()
		defer r.Close()
		go func() { w.CloseWithError(fill(w)) }()
		// A source that waits must not keep an interrupted command from closing the file.
		defer context.AfterFunc(c.ctx, func() { w.CloseWithError(c.ctx.Err()) })()
		c.check(t.Name, appender.Append(c.ctx, t.Path, r))
	case c.makeParents(c.ctx, t):
		c.write(c.ctx, t, false, fill)
	}
}

// concatenation returns what writes one file after the other, each followed by separator.
func (c call) concatenation(files []Entry, separator string) func(io.Writer) error {
	return func(w io.Writer) error {
		for _, file := range files {
			if err := c.pour(c.ctx, w, file); err != nil {
				return err
			}
			if _, err := io.WriteString(w, separator); err != nil {
				return err
			}
		}
		return nil
	}
}
