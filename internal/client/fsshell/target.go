package fsshell

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"syscall"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/glob"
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

// literal takes an operand for a name, whatever characters it has.
func (s *Shell) literal(ctx context.Context, operand string, parse func(string) (storage.Path, error)) (target, bool) {
	p, err := parse(operand)
	if !s.check(operand, err) {
		return target{}, false
	}
	return s.probe(ctx, Entry{storage.Info{Path: p}, spell(operand, p, parse)})
}

// targets returns the places that operands name, which need not exist. Hadoop
// takes even these for globs, so that a special character in a new name needs a backslash.
func (s *Shell) targets(ctx context.Context, operands ...string) (all []target) {
	escape := regexp.MustCompile(`\\(.)`)
	literalParts := regexp.MustCompile(`^[\w+]+://[^/]*|\\.`) // a host may be [::1]
	for _, operand := range operands {
		if s.asHadoop && glob.IsPattern(literalParts.ReplaceAllString(operand, "")) {
			for _, e := range s.Expand(ctx, []string{operand}) {
				all = append(all, target{e, true})
			}
			continue
		}
		if s.asHadoop {
			operand = escape.ReplaceAllString(operand, "$1")
		}
		if t, ok := s.literal(ctx, operand, s.Parse); ok {
			all = append(all, t)
		}
	}
	return all
}

// destination is targets for an operand that must name one place.
func (s *Shell) destination(ctx context.Context, operand string) (target, bool) {
	all := s.targets(ctx, operand)
	if len(all) == 0 || len(all) > 1 && !s.check(operand, fmt.Errorf("`%s': Too many matches", operand)) {
		return target{}, false
	}
	return all[0], true
}

func (s *Shell) localDestination(ctx context.Context, operand string) (target, bool) {
	return s.literal(ctx, operand, s.parseLocal)
}

// parseLocal reads a local operand. To Hadoop that is a URI, so scripts write a space as %20.
// A % in the name of a file or directory that exists stands for itself.
func (s *Shell) parseLocal(operand string) (storage.Path, error) {
	p, err := storage.Parse(operand)
	if decoded, notURI := url.PathUnescape(operand); s.asHadoop && err == nil && notURI == nil && p.Scheme() == storage.File {
		named := p
		for !named.IsRoot() && !strings.Contains(named.Base(), "%") {
			named = named.Dir()
		}
		if _, err := os.Lstat(named.Name()); err != nil {
			return storage.Parse(decoded)
		}
	}
	return p, err
}

func (s *Shell) within(ctx context.Context, dir target, name string) (target, bool) {
	return s.probe(ctx, dir.child(storage.Info{Path: dir.Path.Join(name)}))
}

// namesDirectory reports whether an operand can only mean a directory.
func namesDirectory(operand string) bool {
	return strings.HasSuffix(operand, "/") || path.Base(operand) == "." || path.Base(operand) == ".."
}

// A route says how the operands of a copy or a move are read.
type route struct {
	source      func(operand string) (storage.Path, error)
	destination func(ctx context.Context, operand string) (target, bool)
}

// distribute pairs each source with its target: the last operand, or a name in
// it if that is a directory.
func (s *Shell) distribute(ctx context.Context, operands []string, r route, do func(Entry, target)) {
	operands, last := operands[:len(operands)-1], operands[len(operands)-1]
	destination, ok := r.destination(ctx, last)
	if !ok {
		return
	}
	sources := s.expand(ctx, operands, r.source)
	needsDir := len(operands) > 1 || len(sources) > 1 || len(sources) == 1 && namesDirectory(last) && (s.asHadoop || !sources[0].IsDir())
	switch {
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
			t, ok = s.within(ctx, destination, source.Path.Base())
		}
		if ok {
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
