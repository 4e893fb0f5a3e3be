// Package fsshell is the file commands behind "heddle fs" and "hadoop fs", on
// any store.
//
// A command reports each operand's failure and goes on with the rest.
package fsshell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/glob"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// A Shell runs one command.
type Shell struct {
	Stores *multistore.Stores
	// Parse gives an operand its meaning. Local operands always go to [storage.Parse].
	Parse func(string) (storage.Path, error)
	// Command starts each error message.
	Command        string
	Stdin          io.Reader
	Stdout, Stderr io.Writer

	failed, warnedOfLack bool
	// asHadoop reads operands by Hadoop's rules, where they differ from those of "heddle fs".
	asHadoop bool
	// answers reads Stdin, once a question has been asked.
	answers *bufio.Scanner
}

// Failed reports whether anything went wrong.
func (s *Shell) Failed() bool { return s.failed }

// An Entry is a file or directory.
type Entry struct {
	storage.Info
	// Name is the path in the style in which the user wrote the operand.
	Name string
}

func (e Entry) child(info storage.Info) Entry {
	if e.Name == "." {
		return Entry{info, info.Path.Base()}
	}
	return Entry{info, strings.TrimSuffix(e.Name, "/") + "/" + info.Path.Base()}
}

// phrases are Hadoop's words, which scripts and mrjob look for.
var phrases = []struct {
	err  error
	text string
}{
	{syscall.ENOTEMPTY, "Directory is not empty"},
	{fs.ErrNotExist, "No such file or directory"},
	{fs.ErrExist, "File exists"},
	{syscall.EISDIR, "Is a directory"},
	{syscall.ENOTDIR, "Is not a directory"},
}

// check reports err, if there is one, as a failure with name.
func (s *Shell) check(name string, err error) (ok bool) {
	if err == nil {
		return true
	}
	s.failed = true
	text := err.Error()
	for _, phrase := range phrases {
		if errors.Is(err, phrase.err) {
			text = fmt.Sprintf("`%s': %s", name, phrase.text)
			break
		}
	}
	s.warn("%s", text)
	return false
}

// warn reports a problem, and leaves the exit status alone.
func (s *Shell) warn(format string, args ...any) {
	fmt.Fprintf(s.Stderr, "%s: %s\n", s.Command, cli.Line(fmt.Sprintf(format, args...)))
}

// storeAs returns the store of e if it is a T, one of the optional interfaces.
// The store is one that has been opened, since e was found there.
func storeAs[T any](s *Shell, e Entry) (T, bool) {
	store, _ := s.Stores.For(e.Path)
	optional, ok := store.(T)
	return optional, ok
}

func (s *Shell) printf(format string, args ...any) {
	if _, err := fmt.Fprintf(s.Stdout, format, args...); !s.failed {
		s.check("standard output", err)
	}
}

// display keeps a name from breaking its line or acting on a terminal.
func display(name string) string { return cli.Line(name) }

// spell writes p as operand is written: as a URL, absolute or relative.
func spell(operand string, p storage.Path, parse func(string) (storage.Path, error)) string {
	if storage.HasScheme(operand) {
		scheme, _, _ := strings.Cut(operand, ":")
		return strings.TrimSuffix(scheme, "+escaped") + "://" + p.Host() + p.Name()
	}
	if here, err := parse("."); err == nil && !strings.HasPrefix(operand, "/") {
		if relative, err := filepath.Rel(here.Name(), p.Name()); err == nil {
			return relative
		}
	}
	return p.Name()
}

// match expands one operand. No match is fs.ErrNotExist.
func (s *Shell) match(ctx context.Context, operand string, parse func(string) (storage.Path, error)) ([]Entry, error) {
	pattern, err := parse(operand)
	if err != nil {
		return nil, err
	}
	infos, err := glob.Expand(ctx, s.Stores, pattern)
	if err == nil && len(infos) == 0 {
		err = fs.ErrNotExist
	}
	entries := make([]Entry, len(infos))
	for i, info := range infos {
		entries[i] = Entry{info, spell(operand, info.Path, parse)}
	}
	return entries, err
}

// Expand returns what the operands, which may be globs, name.
func (s *Shell) Expand(ctx context.Context, operands []string) []Entry {
	return s.expand(ctx, operands, s.Parse)
}

func (s *Shell) expand(ctx context.Context, operands []string, parse func(string) (storage.Path, error)) (all []Entry) {
	for _, operand := range operands {
		if entries, err := s.match(ctx, operand, parse); s.check(operand, err) {
			all = append(all, entries...)
		}
	}
	return all
}

// Children returns the entries of a directory.
func (s *Shell) Children(ctx context.Context, dir Entry) []Entry {
	infos, err := s.Stores.List(ctx, dir.Path)
	s.check(dir.Name, err)
	entries := make([]Entry, len(infos))
	for i, info := range infos {
		entries[i] = dir.child(info)
	}
	return entries
}

// Walk visits root and everything below it.
func (s *Shell) Walk(ctx context.Context, root Entry, visit func(Entry)) {
	visit(root)
	if root.IsDir() && s.check(root.Name, ctx.Err()) {
		for _, child := range s.Children(ctx, root) {
			s.Walk(ctx, child, visit)
		}
	}
}

// isLink reports whether e is a symbolic link, which only local disks have.
func isLink(e Entry) bool {
	name, local := e.Path.Local()
	if !local {
		return false
	}
	stat, err := os.Lstat(name)
	return err == nil && stat.Mode()&fs.ModeSymlink != 0
}
