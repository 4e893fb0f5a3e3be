package merge

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// DefaultWidth is how many files are merged at once unless Config says otherwise.
const DefaultWidth = 256

// Config says how a RunList writes and merges its runs.
type Config struct {
	// Dir is an existing directory for scratch files.
	Dir string
	// Partitions is how many partitions each run has.
	Partitions  int
	Compare     runs.Compare
	Compression runs.Compression
	// Width is the most files read at once: DefaultWidth if 0, and at least 2.
	Width int
	// Progress, if set, is called for every block written.
	Progress func()
}

// A RunList is the runs that a task has on disk, in order. It owns the scratch
// files among them. It is not safe for concurrent use.
type RunList struct {
	cfg     Config
	runs    []Run
	written int64
}

// NewRunList returns an empty list. Remove must follow.
func NewRunList(cfg Config) *RunList {
	if cfg.Width == 0 {
		cfg.Width = DefaultWidth
	}
	cfg.Width = max(cfg.Width, 2)
	return &RunList{cfg: cfg}
}

// Len is the number of runs.
func (l *RunList) Len() int { return len(l.runs) }

// Size is the stored size of all runs.
func (l *RunList) Size() int64 {
	var size int64
	for _, r := range l.runs {
		size += r.size
	}
	return size
}

// Written is how many records the list has written, in spills and merge passes.
func (l *RunList) Written() int64 { return l.written }

// Add appends a run that exists already.
func (l *RunList) Add(run Run) { l.runs = append(l.runs, run) }

// A Fill writes the records of one partition.
type Fill func(w *runs.Writer, partition int) error

// Spill appends a new scratch run.
func (l *RunList) Spill(ctx context.Context, fill Fill) error {
	run, err := l.writeScratch(ctx, fill)
	if err == nil {
		l.Add(run)
	}
	return err
}

func (l *RunList) writeScratch(ctx context.Context, fill Fill) (Run, error) {
	file, err := os.CreateTemp(l.cfg.Dir, ".heddle-spill-")
	if err != nil {
		return Run{}, fmt.Errorf("spill: %w", err)
	}
	summary, err := l.Write(ctx, file, fill)
	if err != nil {
		return Run{}, fmt.Errorf("spill: %w", err)
	}
	return scratchRun(file.Name(), l.cfg.Partitions, summary), nil
}

// Write fills and closes a file that does not join the list, or removes it on
// failure.
func (l *RunList) Write(ctx context.Context, file *os.File, fill Fill) (runs.Summary, error) {
	w := runs.NewWriter(ctx, file, runs.WriterOptions{
		Partitions:  l.cfg.Partitions,
		Compression: l.cfg.Compression,
		Progress:    l.cfg.Progress,
	})
	defer w.Discard()
	for partition := range l.cfg.Partitions {
		if err := fill(w, partition); err != nil {
			return runs.Summary{}, err
		}
		if err := w.EndPartition(); err != nil {
			return runs.Summary{}, err
		}
	}
	summary, err := w.Finish()
	l.written += summary.Records
	return summary, err
}

// Fits reports whether one pass can merge all the runs in so much memory.
func (l *RunList) Fits(memory int) bool {
	return len(l.runs) <= l.cfg.Width && buffersOf(l.runs) <= memory
}

// Open merges runs with each other until one pass can merge the rest, and opens
// that pass, which borrows memory.
func (l *RunList) Open(ctx context.Context, memory []byte) (*Pass, error) {
	for !l.Fits(len(memory)) {
		start, n := l.nextMerge(len(memory))
		if n < 2 {
			return nil, fmt.Errorf("%w to merge in %d bytes of memory: give the task more", runs.ErrRecordTooLarge, len(memory))
		}
		if err := l.mergeWindow(ctx, start, start+n, memory); err != nil {
			return nil, err
		}
	}
	return openPass(ctx, l.runs, memory, l.cfg.Compare)
}

// nextMerge picks n neighbouring runs to merge. It takes no more than it must,
// so that the last pass is a full one and the least data is written twice.
func (l *RunList) nextMerge(memory int) (start, n int) {
	count := len(l.runs)
	width := min(l.cfg.Width, max(2, memory/(buffersOf(l.runs)/count+1)))
	n = min(count, 2+max(0, count-2)%(width-1))
	for ; n >= 2; n-- {
		start = cheapestWindow(l.runs, n)
		if buffersOf(l.runs[start:start+n]) <= memory {
			break
		}
	}
	return start, n
}

func (l *RunList) mergeWindow(ctx context.Context, start, end int, memory []byte) error {
	pass, err := openPass(ctx, l.runs[start:end], memory, l.cfg.Compare)
	if err != nil {
		return err
	}
	defer pass.Close()
	merged, err := l.writeScratch(ctx, func(w *runs.Writer, partition int) error {
		records, err := pass.Partition(partition)
		if err != nil {
			return err
		}
		return w.AddAll(records)
	})
	if err != nil {
		return err
	}
	for _, r := range l.runs[start:end] {
		r.remove()
	}
	l.runs = slices.Replace(l.runs, start, end, merged)
	return nil
}

// Remove empties the list and removes its scratch files.
func (l *RunList) Remove() {
	for _, r := range l.runs {
		r.remove()
	}
	l.runs = nil
}
