package workdir

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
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
		entries, _ := os.ReadDir(dir.Application(application))
		linked := map[uint64]bool{}
		for _, entry := range entries {
			size := measureTree(ctx, filepath.Join(dir.Application(application), entry.Name()), linked)
			if id, err := strconv.ParseUint(entry.Name(), 10, 64); err == nil {
				usage.Containers[id] += size
			} else {
				usage.Served += size
			}
		}
	}
	return usage
}

// measureTree counts a file with several names once, by way of linked.
func measureTree(ctx context.Context, root string, linked map[uint64]bool) (size int64) {
	const blockSize = 512
	_ = filepath.WalkDir(root, func(path string, _ fs.DirEntry, _ error) error {
		var stat syscall.Stat_t
		if syscall.Lstat(path, &stat) == nil && !linked[stat.Ino] {
			if size += stat.Blocks * blockSize; stat.Nlink > 1 {
				linked[stat.Ino] = true
			}
		}
		return ctx.Err()
	})
	return size
}
