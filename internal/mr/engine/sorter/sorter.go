// Package sorter is the map side of the engine. It turns the records that a
// mapper emits into one file, partitioned and sorted, within a fixed amount of
// memory.
//
// A Sorter keeps every record, and those with equal keys in the order they came.
// A Table in front of it folds the values of equal keys first. Neither is safe
// for concurrent use.
package sorter

import (
	"context"
	"fmt"
	"os"

	"github.com/heddle/heddle/internal/mr/engine/merge"
	"github.com/heddle/heddle/internal/mr/engine/runs"
)

const (
	// MinMemory is the least Config.Memory.
	MinMemory = 256 << 10
	// maxMemory is as far as the 32-bit offsets of entries reach.
	maxMemory = 1<<32 - 1
	// minSpillsToRecombine is from how many spills on the final merge is worth
	// combining again. It is Hadoop's default.
	minSpillsToRecombine = 3
)

// Config describes the output of one map task.
type Config struct {
	// Memory is borrowed until Finish or Close; what it holds does not matter.
	// A record may take up to a quarter of it. Beyond it the sorter needs about
	// 400 KiB of heap, and 70 bytes for each partition.
	Memory []byte
	// Dir is an existing directory for spills.
	Dir        string
	Partitions int
	Compare    runs.Compare
	// Combine, if set, rewrites each partition of each spill that has records.
	Combine     Combiner
	Compression runs.Compression
	// MergeWidth is the most spills read at once; 0 means merge.DefaultWidth.
	MergeWidth int
	// Progress, if set, is called often while spilling and merging.
	Progress func()
}

// Stats are the sorter's share of a task's counters.
type Stats struct {
	// Records and Bytes count the keys and values added, before any combining.
	// Of what a Table folds, Bytes counts each key as often as it was added but
	// only the folded value.
	Records, Bytes int64
	// CombineIn and CombineOut count records, for a Table and Combine together.
	CombineIn, CombineOut int64
	// SpilledRecords counts the records written to any file, the output too.
	SpilledRecords int64
	// Spills counts the times that a full buffer went to a scratch file.
	Spills int
}

// Output describes a finished map output.
type Output struct {
	Size   int64
	Digest uint64
	Stats  Stats
}

// A Sorter collects the output of one map task.
type Sorter struct {
	ctx       context.Context
	cfg       Config
	maxRecord int
	packs     bool
	packed    int64 // records that became part of another
	buffer    buffer
	spills    *merge.RunList
	stats     Stats
	err       error
}

// New returns an empty Sorter. Close must follow.
func New(ctx context.Context, cfg Config) (*Sorter, error) {
	if len(cfg.Memory) < MinMemory {
		return nil, fmt.Errorf("a sort buffer of %d bytes is too small: the least is %d", len(cfg.Memory), MinMemory)
	}
	if cfg.Partitions < 1 {
		return nil, fmt.Errorf("cannot sort into %d partitions", cfg.Partitions)
	}
	cfg.Memory = aligned(cfg.Memory[:min(len(cfg.Memory), maxMemory)])
	s := &Sorter{
		ctx:       ctx,
		cfg:       cfg,
		maxRecord: min(len(cfg.Memory)/4, runs.MaxRecord),
		buffer:    buffer{bounds: make([]int, cfg.Partitions+1)},
		spills: merge.NewRunList(merge.Config{
			Dir:         cfg.Dir,
			Partitions:  cfg.Partitions,
			Compare:     cfg.Compare,
			Compression: cfg.Compression,
			Width:       cfg.MergeWidth,
			Progress:    cfg.Progress,
		}),
	}
	s.buffer.reset(cfg.Memory)
	return s, nil
}

// Add copies a record into a partition. After a failure, every later Add and
// Finish returns the same error.
func (s *Sorter) Add(partition int, key, value []byte) error {
	size := len(key) + len(value)
	if !s.buffer.fits(size) || size > s.maxRecord || uint(partition) >= uint(s.cfg.Partitions) || s.err != nil {
		if s.err == nil {
			s.err = s.makeRoom(partition, size)
		}
		if s.err != nil {
			return s.err
		}
	}
	s.stats.Records++
	s.stats.Bytes += int64(size)
	b, prefix := &s.buffer, runs.PrefixOf(key)
	if s.packs && b.count > 0 && b.last().prefix == prefix && b.last().bucket == uint32(partition) && b.pack(key, value) {
		s.packed++
		return nil
	}
	b.add(partition, prefix)
	b.used += runs.PutRecord(b.memory[b.used:], key, value)
	return nil
}

