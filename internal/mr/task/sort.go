package task

import (
	"fmt"
	"path/filepath"

	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/sorter"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

// A Branch is the part of an attempt's output that one later stage reads.
type Branch struct {
	// Reader is that stage. It has a task for each partition.
	Reader *mrpb.Stage

	attempt   *Attempt
	index     int
	collector interface {
		Finish(path string) (sorter.Output, error)
		Close()
	}
}

// NewSorter returns where the branch's records go. Either argument may be nil.
// A branch has one sorter or table.
func (b *Branch) NewSorter(order runs.Compare, combine sorter.Combiner) (*sorter.Sorter, error) {
	config := b.sorterConfig(order)
	config.Combine = combine
	s, err := sorter.New(b.attempt.ctx, config)
	if err != nil {
		return nil, b.tooSmall(err)
	}
	b.collector = s
	return s, nil
}

// NewTable is [Branch.NewSorter] for values that fold.
func NewTable[V any](b *Branch, order runs.Compare, folding sorter.Folding[V]) (*sorter.Table[V], error) {
	table, err := sorter.NewTable(b.attempt.ctx, b.sorterConfig(order), folding)
	if err != nil {
		return nil, b.tooSmall(err)
	}
	b.collector = table
	return table, nil
}

// tooSmall explains a refusal of the buffer, which the branches share.
func (b *Branch) tooSmall(err error) error {
	if readers := len(b.attempt.Branches); readers > 1 {
		return Permanent(fmt.Errorf("%w; %d stages read this one and share its buffer, so raise --memory", err, readers))
	}
	return err
}

// A sorter removes its own spills, and so needs no directory of the attempt's,
// which would cost a tiny task more than its work.
func (b *Branch) sorterConfig(order runs.Compare) sorter.Config {
	a := b.attempt
	_, memory := a.bufferShares()
	share := len(memory) / len(a.Branches)
	return sorter.Config{
		Memory: memory[b.index*share:][:share:share], Dir: a.Host.ScratchDir, Partitions: int(b.Reader.GetTasks()), Compare: order,
		Compression: a.compression(), MergeWidth: int(a.Host.Job.GetTuning().GetMergeWidth()), Progress: a.Progress,
	}
}

func (a *Attempt) compression() runs.Compression {
	switch tuning := a.Host.Job.GetTuning(); {
	case tuning.GetCompressShuffle():
		return runs.On
	case tuning != nil && tuning.CompressShuffle != nil:
		return runs.Off
	case a.Host.Plan.GetCompressShuffle():
		return runs.Thrifty
	default:
		return runs.Auto
	}
}

func (a *Attempt) finishSorting(success *mrpb.Success) error {
	if len(a.Branches) == 0 {
		return nil
	}
	if len(a.Stage.GetSources()) == 0 {
		a.nextPhase()
	}
	files := make([]*mrpb.Branch, len(a.Branches))
	for i, branch := range a.Branches {
		var err error
		if files[i], err = branch.finish(); err != nil {
			return err
		}
	}
	success.ShuffleOutput = mrpb.NewShuffleOutput(files)
	return nil
}

func (b *Branch) finish() (*mrpb.Branch, error) {
	a := b.attempt
	if b.collector == nil {
		return nil, fmt.Errorf("the task ended without an output for %s", b.Reader.GetName())
	}
	name := a.ID.Name()
	if b.index > 0 {
		name += fmt.Sprint("-b", b.index)
	}
	output, err := b.collector.Finish(filepath.Join(a.Host.ServedDir, name))
	if err == nil && a.Stage.GetCheckpoint() {
		err = a.keep(name)
	}
	if err != nil {
		return nil, err
	}
	a.Count(EngineGroup, MapOutputRecords, output.Stats.Records)
	a.Count(EngineGroup, MapOutputBytes, output.Stats.Bytes)
	a.Count(EngineGroup, MapOutputStoredBytes, output.Size)
	a.Count(EngineGroup, CombineInputRecords, output.Stats.CombineIn)
	a.Count(EngineGroup, CombineOutputRecords, output.Stats.CombineOut)
	a.Count(EngineGroup, SpilledRecords, output.Stats.SpilledRecords)
	return &mrpb.Branch{File: name, Size: output.Size, Digest: output.Digest}, nil
}

func (b *Branch) close() {
	if b.collector != nil {
		b.collector.Close()
	}
}
