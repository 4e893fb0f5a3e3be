package task

import (
	"errors"
	"strconv"
	"sync"

	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/mr/engine/merge"
	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/shuffle"
	"github.com/heddle/heddle/internal/mr/engine/sorter"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

// A gatherer connects the feed of source outputs to the shuffle, which starts
// only once the Program has said how keys are ordered.
type gatherer struct {
	groups *merge.Groups

	mu      sync.Mutex
	shuffle *shuffle.Shuffle
	early   []shuffle.Output
	// sources remembers how each output was announced.
	sources map[shuffle.Output]*mrpb.ShuffleOutput
}

// Feed says where more of the attempt's input is. It does not block.
func (a *Attempt) Feed(outputs []*mrpb.ShuffleOutput) {
	g := &a.gathered
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, fed := range outputs {
		source, own := fed.GetAttempt().GetStage(), fed.Branch(a.Host.Plan, a.ID.GetStage())
		output := shuffle.Output{
			Map:  a.tasksBefore(source) + int(fed.GetAttempt().GetTask()),
			Node: fed.GetNode(), Address: fed.GetAddress(), File: own.GetFile(), Size: own.GetSize(), Digest: own.GetDigest(),
		}
		if output.Node == checkpointNode {
			output.Address = strconv.Itoa(output.Map % checkpointStreams)
		}
		g.sources[output] = fed
		g.early = append(g.early, output)
	}
	g.passOn()
}

// passOn needs g.mu.
func (g *gatherer) passOn() {
	if g.shuffle != nil {
		g.shuffle.Add(g.early...)
		g.early = nil
	}
}

// tasksBefore counts the tasks of the sources that are listed before a stage.
func (a *Attempt) tasksBefore(stage uint32) (tasks int) {
	for _, source := range a.Stage.GetSources() {
		if source == stage {
			break
		}
		tasks += int(a.Host.Plan.GetStages()[source].GetTasks())
	}
	return tasks
}

// Gather waits for the attempt's partition of every source task's output, and
// returns the records in order, cut into groups. The Program need not read them all.
func (a *Attempt) Gather(order, grouping runs.Compare) (*merge.Groups, error) {
	dir, err := a.Dir()
	if err != nil {
		return nil, err
	}
	memory, _ := a.bufferShares()
	s, err := shuffle.Start(a.ctx, shuffle.Config{
		Maps: a.tasksBefore(a.ID.GetStage()), Partition: int(a.ID.GetTask()), Compare: order,
		Transport: nodesOrCheckpoints{a}, LocalNode: a.Host.Node, LocalDirs: a.Host.AllServedDirs,
		Memory: memory, Dir: dir, Compression: a.compression(),
		MergeWidth: int(a.Host.Job.GetTuning().GetMergeWidth()),
		OnFailure:  func(f *shuffle.Failure) { a.Host.OnFetchFailure(a.fetchFailure(f)) },
		Progress:   a.Progress,
	})
	if err != nil {
		return nil, err
	}
	g := &a.gathered
	g.mu.Lock()
	g.shuffle = s
	g.passOn()
	g.mu.Unlock()

	if s.AwaitFetched() {
		a.nextPhase()
	}
	records, err := s.Wait()
	if err != nil {
		return nil, err
	}
	a.nextPhase()
	g.groups = merge.NewGroups(records, grouping)
	return g.groups, nil
}

func (a *Attempt) fetchFailure(f *shuffle.Failure) *mrpb.FetchFailure {
	problem := mrpb.FetchProblem_FETCH_PROBLEM_UNREACHABLE
	switch f.Kind {
	case shuffle.Missing:
		problem = mrpb.FetchProblem_FETCH_PROBLEM_MISSING
	case shuffle.Checksum:
		problem = mrpb.FetchProblem_FETCH_PROBLEM_CHECKSUM
	}
	return &mrpb.FetchFailure{
		Attempt: a.ID, Source: a.gathered.source(f.Output).GetAttempt(), Checkpoint: f.Output.Node == checkpointNode,
		Problem: problem, Detail: clip.Text(f.Err.Error(), maxNoticeSize),
	}
}

func (g *gatherer) source(output shuffle.Output) *mrpb.ShuffleOutput {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.sources[output]
}

func (a *Attempt) finishGathering(success *mrpb.Success) error {
	g := &a.gathered
	if len(a.Stage.GetSources()) == 0 {
		return nil
	}
	if g.groups == nil {
		return errors.New("the task ended without gathering its input")
	}
	// Some damage shows only at the end of a file.
	for _, more := g.groups.NextGroup(); more; {
		_, more = g.groups.NextGroup()
	}
	if err := g.groups.Err(); err != nil {
		return err
	}
	for _, output := range g.shuffle.Taken() {
		source := g.source(output)
		success.InputDigest += mrpb.InputDigest(source.GetAttempt().GetStage(), source.GetAttempt().GetTask(), source.GetDigest())
	}
	groups, fetched := g.groups.Stats(), g.shuffle.Stats()
	success.InputRecords = groups.Records
	success.HeaviestKey, success.HeaviestKeyRecords = groups.HeaviestKey, groups.HeaviestRecords
	if a.SpellKey != nil && groups.Records > 0 {
		success.HeaviestKey = a.SpellKey(groups.HeaviestKey)
	}
	a.Count(EngineGroup, ReduceInputGroups, groups.Groups)
	a.Count(EngineGroup, ReduceInputRecords, groups.Records)
	a.Count(EngineGroup, ShuffledMaps, int64(fetched.Maps))
	a.Count(EngineGroup, FailedShuffles, int64(fetched.Failures))
	a.Count(EngineGroup, ShuffleBytes, fetched.Bytes)
	a.Count(EngineGroup, RemoteShuffleBytes, fetched.RemoteBytes)
	a.Count(EngineGroup, SpilledRecords, sorter.Unpacked(fetched.SpilledRecords, fetched.Records, groups.Records))
	return nil
}

func (g *gatherer) started() *shuffle.Shuffle {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.shuffle
}

// progress counts fetching as the first third of the task.
func (g *gatherer) progress() (fraction float64, records int64, starved bool) {
	s := g.started()
	if s == nil {
		return 0, 0, false
	}
	fetched, read := s.Fractions()
	return (fetched + 2*read) / 3, s.Stats().Records, s.Starved()
}

func (g *gatherer) close() {
	if s := g.started(); s != nil {
		s.Close()
	}
}
