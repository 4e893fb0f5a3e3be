package task

import (
	"path/filepath"

	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/runs"
	"github.com/heddle/heddle/internal/mr/sorter"
)

// sortedOutput holds the attempt's sorter or table, if it has made one.
type sortedOutput struct {
	collector interface {
		Finish(path string) (sorter.Output, error)
		Close()
	}
}

// NewSorter returns where a task of a stage with partitions puts its records.
// Either argument may be nil. An attempt has one sorter or table.
func (a *Attempt) NewSorter(order runs.Compare, combine sorter.Combiner) (*sorter.Sorter, error) {
	config, err := a.sorterConfig(order)
	if err != nil {
		return nil, err
	}
	config.Combine = combine
	s, err := sorter.New(a.ctx, config)
	if err == nil {
		a.sorted.collector = s
	}
	return s, err
}

// NewTable is [Attempt.NewSorter] for values that fold.
func NewTable[V any](a *Attempt, order runs.Compare, folding sorter.Folding[V]) (*sorter.Table[V], error) {
	config, err := a.sorterConfig(order)
	if err != nil {
		return nil, err
	}
	table, err := sorter.NewTable(a.ctx, config, folding)
	if err == nil {
		a.sorted.collector = table
	}
	return table, err
}

func (a *Attempt) sorterConfig(order runs.Compare) (sorter.Config, error) {
	dir, err := a.Dir()
	return sorter.Config{
		Memory: a.bufferPart(1), Dir: dir, Partitions: int(a.Stage.GetPartitions()), Compare: order,
		Compression: a.compression(), MergeWidth: int(a.Host.Job.GetTuning().GetMergeWidth()), Progress: a.Progress,
	}, err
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
	if a.sorted.collector == nil {
		return nil
	}
	if len(a.Stage.GetSources()) == 0 {
		a.nextPhase()
	}
	name := a.ID.Name()
	output, err := a.sorted.collector.Finish(filepath.Join(a.Host.ServedDir, name))
	if err != nil {
		return err
	}
	success.ShuffleOutput = &mrpb.ShuffleOutput{File: name, Size: output.Size, Digest: output.Digest}
	a.Count(EngineGroup, MapOutputRecords, output.Stats.Records)
	a.Count(EngineGroup, MapOutputBytes, output.Stats.Bytes)
	a.Count(EngineGroup, MapOutputStoredBytes, output.Size)
	a.Count(EngineGroup, CombineInputRecords, output.Stats.CombineIn)
	a.Count(EngineGroup, CombineOutputRecords, output.Stats.CombineOut)
	a.Count(EngineGroup, SpilledRecords, output.Stats.SpilledRecords)
	return nil
}

func (s *sortedOutput) close() {
	if s.collector != nil {
		s.collector.Close()
	}
}
