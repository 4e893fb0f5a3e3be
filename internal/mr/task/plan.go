package task

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/internal/mr/engine/merge"
	"github.com/heddle/heddle/internal/mr/graph"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/multistore"
)

const (
	// Below these sizes a further task costs more than it saves.
	minSplitBytes   = 4 << 20
	minReducerBytes = 16 << 20
	// Above these a failure wastes too much work.
	maxSplitBytes   = 256 << 20
	maxReducerBytes = 2 << 30
	// A map that sorts is fastest with about so much. More misses the processor's caches,
	// and has the kernel clear more memory for the sort buffer.
	sortedSplitBytes = 64 << 20

	// MaxReducers bounds the index that every map output starts with.
	MaxReducers = 100_000
)

// Planning is a job on its way to a plan.
type Planning struct {
	Job    *mrpb.Job
	Stores *multistore.Stores
	// The size of the cluster, which is zero while no node has joined.
	Nodes            int
	Capacity         *heddlev1.Resources
	ScratchFreeBytes int64

	notices []string
}

// Warn adds a notice for the user to the plan.
func (p *Planning) Warn(message string) { p.notices = append(p.notices, message) }

// Files lists one of the job's inputs and locates its blocks. It adds the user's
// options to the program's.
func (p *Planning) Files(ctx context.Context, name string, options input.ListOptions) ([]input.File, error) {
	paths := p.Job.InputPaths(name)
	patterns := make([]storage.Path, len(paths))
	for i, text := range paths {
		var err error
		if patterns[i], err = storage.Parse(text); err != nil {
			return nil, err
		}
	}
	options.Recursive, options.Include = p.Job.GetRecursive(), p.Job.GetInclude()
	options.Partitions = p.Job.GetPartitions()
	listing, err := input.List(ctx, p.Stores, patterns, options)
	if err != nil {
		return nil, err
	}
	if err := p.checkNotEmpty(ctx, paths, listing); err != nil {
		return nil, err
	}
	if err := p.checkReadable(ctx, listing.Files); err != nil {
		return nil, err
	}
	p.notices = append(p.notices, listing.Warnings...)
	return input.Locate(ctx, p.Stores, listing.Files)
}

// checkReadable refuses input on S3 that a commit has replaced only in part.
func (p *Planning) checkReadable(ctx context.Context, files []storage.Info) error {
	buckets := map[storage.Uploader][]storage.Path{}
	for _, file := range files {
		store, err := p.Stores.For(file.Path)
		if err != nil {
			return err
		}
		if bucket, ok := store.(storage.Uploader); ok {
			buckets[bucket] = append(buckets[bucket], file.Path)
		}
	}
	for bucket, paths := range buckets {
		if err := commit.CheckReadable(ctx, bucket, paths); err != nil {
			return err
		}
	}
	return nil
}

// slots is how many of the job's containers the cluster holds.
func (p *Planning) slots() int64 {
	return int64(max(1, resource.Of(p.Capacity).Holds(resource.Of(p.Job.GetContainer()), math.MaxInt32)))
}

// SplitBytes is the size of one map's share of so much input. Unless the user
// has chosen it, the maps fill whole waves, and one whose output is as large as
// its input does not spill.
//
// If the maps sort every record, sortedInputs counts the inputs that their reducers
// share, and else it is 0. Such maps get less, as long as a reducer can merge the
// outputs of all in one pass.
func (p *Planning) SplitBytes(total int64, sortedInputs int) int64 {
	if chosen := p.Job.GetTuning().GetSplitBytes(); chosen > 0 {
		return chosen
	}
	largest := min(maxSplitBytes, int64(BufferBytes(p.Job))*2/3)
	if sortedInputs > 0 {
		width := cmp.Or(int64(p.Job.GetTuning().GetMergeWidth()), merge.DefaultWidth) / int64(sortedInputs)
		// Filling the last wave adds maps.
		largest = min(largest, max(sortedSplitBytes, ceilDiv(total, max(1, width-p.slots()))))
	}
	maps := roundUp(ceilDiv(total, max(largest, minSplitBytes)), p.slots())
	return max(minSplitBytes, ceilDiv(total, max(1, maps)))
}

// Reducers is the number that the user asked for, or else one that suits so much input.
func (p *Planning) Reducers(total int64) int {
	if p.Job.Reducers != nil {
		return int(p.Job.GetReducers())
	}
	if busy := ceilDiv(total, minReducerBytes); busy <= p.slots() {
		return int(max(1, busy))
	}
	return int(min(MaxReducers, roundUp(ceilDiv(total, maxReducerBytes), p.slots())))
}

// Sizes are what a Program has decided for one node of its graph.
type Sizes struct {
	// Splits has those of each input that reads files, by its position.
	Splits   [][]*mrpb.Split
	Reducers int
	// Boundaries are for a total order.
	Boundaries [][]byte
}

// Plan gives the stages of a graph their tasks. It takes the sizes of each node.
func (p *Planning) Plan(g *graph.Graph, sizes []Sizes) (*mrpb.Plan, error) {
	plan := new(mrpb.Plan)
	var inputBytes int64
	for _, s := range g.Stages {
		stage := &mrpb.Stage{Name: s.Name, Sources: s.Sources, Checkpoint: s.Checkpoint, Output: p.Job.GetOutput()}
		switch size := sizes[s.Node]; {
		case !s.Reduces():
			stage.Splits, stage.Policy = size.Splits[s.Input], p.Job.GetMapPolicy()
			stage.Tasks = uint32(len(stage.GetSplits()))
			inputBytes += Bytes(stage.GetSplits())
		case size.Reducers > MaxReducers:
			return nil, fmt.Errorf("%d reducers are too many: the most is %d", size.Reducers, MaxReducers)
		default:
			stage.Tasks, stage.Boundaries, stage.Policy = uint32(size.Reducers), size.Boundaries, p.Job.GetReducePolicy()
		}
		plan.Stages = append(plan.Stages, stage)
	}
	// Reducers that spill hold a second copy of the maps' output.
	short := p.ScratchFreeBytes > 0 && 2*inputBytes > p.ScratchFreeBytes
	// A node compresses only large fetches, and only for the link. A job that exceeds the
	// cluster's memory also reads its map output from disks, often in small fetches.
	large := p.Nodes > 1 && inputBytes > p.Capacity.GetMemoryBytes()
	plan.CompressShuffle = slices.ContainsFunc(g.Stages, graph.Stage.Reduces) && (short || large)
	if asked, given := p.Job.GetTuning().GetSortBufferBytes(), BufferBytes(p.Job); asked > int64(given) {
		p.Warn(fmt.Sprintf("a sort buffer of %s does not fit a container of %s, so it is cut to %s; --memory raises both",
			units.Bytes(asked), units.Bytes(p.Job.GetContainer().GetMemoryBytes()), units.Bytes(given)))
	}
	plan.Notices = p.notices
	return plan, nil
}

// Bytes is the stored size of the splits' input.
func Bytes(splits []*mrpb.Split) (total int64) {
	for _, split := range splits {
		total += input.Bytes(split)
	}
	return total
}

func ceilDiv(a, b int64) int64 { return (a + b - 1) / b }

func roundUp(n, multiple int64) int64 { return ceilDiv(n, multiple) * multiple }
