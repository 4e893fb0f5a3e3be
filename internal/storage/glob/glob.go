// Package glob expands Hadoop's path patterns in any store.
//
// A pattern may hold *, ?, [a-z], [^a] and {a,b}, and a backslash escapes the
// next character. Only braces may span a slash. A name that exists exactly as
// written is never taken for a pattern, so every file can be named.
package glob

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/heddle/heddle/internal/storage"
)

// IsPattern reports whether text holds any special character.
func IsPattern(text string) bool { return strings.ContainsAny(text, `*?[{\`) }

// Expand returns what matches pattern, in name order. No match is no error.
func Expand(ctx context.Context, store storage.Store, pattern storage.Path) ([]storage.Info, error) {
	matches, err := expand(ctx, store, pattern.Root(), pattern.Name())
	slices.SortFunc(matches, func(a, b storage.Info) int { return strings.Compare(a.Path.Name(), b.Path.Name()) })
	return slices.CompactFunc(matches, func(a, b storage.Info) bool { return a.Path == b.Path }), err
}

// expand matches a relative pattern below dir.
func expand(ctx context.Context, store storage.Store, dir storage.Path, pattern string) ([]storage.Info, error) {
	if !IsPattern(pattern) {
		return stat(ctx, store, dir.Join(pattern))
	}
	name, rest, _ := strings.Cut(pattern, "/")
	if !IsPattern(name) {
		return expand(ctx, store, dir.Join(name), rest)
	}
	found, err := stat(ctx, store, dir.Join(name))
	if err == nil && found == nil {
		if choices := alternatives(pattern, len(name)); choices != nil {
			return gather(choices, func(choice string) ([]storage.Info, error) { return expand(ctx, store, dir, choice) })
		}
		found, err = match(ctx, store, dir, name)
	}
	if err != nil || rest == "" {
		return found, err
	}
	found = slices.DeleteFunc(found, func(entry storage.Info) bool { return !entry.IsDir() })
	return gather(found, func(entry storage.Info) ([]storage.Info, error) { return expand(ctx, store, entry.Path, rest) })
}

func gather[T any](items []T, find func(T) ([]storage.Info, error)) (all []storage.Info, err error) {
	for _, item := range items {
		found, err := find(item)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func stat(ctx context.Context, store storage.Store, p storage.Path) ([]storage.Info, error) {
	info, err := store.Stat(ctx, p)
	if err != nil {
		return nil, unlessAbsent(err)
	}
	return []storage.Info{info}, nil
}

func match(ctx context.Context, store storage.Store, dir storage.Path, pattern string) ([]storage.Info, error) {
	if !doublestar.ValidatePattern(pattern) {
		return nil, fmt.Errorf("%s does not exist and is not a valid pattern: %w", dir.Join(pattern), doublestar.ErrBadPattern)
	}
	entries, err := store.List(ctx, dir)
	return slices.DeleteFunc(entries, func(entry storage.Info) bool {
		return !doublestar.MatchUnvalidated(pattern, entry.Path.Base())
	}), unlessAbsent(err)
}

// unlessAbsent drops the errors that only say that nothing has this name.
func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.ENAMETOOLONG) {
		return nil
	}
	return err
}

// alternatives spells out the first pair of braces, if it opens before limit.
func alternatives(pattern string, limit int) (choices []string) {
	open := index(pattern, '{')
	if open < 0 || open >= limit {
		return nil
	}
	inside := pattern[open+1:]
	end := index(inside, '}')
	if end < 0 {
		return nil
	}
	for _, choice := range SplitList(inside[:end]) {
		choices = append(choices, pattern[:open]+choice+inside[end+1:])
	}
	return choices
}

// SplitList splits at the commas that are neither escaped nor in braces.
func SplitList(list string) (items []string) {
	for i := index(list, ','); i >= 0; i = index(list, ',') {
		items, list = append(items, list[:i]), list[i+1:]
	}
	return append(items, list)
}

// index finds the first c that is neither escaped nor in braces.
func index(s string, c byte) int {
	depth := 0
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '\\':
			i++
		case s[i] == c && depth == 0:
			return i
		case s[i] == '{':
			depth++
		case s[i] == '}' && depth > 0:
			depth--
		}
	}
	return -1
}
