// Package streaming runs Hadoop Streaming jobs: it plans their splits, and in
// each task moves records between the engine and the user's commands.
package streaming

import (
	"cmp"
	"context"
	"math"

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
	*spec.Spec
	settings Settings
}

// Load is the [task.Loader] of streaming jobs.
func Load(job *mrpb.Job) (task.Program, error) {
	settings, err := parseSettings(job.GetArguments())
	if err != nil {
		return nil, err
	}
	p := &program{spec.New(settings.Properties), settings}
	p.Input.Text.MaxLength = cmp.Or(p.Input.Text.MaxLength, task.MaxLineBytes(job))
	return p, nil
}

// Plan cuts the input as Hadoop would, since the part files of a job with no
// reducers follow its splits.
func (p *program) Plan(ctx context.Context, planning *task.Planning) (*mrpb.Plan, error) {
	in := p.Input
	files, err := planning.Files(ctx, in.SkipDirs)
	if err != nil {
		return nil, err
	}
	var splits []*mrpb.Split
	switch size := planning.Job.GetTuning().GetSplitBytes(); {
	case in.Splitting == spec.ByLines:
		splits, err = input.NLines(ctx, planning.Stores, files, in.LinesPerMap)
	case in.Splitting == spec.Combined:
		splits, err = input.Combine(files, cmp.Or(size, in.MaxSplit))
	case size > 0:
		splits, err = input.Hadoop(files, math.MaxInt, size)
	default:
		splits, err = input.Hadoop(files, in.Maps, in.MinSplit)
	}
	if err != nil {
		return nil, err
	}
	return planning.MapReduce(splits, p.Reducers)
}

// A run is one attempt at a map or a reduce.
type run struct {
	*program
	attempt *task.Attempt
	// place is nil until the first command starts.
	place *workplace
}

func (p *program) Run(ctx context.Context, attempt *task.Attempt) error {
	if attempt.Host.Job.GetTuning().GetSortBufferBytes() == 0 {
		attempt.Buffer = attempt.Buffer[:min(len(attempt.Buffer)/2, maxBuffer)]
	}
	r := &run{program: p, attempt: attempt}
	work := r.reduce
	if r.isMap() {
		work = r.mapSplit
	}
	if err := work(ctx); err != nil {
		return err
	}
	return r.keepSideFiles()
}

func (r *run) isMap() bool { return len(r.attempt.Stage.GetSources()) == 0 }

// writePart has produce fill the task's part file, and counts its records.
func (r *run) writePart(counter string, produce func(emitFunc) error) error {
	a := r.attempt
	part := newPart(r.Spec, a.Host.Job.GetOutput(), a.ID.GetTask(), a.Create)
	if err := produce(part.write); err != nil {
		return err
	}
	a.Count(task.EngineGroup, counter, part.records)
	return part.close()
}