func (s *Sorter) makeRoom(partition, size int) error {
	if partition < 0 || partition >= s.cfg.Partitions {
		return fmt.Errorf("the partitioner chose partition %d, outside 0 to %d", partition, s.cfg.Partitions-1)
	}
	if err := s.checkSize(size); err != nil {
		return err
	}
	return s.spill()
}

func (s *Sorter) checkSize(size int) error {
	if size > s.maxRecord {
		return fmt.Errorf("%w: %d bytes, where a sort buffer of %d bytes takes at most %d: give the task more memory",
			runs.ErrRecordTooLarge, size, len(s.cfg.Memory), s.maxRecord)
	}
	return nil
}

func (s *Sorter) spill() error {
	if s.buffer.count == 0 {
		return nil
	}
	if err := s.buffer.sort(s.ctx, s.cfg.Compare, s.cfg.Progress); err != nil {
		return err
	}
	if err := s.spills.Spill(s.ctx, s.fillFromBuffer); err != nil {
		return err
	}
	s.stats.Spills++
	s.buffer.reset(s.buffer.memory)
	return nil
}

func (s *Sorter) fillFromBuffer(w *runs.Writer, partition int) error {
	if s.cfg.Combine == nil {
		return s.buffer.write(w, partition)
	}
	return s.combineInto(w, s.buffer.partition(partition))
}

// Finish writes the output to a new file at path and removes the spills. On
// failure it leaves no file.
func (s *Sorter) Finish(path string) (Output, error) {
	defer s.Close()
	if s.err != nil {
		return Output{}, s.err
	}
	var summary runs.Summary
	var err error
	if s.spills.Len() > 0 {
		summary, err = s.mergeSpills(path)
	} else if err = s.buffer.sort(s.ctx, s.cfg.Compare, s.cfg.Progress); err == nil {
		summary, err = s.writeOutput(path, s.fillFromBuffer)
	}
	if err != nil {
		return Output{}, err
	}
	s.stats.SpilledRecords = Unpacked(s.spills.Written(), s.stats.Records-s.packed, s.stats.Records)
	return Output{Size: summary.Size, Digest: summary.Digest, Stats: s.stats}, nil
}

// mergeSpills merges the spills and the buffer. The buffer joins in straight
// from memory if it leaves room to read the spills and needs no combining.
func (s *Sorter) mergeSpills(path string) (runs.Summary, error) {
	memory := s.buffer.unused()
	if s.cfg.Combine != nil || !s.spills.Fits(len(memory)) {
		if err := s.spill(); err != nil {
			return runs.Summary{}, err
		}
		memory = s.cfg.Memory
	}
	if err := s.buffer.sort(s.ctx, s.cfg.Compare, s.cfg.Progress); err != nil {
		return runs.Summary{}, err
	}
	pass, err := s.spills.Open(s.ctx, memory)
	if err != nil {
		return runs.Summary{}, err
	}
	defer pass.Close()
	return s.writeOutput(path, func(w *runs.Writer, partition int) error {
		records, err := pass.Partition(partition, s.buffer.partition(partition))
		if err != nil {
			return err
		}
		if s.stats.Spills < minSpillsToRecombine {
			return w.AddAll(records)
		}
		return s.combineInto(w, records)
	})
}

func (s *Sorter) writeOutput(path string, fill merge.Fill) (runs.Summary, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return runs.Summary{}, fmt.Errorf("create the map output: %w", err)
	}
	return s.spills.Write(s.ctx, file, fill)
}

// Close removes the spills. It may follow Finish.
func (s *Sorter) Close() {
	s.spills.Remove()
	if s.err == nil {
		s.err = fmt.Errorf("the map output is finished: %w", os.ErrClosed)
	}
}
