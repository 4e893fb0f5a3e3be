package fsshell

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/storage"
)

// A copier is one run of a command that copies.
type copier struct {
	*Shell
	// force lets it replace files.
	force bool
	// keep has what a copy takes from its source besides the data: t for times, o for owner, p for permissions.
	keep string
	// removesSources is for local sources only.
	removesSources bool
	owners         owners
}

func (c copier) keeps(letter string) bool { return strings.Contains(c.keep, letter) }

// Put copies local files, or standard input for "-", to the last operand. Force
// lets it replace files.
func (s *Shell) Put(ctx context.Context, operands []string, force bool) {
	copier{Shell: s, force: force}.put(ctx, operands)
}

// Get copies files to the last operand, which is local.
func (s *Shell) Get(ctx context.Context, operands []string, force bool) {
	copier{Shell: s, force: force}.get(ctx, operands)
}

// Move renames files to the last operand, within one store.
func (s *Shell) Move(ctx context.Context, operands []string) {
	s.distribute(ctx, operands, route{s.Parse, s.destination}, func(e Entry, t target) {
		if s.apart(e, t) {
			s.check(t.Name, s.Stores.Rename(ctx, e.Path, t.Path))
		}
	})
}

func (c copier) put(ctx context.Context, operands []string) {
	if len(operands) != 2 || operands[0] != "-" {
		c.run(ctx, operands, route{c.parseLocal, c.destination})
		return
	}
	t, ok := c.destination(ctx, operands[1])
	if ok && c.asHadoop && t.IsDir() {
		t, ok = c.within(ctx, t, "-")
	} else if ok && c.asHadoop && namesDirectory(operands[1]) {
		ok = c.check(t.Name, fs.ErrNotExist)
	}
	if ok && (!c.asHadoop || c.makeParents(ctx, t)) {
		c.write(ctx, t, c.force, c.pourStdin)
	}
}

func (c copier) get(ctx context.Context, operands []string) {
	c.run(ctx, operands, route{c.Parse, c.localDestination})
}

func (c copier) run(ctx context.Context, operands []string, r route) {
	c.owners = owners{}
	c.distribute(ctx, operands, r, func(e Entry, t target) {
		// A file may replace itself, since the copy appears only when it is whole.
		if !e.IsDir() && !c.removesSources || c.apart(e, t) {
			c.copy(ctx, e, t)
		}
	})
}

// copy reports whether all of source has arrived.
func (c copier) copy(ctx context.Context, source Entry, t target) (ok bool) {
	switch {
	case !c.check(source.Name, ctx.Err()):
		return false
	case source.Mode&fs.ModeSymlink != 0: // it leads nowhere
		return c.check(source.Name, fs.ErrNotExist)
	case c.removesSources && source.Path.Scheme() != storage.File:
		return c.check(t.Name, fmt.Errorf("`%s' is not a local file", source.Name))
	case c.removesSources && t.IsDir(): // a move merges no directories
		return c.check(t.Name, fs.ErrExist)
	}
	var accessed time.Time
	if c.keeps("t") {
		accessed = c.accessed(ctx, source) // before reading changes it
	}
	switch {
	case source.IsDir() && c.check(t.Name, c.Stores.Mkdir(ctx, t.Path)):
		ok = c.copyChildren(ctx, source, t)
	case !source.IsDir() && c.write(ctx, t, c.force, func(w io.Writer) error { return c.pour(ctx, w, source) }):
		ok = true
	default:
		return false
	}
	if t.IsDir() || t.Mode.IsRegular() { // a device such as /dev/null keeps its own attributes
		ok = c.preserve(ctx, source, accessed, t.Entry) && ok
	}
	return ok && (!c.removesSources || c.check(source.Name, c.removeSource(ctx, source)))
}

// removeSource keeps a file that may hold more than its copy does.
func (c copier) removeSource(ctx context.Context, source Entry) error {
	now, err := c.Stores.Stat(ctx, source.Path)
	if err != nil {
		return err
	}
	if source.Mode.IsRegular() && now.Version != source.Version {
		return fmt.Errorf("`%s' changed while it was copied, and is kept", source.Name)
	}
	return os.Remove(source.Path.Name())
}

func (c copier) copyChildren(ctx context.Context, source Entry, t target) bool {
	// Of a link, only the link is moved away.
	c.removesSources = c.removesSources && !isLink(source)
	infos, err := c.Stores.List(ctx, source.Path)
	whole := c.check(source.Name, err)
	for _, info := range infos {
		childTarget, ok := c.within(ctx, t, info.Path.Base())
		whole = ok && c.copy(ctx, source.child(info), childTarget) && whole
	}
	return whole
}

// preserve gives a copy those attributes of its source that are wanted, and that its store has.
func (c copier) preserve(ctx context.Context, source Entry, accessed time.Time, made Entry) bool {
	// The mode goes first, so that a private file is private even if its owner cannot be set.
	if c.keeps("p") && !c.check(made.Name, c.setMode(ctx, made, source.Mode)) {
		return false
	}
	if store, ok := storeAs[storage.TimeKeeper](c.Shell, made); ok && c.keeps("t") {
		if !c.check(made.Name, store.Chtimes(ctx, made.Path, accessed, source.ModTime)) {
			return false
		}
	}
	if store, ok := storeAs[storage.OwnerSetter](c.Shell, made); ok && c.keeps("o") {
		owner, group := c.owners.of(source)
		return c.check(made.Name, store.Chown(ctx, made.Path, owner, group))
	}
	return true
}
