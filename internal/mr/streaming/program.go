// Package streaming runs Hadoop Streaming jobs, and pipelines of them: it plans
// their splits, and in each task moves records between the engine and the
// user's commands.
package streaming

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/heddle/heddle/internal/mr/engine/ordered"
	"github.com/heddle/heddle/internal/mr/graph"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
	"github.com/heddle/heddle/internal/mr/task"
)

// ProgramName is the program of a streaming job.
const ProgramName = "streaming"

// maxBuffer caps the engine's buffer beside a command, so that a user who asks
// for a large container finds most of it left for the command.
const maxBuffer = 256 << 20

type program struct {
	graph   *graph.Graph
	stages  []stage // one for each node of the graph
	shipped []string
	// asHadoop is as in [Settings].
	asHadoop bool
}

type stage struct {
	spec.Stage
	// specs has one for each input. They differ only in how that is read and mapped.
	specs []*spec.Spec
}

// Load is the [task.Loader] of streaming jobs and pipelines.
func Load(job *mrpb.Job) (task.Program, error) {
	settings, err := parseSettings(job.GetArguments())
	if err != nil {
		return nil, err
	}
	p := &program{shipped: settings.Shipped, asHadoop: settings.AsHadoop}
	for _, given := range settings.Stages {
		s := stage{Stage: given}
		for i := range given.Inputs {
			own := given.Spec(i)
			own.Input.Text.MaxLength = cmp.Or(own.Input.Text.MaxLength, task.MaxLineBytes(job))
			s.specs = append(s.specs, own)
		}
		p.stages = append(p.stages, s)
	}
	p.graph, err = spec.Graph(settings.Stages)
	return p, err
}

func (p *program) Plan(ctx context.Context, planning *task.Planning) (_ *mrpb.Plan, err error) {
	sizes := make([]task.Sizes, len(p.stages))
	for n, s := range p.stages {
		sizes[n] = task.Sizes{Splits: make([][]*mrpb.Split, len(s.Inputs)), Reducers: s.specs[0].Reducers}
		for i, in := range s.Inputs {
			if in.From != graph.Files {
				continue
			}
			if sizes[n].Splits[i], err = p.split(ctx, planning, in.PathsName, s.specs[i]); err != nil {
				return nil, err
			}
		}
	}
	return planning.Plan(p.graph, sizes)
}

// split cuts an input as Hadoop would, since the part files of a job with no
// reducers follow its splits.
func (p *program) split(ctx context.Context, planning *task.Planning, name string, s *spec.Spec) ([]*mrpb.Split, error) {
	in := s.Input
	files, err := planning.Files(ctx, name, input.ListOptions{SkipDirs: in.SkipDirs, KeepRepeats: p.asHadoop})
	if err != nil {
		return nil, err
	}
	// Two maps of one file would give their parts the same name.
	namedByInput := s.Reducers == 0 && s.Output.InputNames > 0
	for i := range files {
		files[i].Whole = files[i].Whole || in.Records == spec.RawBytes || namedByInput
	}
	switch size := planning.Job.GetTuning().GetSplitBytes(); {
	case in.Splitting == spec.ByLines:
		return input.NLines(ctx, planning.Stores, files, in.LinesPerMap)
	case in.Splitting == spec.Combined:
		return input.Combine(files, cmp.Or(size, in.MaxSplit))
	case size > 0:
		return input.Hadoop(files, math.MaxInt, size)
	default:
		return input.Hadoop(files, in.Maps, in.MinSplit)
	}
}

// A run is one stage's share of an attempt: a map or a reduce.
type run struct {
	*spec.Spec
	stage
	program *program
	node    int
	attempt *task.Attempt
	layout  graph.Stage
	// listeners take the records of each node that emits in this attempt.
	listeners map[int][]emitFunc
	// place is nil until the first command starts.
	place *workplace
}

// Run starts the mappers that run in this task from the last to the first, each
// within the one after it. Then the records of the first flow through them all.
func (p *program) Run(ctx context.Context, attempt *task.Attempt) error {
	if attempt.Host.Job.GetTuning().GetSortBufferBytes() == 0 {
		attempt.Buffer = attempt.Buffer[:min(len(attempt.Buffer)/2, maxBuffer)]
	}
	layout, listeners := p.graph.Stages[attempt.ID.GetStage()], map[int][]emitFunc{}
	var runs []*run
	newRun := func(node, input int) *run {
		s := p.stages[node]
		r := &run{Spec: s.specs[input], stage: s, program: p, node: node, attempt: attempt, layout: layout, listeners: listeners}
		runs = append(runs, r)
		return r
	}
	first := newRun(layout.Node, max(0, layout.Input))
	work := func() error {
		if layout.Reduces() {
			return first.reduce(ctx)
		}
		return first.collect(ctx, func(emit emitFunc) error { return first.mapTo(ctx, emit) })
	}
	for _, node := range layout.Enters {
		if node != layout.Node {
			r, upstream := newRun(node, 0), work
			work = func() error { return r.mapStages(ctx, upstream) }
		}
	}
	if err := work(); err != nil {
		return err
	}
	for _, r := range runs {
		if err := r.keepSideFiles(); err != nil {
			return err
		}
	}
	return nil
}

// first reports whether the attempt's records start from this run.
func (r *run) first() bool { return r.node == r.layout.Node }

func (r *run) isMap() bool { return !r.first() || !r.layout.Reduces() }

// number counts the task among the stage's maps, or among its reduces.
func (r *run) number() int {
	number, _ := r.program.graph.Number(r.attempt.Host.Plan, r.attempt.ID, r.node)
	return number
}

// Settings are what the client tells the planner and the tasks.
type Settings struct {
	Stages []spec.Stage
	// Shipped names the files and archives in the container's directory.
	Shipped []string
	// AsHadoop says that the job was submitted under one of Hadoop's command names.
	AsHadoop bool
}

// Arguments encodes the settings as a job's arguments, which unlike its
// properties may hold any bytes. Equal settings give equal arguments.
func (s Settings) Arguments() ([][]byte, error) {
	codec, err := ordered.ForValues[Settings]()
	if err != nil {
		return nil, err
	}
	return [][]byte{codec.Append(nil, s)}, nil
}

func parseSettings(arguments [][]byte) (s Settings, _ error) {
	codec, err := ordered.ForValues[Settings]()
	if err == nil {
		s, err = codec.Decode(slices.Concat(arguments...))
	}
	if err != nil {
		return s, fmt.Errorf("the arguments of a streaming job: %w", err)
	}
	return s, nil
}
