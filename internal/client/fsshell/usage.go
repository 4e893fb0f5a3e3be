package fsshell

import (
	"context"
	"fmt"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/heddle/heddle/internal/storage"
)

// Measure adds up root and everything below it, but no snapshot.
func (s *Shell) Measure(ctx context.Context, root Entry) (u storage.Usage) {
	s.Walk(ctx, root, func(e Entry) {
		if e.IsDir() {
			u.Directories++
			return
		}
		u.Files++
		u.Bytes += e.Size
		u.Stored += e.Size * int64(max(e.Replication, 1))
	})
	return u
}

// summarize asks the store if it can, which is quicker, and counts snapshots unless -x is given.
func (s *Shell) summarize(ctx context.Context, root Entry, o options) (_ storage.Usage, _ storage.Quotas, ok bool) {
	if store, ok := storeAs[storage.Summarizer](s, root); ok && (!o.has("x") || o.has("q") || o.has("u")) {
		usage, quotas, err := store.Summarize(ctx, root.Path)
		return usage, quotas, s.check(root.Name, err)
	}
	return s.Measure(ctx, root), storage.Quotas{Names: -1, Stored: -1}, true
}

// Breakdown returns what "du" has a line for: each operand, or unless summarize
// each entry of those that are directories.
func (s *Shell) Breakdown(ctx context.Context, operands []string, summarize bool) (entries []Entry) {
	for _, e := range s.Expand(ctx, operands) {
		if e.IsDir() && !summarize {
			entries = append(entries, s.Children(ctx, e)...)
		} else {
			entries = append(entries, e)
		}
	}
	return entries
}

func (s *Shell) diskUsage(ctx context.Context, operands []string, o options) {
	table := tabwriter.NewWriter(s.Stdout, 0, 0, 2, ' ', 0)
	entries := s.Breakdown(ctx, operands, o.has("s"))
	if o.has("v") && len(entries) > 0 {
		fmt.Fprintln(table, "SIZE\tDISK_SPACE_CONSUMED_WITH_ALL_REPLICAS\tFULL_PATH_NAME")
	}
	for _, e := range entries {
		if u, _, ok := s.summarize(ctx, e, o); ok {
			fmt.Fprintf(table, "%s\t%s\t%s\n", formatSize(u.Bytes, o.has("h")), formatSize(u.Stored, o.has("h")), display(e.Name))
		}
	}
	s.check("standard output", table.Flush())
}

func (s *Shell) count(ctx context.Context, operands []string, o options) {
	row := func(names, stored [2]string, directories, files, bytes, name string) {
		if o.has("q") || o.has("u") {
			s.printf("%12s %15s %15s %15s ", names[0], names[1], stored[0], stored[1])
		}
		if !o.has("u") {
			s.printf("%12s %12s %18s ", directories, files, bytes)
		}
		s.printf("%s\n", name)
	}
	size := func(n int64) string { return formatSize(n, o.has("h")) }
	quota := func(limit, used int64) [2]string {
		if limit < 0 {
			return [2]string{"none", "inf"}
		}
		return [2]string{size(limit), size(limit - used)}
	}
	if o.has("v") {
		row([2]string{"QUOTA", "REM_QUOTA"}, [2]string{"SPACE_QUOTA", "REM_SPACE_QUOTA"}, "DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE", "PATHNAME")
	}
	for _, e := range s.Expand(ctx, operands) {
		if u, q, ok := s.summarize(ctx, e, o); ok {
			row(quota(q.Names, u.Directories+u.Files), quota(q.Stored, u.Stored),
				size(u.Directories), size(u.Files), size(u.Bytes), display(e.Name))
		}
	}
}

// freeSpace gives a store with no limit the largest size there is, as Hadoop does.
func (s *Shell) freeSpace(ctx context.Context, operands []string, human bool) {
	size := func(n int64) string { return formatSize(n, human) }
	rows := [][]string{{"Filesystem", "Size", "Used", "Available", "Use%"}}
	for _, e := range s.Expand(ctx, operands) {
		space, err := storage.Space{Size: math.MaxInt64, Available: math.MaxInt64}, error(nil)
		if store, ok := storeAs[storage.SpaceReporter](s, e); ok {
			space, err = store.Space(ctx, e.Path)
		}
		if s.check(e.Name, err) {
			percent := math.Round(100 * float64(space.Used) / float64(max(space.Size, 1)))
			rows = append(rows, []string{s.storeURL(e), size(space.Size), size(space.Used), size(space.Available), fmt.Sprint(percent, "%")})
		}
	}
	if len(rows) == 1 {
		return
	}
	var widths [5]int
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], len(cell))
		}
	}
	for _, row := range rows {
		s.printf("%-*s", widths[0], row[0])
		for i, cell := range row[1:] {
			s.printf("  %*s", widths[i+1], cell)
		}
		s.printf("\n")
	}
}

func (s *Shell) storeURL(e Entry) string {
	if e.Path.Scheme() == storage.File {
		return "file:///"
	}
	root, _ := s.Stores.Canonical(e.Path.Root()) // e was found there
	return strings.TrimSuffix(root.HadoopURL(), "/")
}
