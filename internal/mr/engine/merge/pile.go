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

// Config says how a Pile writes and merges its runs.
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

// A Pile is the runs that a task has on disk, in order. It owns the scratch
// files among them. It is not safe for concurrent use.
type Pile struct {
	cfg     Config
	runs    []Run
	written int64
}

// NewPile returns an empty pile. Remove must follow.
func NewPile(cfg Config) *Pile {
	if cfg.Width == 0 {
		cfg.Width = DefaultWidth
	}
	cfg.Width = max(cfg.Width, 2)
	return &Pile{cfg: cfg}
}

// Len is the number of runs.
func (p *Pile) Len() int { return len(p.runs) }

// Size is the stored size of all runs.
func (p *Pile) Size() int64 {
	var size int64
	for _, r := range p.runs {
		size += r.size
	}
	return size
}

// Written is how many records the pile has written, in spills and merge passes.
func (p *Pile) Written() int64 { return p.written }

// Add appends a run that exists already.
func (p *Pile) Add(run Run) { p.runs = append(p.runs, run) }

// A Fill writes the records of one partition.
type Fill func(w *runs.Writer, partition int) error

// Spill appends a new scratch run.
func (p *Pile) Spill(ctx context.Context, fill Fill) error {
	run, err := p.writeScratch(ctx, fill)
	if err == nil {
		p.Add(run)
	}
	return err
}

func (p *Pile) writeScratch(ctx context.Context, fill Fill) (Run, error) {
	file, err := os.CreateTemp(p.cfg.Dir, ".heddle-spill-")
	if err != nil {
		return Run{}, fmt.Errorf("spill: %w", err)
	}
	summary, err := p.Write(ctx, file, fill)
	if err != nil {
		return Run{}, fmt.Errorf("spill: %w", err)
	}
	return scratchRun(file.Name(), p.cfg.Partitions, summary), nil
}

// Write fills and closes a file that does not join the pile, or removes it on
// failure.
func (p *Pile) Write(ctx context.Context, file *os.File, fill Fill) (runs.Summary, error) {
	w := runs.NewWriter(ctx, file, runs.WriterOptions{
		Partitions:  p.cfg.Partitions,
		Compression: p.cfg.Compression,
		Progress:    p.cfg.Progress,
	})
	defer w.Discard()
	for partition := range p.cfg.Partitions {
		if err := fill(w, partition); err != nil {
			return runs.Summary{}, err
		}
		if err := w.EndPartition(); err != nil {
			return runs.Summary{}, err
		}
	}
	summary, err := w.Finish()
	p.written += summary.Records
	return summary, err
}

// Fits reports whether one pass can merge all the runs in so much memory.
func (p *Pile) Fits(memory int) bool {
	return len(p.runs) <= p.cfg.Width && buffersOf(p.runs) <= memory
}

// Open merges runs with each other until one pass can merge the rest, and opens
// that pass, which borrows memory.
func (p *Pile) Open(ctx context.Context, memory []byte) (*Pass, error) {
	for !p.Fits(len(memory)) {
		start, n := p.nextMerge(len(memory))
		if n < 2 {
			return nil, fmt.Errorf("%w to merge in %d bytes of memory: give the task more", runs.ErrRecordTooLarge, len(memory))
		}
		if err := p.mergeWindow(ctx, start, start+n, memory); err != nil {
			return nil, err
		}
	}
	return openPass(ctx, p.runs, memory, p.cfg.Compare)
}

// nextMerge picks n neighbouring runs to merge. It takes no more than it must,
// so that the last pass is a full one and the least data is written twice.
func (p *Pile) nextMerge(memory int) (start, n int) {
	count := len(p.runs)
	width := min(p.cfg.Width, max(2, memory/(buffersOf(p.runs)/count+1)))
	n = min(count, 2+max(0, count-2)%(width-1))
	for ; n >= 2; n-- {
		start = cheapestWindow(p.runs, n)
		if buffersOf(p.runs[start:start+n]) <= memory {
			break
		}
	}
	return start, n
}

func (p *Pile) mergeWindow(ctx context.Context, start, end int, memory []byte) error {
	pass, err := openPass(ctx, p.runs[start:end], memory, p.cfg.Compare)
	if err != nil {
		return err
	}
	defer pass.Close()
	merged, err := p.writeScratch(ctx, func(w *runs.Writer, partition int) error {
		records, err := pass.Partition(partition)
		if err != nil {
			return err
		}
		return w.AddAll(records)
	})
	if err != nil {
		return err
	}
	for _, r := range p.runs[start:end] {
		r.remove()
	}
	p.runs = slices.Replace(p.runs, start, end, merged)
	return nil
}

// Remove empties the pile and removes its scratch files.
func (p *Pile) Remove() {
	for _, r := range p.runs {
		r.remove()
	}
	p.runs = nil
}
