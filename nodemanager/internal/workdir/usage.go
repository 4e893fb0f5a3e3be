package workdir

import (
	"context"
	"io/fs"
	"os"
	"strconv"
	"syscall"
)

// Usage is the disk space of one application.
type Usage struct {
	// Served is all that stays when its containers end.
	Served     int64
	Containers map[uint64]int64
}

// Total is the sum.
func (u Usage) Total() int64 {
	total := u.Served
	for _, size := range u.Containers {
		total += size
	}
	return total
}

// Measure counts the blocks of an application's files. It follows no link, and
// passes over what vanishes or cannot be read.
func Measure(ctx context.Context, dirs []Dir, application string) Usage {
	usage := Usage{Containers: map[uint64]int64{}}
	if application == "" {
		return usage
	}
	for _, dir := range dirs {
		apps, err := os.OpenRoot(dir.apps())
		if err != nil {
			continue
		}
		m := measurement{ctx: ctx, linked: map[uint64]bool{}}
		m.visit(apps, application, func(own *os.Root, entry fs.FileInfo) {
			size := m.tree(own, entry, 0)
			if id, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil {
				usage.Containers[id] += size
			} else {
				usage.Served += size
			}
		})
		apps.Close()
	}
	return usage
}

// Size counts the blocks of one of a directory's entries, as [Measure] does.
func Size(ctx context.Context, dir *os.Root, entry fs.FileInfo) int64 {
	return measurement{ctx: ctx, linked: map[uint64]bool{}}.tree(dir, entry, 0)
}

// Entries visits those of a directory's entries that can be read, a few at a time.
func Entries(ctx context.Context, dir *os.Root, visit func(entry fs.FileInfo)) {
	const batch = 256
	listing, err := dir.Open(".")
	if err != nil {
		return
	}
	defer listing.Close()
	for err == nil && ctx.Err() == nil {
		var entries []fs.FileInfo
		entries, err = listing.Readdir(batch)
		for _, entry := range entries {
			visit(entry)
		}
	}
}

// maxDepth bounds the descriptors that a task's nested directories can tie up.
const maxDepth = 256

// A measurement goes by descriptors and not by paths, so a directory that a task
// swaps for a link meanwhile leads nowhere.
type measurement struct {
	ctx context.Context
	// linked has the files with several names that have been counted.
	linked map[uint64]bool
}

func (m measurement) tree(parent *os.Root, entry fs.FileInfo, depth int) int64 {
	const blockSize = 512
	stat := entry.Sys().(*syscall.Stat_t)
	if m.linked[stat.Ino] {
		return 0
	}
	if stat.Nlink > 1 {
		m.linked[stat.Ino] = true
	}
	size := stat.Blocks * blockSize
	if entry.IsDir() && depth < maxDepth {
		m.visit(parent, entry.Name(), func(dir *os.Root, child fs.FileInfo) { size += m.tree(dir, child, depth+1) })
	}
	return size
}

func (m measurement) visit(parent *os.Root, name string, visit func(dir *os.Root, entry fs.FileInfo)) {
	dir, err := openUnlinked(parent, name)
	if err != nil {
		return
	}
	defer dir.Close()
	Entries(m.ctx, dir, func(entry fs.FileInfo) { visit(dir, entry) })
}
