package merge

import (
	"io"
	"os"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// A Run is a file of sorted records that waits to be merged. It holds no file
// descriptor.
type Run struct {
	// Scratch says that the file is to be removed once it has been merged.
	Scratch bool
	// Blame, if set, rewrites a failure to read the file, to say whose it is.
	Blame func(error) error

	path   string
	size   int64
	buffer int
	locate func(file io.ReaderAt, partition int) (runs.Segment, error)
}

// SegmentRun is a run of one partition: the given segment of the file at path.
func SegmentRun(path string, segment runs.Segment) Run {
	return Run{
		path:   path,
		size:   segment.Size,
		buffer: segment.ReadBuffer(),
		locate: func(io.ReaderAt, int) (runs.Segment, error) { return segment, nil },
	}
}

func scratchRun(path string, partitions int, file runs.Summary) Run {
	return Run{
		Scratch: true,
		path:    path,
		size:    file.Size - runs.EntryOffset(partitions),
		buffer:  file.ReadBuffer,
		locate: func(r io.ReaderAt, partition int) (runs.Segment, error) {
			return runs.ReadEntry(r, partition, file.Digest)
		},
	}
}

func (r Run) blame(err error) error {
	if r.Blame != nil {
		return r.Blame(err)
	}
	return &os.PathError{Op: "merge", Path: r.path, Err: err}
}

func (r Run) remove() {
	if r.Scratch {
		// What cannot be removed now goes with the container's directory.
		_ = os.Remove(r.path)
	}
}

func buffersOf(list []Run) int {
	total := 0
	for _, r := range list {
		total += r.buffer
	}
	return total
}

// cheapestWindow returns the start of the n neighbours with the fewest bytes.
// Merging only neighbours keeps the whole merge stable.
func cheapestWindow(list []Run, n int) int {
	var best int
	var size, bestSize int64
	for i, r := range list {
		size += r.size
		if i >= n {
			size -= list[i-n].size
		}
		if i == n-1 || i >= n && size < bestSize {
			best, bestSize = i-n+1, size
		}
	}
	return best
}
