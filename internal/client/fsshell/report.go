package fsshell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/storage"
)

// These print as Hadoop does, since scripts cut its columns.

// owners names a file's user and group. S3 has none, and there they are ours.
type owners map[[2]int][2]string

func (o owners) of(e Entry) (owner, group string) {
	if e.Owner != "" {
		return e.Owner, e.Group
	}
	ids := [2]int{os.Getuid(), os.Getgid()}
	if name, local := e.Path.Local(); local {
		var stat syscall.Stat_t
		if syscall.Stat(name, &stat) == nil {
			ids = [2]int{int(stat.Uid), int(stat.Gid)}
		}
	}
	names, known := o[ids]
	if !known {
		names = [2]string{strconv.Itoa(ids[0]), strconv.Itoa(ids[1])}
		if u, err := user.LookupId(names[0]); err == nil {
			names[0] = u.Username
		}
		if g, err := user.LookupGroupId(names[1]); err == nil {
			names[1] = g.Name
		}
		o[ids] = names
	}
	return names[0], names[1]
}

func formatSize(size int64, human bool) string {
	if !human || size < 1024 {
		return strconv.FormatInt(size, 10)
	}
	shift := 10
	for shift < 60 && size>>shift >= 1024 {
		shift += 10
	}
	if size%(1<<shift) == 0 {
		return fmt.Sprintf("%d %c", size>>shift, " KMGTPE"[shift/10])
	}
	value := math.Round(float64(size)/float64(int64(1)<<shift)*10) / 10
	if value >= 1024 {
		value, shift = value/1024, shift+10
	}
	return fmt.Sprintf("%.1f %c", value, " KMGTPE"[shift/10])
}

// A lister is one run of -ls. Its columns widen as it goes.
type lister struct {
	*Shell
	options            options
	owners             owners
	owner, group, size int
}

func (s *Shell) list(ctx context.Context, operands []string, o options) {
	l := &lister{Shell: s, options: o, owners: owners{}, size: 10}
	for _, e := range s.Expand(ctx, operands) {
		if !e.IsDir() || o.has("d") {
			l.print(ctx, []Entry{e})
			continue
		}
		children := s.Children(ctx, e)
		if len(children) > 0 && !o.has("R") && !o.has("C") {
			s.printf("Found %d items\n", len(children))
		}
		l.print(ctx, children)
	}
}

func (l *lister) print(ctx context.Context, entries []Entry) {
	if l.options.has("u") {
		for i, e := range entries {
			entries[i].ModTime = l.accessed(ctx, e)
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int {
		if l.options.has("r") {
			a, b = b, a
		}
		switch {
		case l.options.has("t"):
			return b.ModTime.Compare(a.ModTime)
		case l.options.has("S"):
			return cmp.Compare(b.Size, a.Size)
		}
		return strings.Compare(a.Name, b.Name)
	})
	for _, e := range entries {
		owner, group := l.owners.of(e)
		l.owner, l.group, l.size = max(l.owner, len(owner)), max(l.group, len(group)), max(l.size, len(formatSize(e.Size, false)))
	}
	for _, e := range entries {
		l.printLine(e)
		if e.IsDir() && l.options.has("R") && !l.options.has("d") {
			l.print(ctx, l.Children(ctx, e))
		}
	}
}

func (l *lister) printLine(e Entry) {
	if l.options.has("C") {
		l.printf("%s\n", display(e.Name))
		return
	}
	kind, replicas := "-", strconv.Itoa(max(e.Replication, 1))
	if e.IsDir() {
		kind, replicas = "d", "-"
	}
	owner, group := l.owners.of(e)
	l.printf("%s%s %3s %-*s %-*s %*s %s %s\n", kind, permissions(e.Mode), replicas, l.owner, display(owner), l.group, display(group),
		l.size, formatSize(e.Size, l.options.has("h")), modified(e).Local().Format("2006-01-02 15:04"), display(e.Name))
}

// modified gives S3's directories, which have no time, the start of 1970.
func modified(e Entry) time.Time {
	if e.ModTime.IsZero() {
		return time.Unix(0, 0)
	}
	return e.ModTime
}

func (s *Shell) stat(ctx context.Context, format string, operands []string, recursive bool) {
	known, directive := owners{}, regexp.MustCompile(`(?s)%.?`)
	describe := func(e Entry) {
		s.printf("%s\n", directive.ReplaceAllStringFunc(format, func(d string) string { return s.field(ctx, e, known, d[1:]) }))
	}
	for _, e := range s.Expand(ctx, operands) {
		if recursive {
			s.Walk(ctx, e, describe)
		} else {
			describe(e)
		}
	}
}

// field is what a letter of a -stat format stands for. An unknown one stands for itself.
func (s *Shell) field(ctx context.Context, e Entry, known owners, letter string) string {
	kind, replicas := "regular file", max(e.Replication, 1)
	if e.IsDir() {
		kind, replicas = "directory", 0
	}
	owner, group := known.of(e)
	when := modified(e)
	if letter == "x" || letter == "X" {
		when = s.accessed(ctx, e)
	}
	date, millis := when.UTC().Format(time.DateTime), fmt.Sprint(when.UnixMilli())
	value, ok := map[string]string{
		"a": fmt.Sprintf("%o", modeBits(e.Mode)), "A": permissions(e.Mode), "b": fmt.Sprint(e.Size), "F": kind,
		"g": display(group), "n": display(strings.Trim(e.Path.Base(), "/")), "o": fmt.Sprint(e.BlockSize), "r": fmt.Sprint(replicas),
		"u": display(owner), "x": date, "X": millis, "y": date, "Y": millis,
	}[letter]
	if !ok {
		return letter
	}
	return value
}

// test answers by its exit status alone.
func (s *Shell) test(ctx context.Context, operand string, o options) {
	entries, err := s.match(ctx, operand, s.Parse)
	if errors.Is(err, fs.ErrNotExist) {
		s.failed = true
		return
	}
	s.check(operand, err)
	for _, e := range entries {
		if o.has("d") && !e.IsDir() || o.has("f") && e.IsDir() || o.has("s") && e.Size == 0 || o.has("z") && e.Size > 0 ||
			o.has("r") && !s.may(ctx, e, storage.MayRead) || o.has("w") && !s.may(ctx, e, storage.MayWrite) {
			s.failed = true
		}
	}
}

// may says yes for a store that cannot tell, as Hadoop does.
func (s *Shell) may(ctx context.Context, e Entry, right storage.Right) bool {
	store, ok := storeAs[storage.AccessChecker](s, e)
	if !ok {
		return true
	}
	err := store.CheckAccess(ctx, e.Path, right)
	return !errors.Is(err, fs.ErrPermission) && s.check(e.Name, err)
}
