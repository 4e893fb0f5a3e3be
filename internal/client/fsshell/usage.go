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
func (c call) summarize(root Entry) (_ storage.Usage, _ storage.Quotas, ok bool) {
	if store, ok := storeAs[storage.Summarizer](c.Shell, root); ok && (!c.has("x") || c.has("q") || c.has("u")) {
		usage, quotas, err := store.Summarize(c.ctx, root.Path)
		return usage, quotas, c.check(root.Name, err)
	}
	return c.Measure(c.ctx, root), storage.Quotas{Names: -1, Stored: -1}, true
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

func (c call) size(n int64) string { return formatSize(n, c.has("h")) }

func (c call) diskUsage() {
	table := tabwriter.NewWriter(c.Stdout, 0, 0, 2, ' ', 0)
	entries := c.Breakdown(c.ctx, c.padded(1), c.has("s"))
	if c.has("v") && len(entries) > 0 {
		fmt.Fprintln(table, "SIZE\tDISK_SPACE_CONSUMED_WITH_ALL_REPLICAS\tFULL_PATH_NAME")
	}
	for _, e := range entries {
		if u, _, ok := c.summarize(e); ok {
			fmt.Fprintf(table, "%s\t%s\t%s\n", c.size(u.Bytes), c.size(u.Stored), display(e.Name))
		}
	}
	c.check("standard output", table.Flush())
}

func (c call) count() {
	row := func(names, stored [2]string, directories, files, bytes, name string) {
		if c.has("q") || c.has("u") {
			c.printf("%12s %15s %15s %15s ", names[0], names[1], stored[0], stored[1])
		}
		if !c.has("u") {
			c.printf("%12s %12s %18s ", directories, files, bytes)
		}
		c.printf("%s\n", name)
	}
	quota := func(limit, used int64) [2]string {
		if limit < 0 {
			return [2]string{"none", "inf"}
		}
		return [2]string{c.size(limit), c.size(limit - used)}
	}
	if c.has("v") {
		row([2]string{"QUOTA", "REM_QUOTA"}, [2]string{"SPACE_QUOTA", "REM_SPACE_QUOTA"}, "DIR_COUNT", "FILE_COUNT", "CONTENT_SIZE", "PATHNAME")
	}
	for _, e := range c.Expand(c.ctx, c.operands) {
		if u, q, ok := c.summarize(e); ok {
			row(quota(q.Names, u.Directories+u.Files), quota(q.Stored, u.Stored),
				c.size(u.Directories), c.size(u.Files), c.size(u.Bytes), display(e.Name))
		}
	}
}

// freeSpace gives a store with no limit the largest size there is, as Hadoop does.
func (c call) freeSpace() {
	if len(c.operands) == 0 {
		c.operands = []string{"/"}
	}
	rows := [][]string{{"Filesystem", "Size", "Used", "Available", "Use%"}}
	for _, e := range c.Expand(c.ctx, c.operands) {
		space, err := storage.Space{Size: math.MaxInt64, Available: math.MaxInt64}, error(nil)
		if store, ok := storeAs[storage.SpaceReporter](c.Shell, e); ok {
			space, err = store.Space(c.ctx, e.Path)
		}
		if c.check(e.Name, err) {
			percent := math.Round(100 * float64(space.Used) / float64(max(space.Size, 1)))
			rows = append(rows, []string{c.storeURL(e), c.size(space.Size), c.size(space.Used), c.size(space.Available), fmt.Sprint(percent, "%")})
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
		c.printf("%-*s", widths[0], row[0])
		for i, cell := range row[1:] {
			c.printf("  %*s", widths[i+1], cell)
		}
		c.printf("\n")
	}
}

func (s *Shell) storeURL(e Entry) string {
	if e.Path.Scheme() == storage.File {
		return "file:///"
	}
	root, _ := s.Stores.Canonical(e.Path.Root()) // e was found there
	return strings.TrimSuffix(root.HadoopURL(), "/")
}
