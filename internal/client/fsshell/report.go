package fsshell

import (
	"cmp"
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
	call
	owners             owners
	owner, group, size int
}

func (c call) list() {
	l := &lister{call: c, owners: owners{}, size: 10}
	for _, e := range c.Expand(c.ctx, c.padded(1)) {
		if !e.IsDir() || c.has("d") {
			l.print([]Entry{e})
			continue
		}
		children := c.Children(c.ctx, e)
		if len(children) > 0 && !c.has("R") && !c.has("C") {
			c.printf("Found %d items\n", len(children))
		}
		l.print(children)
	}
}

func (l *lister) print(entries []Entry) {
	if l.has("u") {
		for i, e := range entries {
			entries[i].ModTime = l.accessed(l.ctx, e)
		}
	}
	slices.SortStableFunc(entries, func(a, b Entry) int {
		if l.has("r") {
			a, b = b, a
		}
		switch {
		case l.has("t"):
			return b.ModTime.Compare(a.ModTime)
		case l.has("S"):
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
		if e.IsDir() && l.has("R") && !l.has("d") {
			l.print(l.Children(l.ctx, e))
		}
	}
}

func (l *lister) printLine(e Entry) {
	if l.has("C") {
		l.printf("%s\n", display(e.Name))
		return
	}
	kind, replicas := "-", strconv.Itoa(max(e.Replication, 1))
	if e.IsDir() {
		kind, replicas = "d", "-"
	}
	owner, group := l.owners.of(e)
	l.printf("%s%s %3s %-*s %-*s %*s %s %s\n", kind, permissions(e.Mode), replicas, l.owner, display(owner), l.group, display(group),
		l.size, formatSize(e.Size, l.has("h")), modified(e).Local().Format("2006-01-02 15:04"), display(e.Name))
}

// modified gives S3's directories, which have no time, the start of 1970.
func modified(e Entry) time.Time {
	if e.ModTime.IsZero() {
		return time.Unix(0, 0)
	}
	return e.ModTime
}

func (c call) stat() error {
	format, paths := "%y", c.operands
	if strings.Contains(paths[0], "%") {
		format, paths = paths[0], paths[1:]
	}
	if len(paths) == 0 {
		return errors.New("no path follows the format")
	}
	known, directive := owners{}, regexp.MustCompile(`(?s)%.?`)
	describe := func(e Entry) {
		c.printf("%s\n", directive.ReplaceAllStringFunc(format, func(d string) string { return c.field(e, known, d[1:]) }))
	}
	for _, e := range c.Expand(c.ctx, paths) {
		if c.has("R") {
			c.Walk(c.ctx, e, describe)
		} else {
			describe(e)
		}
	}
	return nil
}

// field is what a letter of a -stat format stands for. An unknown one stands for itself.
func (c call) field(e Entry, known owners, letter string) string {
	kind, replicas := "regular file", max(e.Replication, 1)
	if e.IsDir() {
		kind, replicas = "directory", 0
	}
	owner, group := known.of(e)
	when := modified(e)
	if letter == "x" || letter == "X" {
		when = c.accessed(c.ctx, e)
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
func (c call) test() error {
	if len(c.options) != 1 {
		return errors.New("give exactly one test flag")
	}
	entries, err := c.match(c.ctx, c.operands[0], c.Parse)
	if errors.Is(err, fs.ErrNotExist) {
		c.failed = true
		return nil
	}
	c.check(c.operands[0], err)
	for _, e := range entries {
		if c.has("d") && !e.IsDir() || c.has("f") && e.IsDir() || c.has("s") && e.Size == 0 || c.has("z") && e.Size > 0 ||
			c.has("r") && !c.may(e, storage.MayRead) || c.has("w") && !c.may(e, storage.MayWrite) {
			c.failed = true
		}
	}
	return nil
}

// may says yes for a store that cannot tell, as Hadoop does.
func (c call) may(e Entry, right storage.Right) bool {
	store, ok := storeAs[storage.AccessChecker](c.Shell, e)
	if !ok {
		return true
	}
	err := store.CheckAccess(c.ctx, e.Path, right)
	return !errors.Is(err, fs.ErrPermission) && c.check(e.Name, err)
}
