package streaming

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/internal/mr/graph"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/streaming/pipe"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/storage"
)

const (
	mapperRole   = "mapper"
	combinerRole = "combiner"
	reducerRole  = "reducer"
)

// A workplace is where an attempt's commands run. A container runs task after
// task, yet each is to start as clean as in a container of its own.
type workplace struct {
	work, temp string
	// The side files lie below output as they will below the job's.
	output, sideFiles string
	env               []string
}

// pipe runs a step's command, and emits the records that it prints.
func (r *run) pipe(ctx context.Context, role string, step spec.Step, feed func(io.Writer) error, emit emitFunc) error {
	command, err := r.command(role, step)
	if err != nil {
		return err
	}
	limit := task.MaxLineBytes(r.attempt.Host.Job)
	return command.Run(ctx, feed, func(stdout io.Reader) error { return readLines(stdout, command.Role, step.Out, limit, emit) })
}

func (r *run) command(role string, step spec.Step) (pipe.Command, error) {
	if !r.first() {
		role = r.Name + " stage's " + role
	}
	if r.place == nil {
		place, err := r.newWorkplace()
		if err != nil {
			return pipe.Command{}, fmt.Errorf("prepare the %s's directory: %w", role, err)
		}
		r.place = place
	}
	return pipe.Command{
		Role: role, Line: step.Command, Env: r.place.env, Dir: r.place.work,
		TolerateExit: r.Process.TolerateExit, ReporterPrefix: r.Process.ReporterPrefix,
		Reporter: r.attempt, Log: os.Stderr,
	}, nil
}

func (r *run) newWorkplace() (*workplace, error) {
	dir, err := r.attempt.Dir()
	if err != nil {
		return nil, err
	}
	if !r.first() {
		dir = filepath.Join(dir, "stage-"+strconv.Itoa(r.node))
	}
	w := &workplace{work: filepath.Join(dir, "work"), temp: filepath.Join(dir, "tmp"), output: filepath.Join(dir, "output")}
	w.sideFiles = filepath.Join(w.output, r.Folder)
	if err := errors.Join(os.MkdirAll(w.sideFiles, 0o700), os.Mkdir(w.work, 0o700), os.Mkdir(w.temp, 0o700)); err != nil {
		return nil, err
	}
	for _, name := range r.program.shipped {
		if err := link(name, filepath.Join(w.work, name)); err != nil {
			return nil, err
		}
	}
	w.env, err = r.environment(w)
	return w, err
}

// link prefers a hard link, because Python follows a symbolic one before it
// looks for the modules beside a script.
func link(shipped, name string) error {
	target, err := filepath.Abs(shipped)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil || os.Link(target, name) == nil {
		return err
	}
	return os.Symlink(target, name)
}

func (r *run) keepSideFiles() error {
	if r.place == nil {
		return nil
	}
	if entries, _ := os.ReadDir(r.place.sideFiles); len(entries) == 0 {
		return nil // a command may even remove the directory
	}
	return r.attempt.AddTree(r.place.output)
}

// environment lists a command's variables. Of two with one name the later counts.
func (r *run) environment(w *workplace) ([]string, error) {
	env := append(os.Environ(), "PWD="+w.work)
	stageEnv := r.Process.ReduceEnv
	if r.isMap() {
		stageEnv = r.Process.MapEnv
	}
	for _, entry := range stageEnv {
		env = append(env, os.Expand(entry, pipe.Command{Env: env}.Getenv))
	}
	props, err := r.taskProperties(w)
	if err != nil {
		return nil, err
	}
	env = append(env, props.Environment(r.Process.TruncateAt)...)
	env = append(env, r.Env...)
	// Any other value could name the devices of another container.
	if granted, ok := os.LookupEnv(resource.GPUVariable); ok {
		env = append(env, resource.GPUVariable+"="+granted)
	}
	return append(env, "TMPDIR="+w.temp), nil
}

// taskProperties adds to the job's properties those that Hadoop sets for a task.
func (r *run) taskProperties(w *workplace) (spec.Properties, error) {
	a, job := r.attempt, r.attempt.Host.Job
	var problems []error
	url := func(text string) string {
		path, err := storage.Parse(text)
		problems = append(problems, err)
		return path.HadoopURL()
	}
	var inputs []string
	for _, input := range r.Inputs {
		if input.From == graph.Files {
			for _, text := range job.InputPaths(input.PathsName) {
				inputs = append(inputs, url(text))
			}
		}
	}
	id := &mrpb.AttemptID{Task: uint32(r.number()), Number: a.ID.GetNumber(), MasterAttempt: a.ID.GetMasterAttempt()}
	taskID, attemptID := TaskIDs(a.Host.Application, r.isMap(), id)
	props := maps.Clone(r.Properties)
	maps.Copy(props, spec.Properties{
		spec.JobName:                job.GetName(),
		spec.Reducers:               strconv.Itoa(r.Reducers),
		"mapreduce.job.maps":        fmt.Sprint(r.program.graph.Maps(a.Host.Plan, r.node)),
		"mapreduce.job.id":          JobID(a.Host.Application),
		"mapreduce.task.id":         taskID,
		"mapreduce.task.attempt.id": attemptID,
		"mapreduce.task.partition":  fmt.Sprint(id.GetTask()),
		"mapreduce.task.ismap":      strconv.FormatBool(r.isMap()),
		"mapreduce.task.output.dir": url(w.sideFiles),
		"mapreduce.job.local.dir":   w.temp,

		"mapreduce.input.fileinputformat.inputdir":    strings.Join(inputs, ","),
		"mapreduce.output.fileoutputformat.outputdir": url(job.GetOutput()),
	})
	if chunks := a.Split.GetChunks(); len(chunks) == 1 && r.first() {
		props["mapreduce.map.input.file"] = url(chunks[0].GetPath())
		props["mapreduce.map.input.start"] = fmt.Sprint(chunks[0].GetOffset())
		props["mapreduce.map.input.length"] = fmt.Sprint(chunks[0].GetLength())
	}
	return props, errors.Join(problems...)
}

// JobID is Hadoop's name for the job of an application.
func JobID(application string) string { return "job" + strings.TrimPrefix(application, "application") }

// TaskIDs returns Hadoop's names for a task and for an attempt at it.
func TaskIDs(application string, isMap bool, id *mrpb.AttemptID) (task, attempt string) {
	// Hadoop keeps the attempts of successive ApplicationMasters apart like this.
	const attemptsPerMaster = 1000
	kind := 'r'
	if isMap {
		kind = 'm'
	}
	stem := fmt.Sprintf("%s_%c_%06d", strings.TrimPrefix(application, "application"), kind, id.GetTask())
	return "task" + stem, fmt.Sprintf("attempt%s_%d", stem, (max(1, id.GetMasterAttempt())-1)*attemptsPerMaster+id.GetNumber())
}
