package streamjob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/heddle/heddle/internal/base/configfile"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/mr/format/hive"
	"github.com/heddle/heddle/internal/mr/graph"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
	"github.com/heddle/heddle/internal/storage"
)

// A Pipeline is `heddle mr pipeline`.
type Pipeline struct {
	client
	outputFlag string
}

// AddFlags defines the command's flags.
func (p *Pipeline) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&p.outputFlag, "output", "", "the `folder` to write, in place of the one that the file names")
	flags.BoolVar(&p.dryRun, "dry-run", false, "check the file, list the stages, and run nothing")
	p.options.AddFlags(flags)
	p.result.AddFlag(flags)
}

// Run runs the pipeline in a file. Its error carries the exit code.
func (p *Pipeline) Run(ctx context.Context, path string, stdout, stderr io.Writer) error {
	p.stdout, p.stderr = stdout, stderr
	return p.result.Print(stdout, p.runFile(ctx, path))
}

func (p *Pipeline) runFile(ctx context.Context, path string) error {
	var file spec.PipelineFile
	if err := configfile.Load(path, &file); err != nil {
		return cli.WithCode(cli.ExitUsage, err)
	}
	j, err := p.newJob(&file, path)
	if err != nil {
		return cli.Usagef("%s: %w", path, err)
	}
	if p.dryRun {
		p.result.DryRun = true
		return j.describeStages(p.textOutput())
	}
	source, err := storage.Parse(path)
	if err != nil {
		return err
	}
	p.sources = []storage.Path{source}
	_, err = p.launch(ctx, j)
	return err
}

func (p *Pipeline) newJob(file *spec.PipelineFile, path string) (*job, error) {
	args := &spec.Args{
		Properties: spec.Properties{spec.JobName: cmp.Or(file.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))},
	}
	args.Properties.SetAll(file.Properties)
	var filesErr, archivesErr error
	args.Files, filesErr = besideFile(path, file.Files)
	args.Archives, archivesErr = besideFile(path, file.Archives)
	j, err := newJob(args, &p.options)
	if err = cmp.Or(err, filesErr, archivesErr); err != nil {
		return nil, err
	}
	if err := refusal(j.Refusals); err != nil {
		return nil, err
	}
	args.Output = p.outputFlag
	switch {
	case args.Output != "":
	case file.Output == "":
		return nil, errors.New("it names no output: add one, or give --output")
	default:
		if args.Output, err = j.Properties.Expand(file.Output); err != nil {
			return nil, err
		}
	}
	if err := p.setTableOptions(file, j.Properties); err != nil {
		return nil, err
	}
	pipeline, err := file.Resolve(j.Properties)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(pipeline.Paths)) {
		j.named = append(j.named, &mrpb.NamedInput{Name: name, Paths: pipeline.Paths[name]})
	}
	if _, err := spec.Graph(pipeline.Stages); err != nil {
		return nil, err
	}
	err = j.setStages(pipeline.Stages)
	j.warnOfStagesAsPaths(pipeline)
	return j, err
}

// setTableOptions adds the file's conditions to the flags', and takes its mode unless a flag names one.
func (p *Pipeline) setTableOptions(file *spec.PipelineFile, properties spec.Properties) error {
	o := &p.options
	for _, condition := range file.Partitions {
		condition, err := properties.Expand(condition)
		if err != nil {
			return err
		}
		o.Partitions = append(o.Partitions, condition)
	}
	mode, known := map[string]*bool{"overwrite": &o.Overwrite, "append": &o.Append, "replace-partitions": &o.ReplacePartitions}[file.Mode]
	switch {
	case file.Mode == "":
	case !known:
		return fmt.Errorf("the mode %q is none of overwrite, append and replace-partitions", file.Mode)
	case !o.Overwrite && !o.Append && !o.ReplacePartitions:
		*mode = true
	}
	_, err := hive.ParseFilter(o.Partitions)
	return err
}

func (j *job) warnOfStagesAsPaths(pipeline *spec.Pipeline) {
	for _, stage := range pipeline.Stages {
		for _, input := range stage.Inputs {
			for _, other := range pipeline.Stages {
				if other.Name != stage.Name && slices.Contains(pipeline.Paths[input.PathsName], other.Name) {
					j.warnOnce(fmt.Sprintf(`stage %s reads the path %s, not the stage: write "from: %[2]s" for that, or "./%[2]s" for the path`,
						stage.Name, other.Name))
				}
			}
		}
	}
}

// besideFile finds the files that are shipped with a pipeline's own.
func besideFile(path string, items []string) (resolved []string, _ error) {
	for _, item := range items {
		item, err := configfile.Resolve(path, item)
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, item)
	}
	return resolved, nil
}

func refusal(reasons []string) error {
	if len(reasons) == 0 {
		return nil
	}
	return errors.New(strings.Join(reasons, "\n"))
}

// setStages makes the job a pipeline. A setting that they all share has no
// effect only if it has none on any of them.
func (j *job) setStages(stages []spec.Stage) error {
	shared := slices.Collect(maps.Keys(j.Properties))
	j.stages, j.Reducers, j.Warnings, j.Ignored = stages, 0, nil, slices.Clone(shared)
	for _, stage := range stages {
		unread := slices.Collect(maps.Keys(stage.Properties))
		for i := range stage.Inputs {
			s := stage.Spec(i)
			if err := refusal(s.Refusals); err != nil {
				return fmt.Errorf("stage %s: %w", stage.Name, err)
			}
			j.Reducers = max(j.Reducers, s.Reducers)
			unread = intersect(unread, s.Ignored)
			for _, warning := range s.Warnings {
				j.warnOnce(fmt.Sprintf("stage %s: %s", stage.Name, warning))
			}
		}
		j.Ignored = intersect(j.Ignored, unread)
		if own := slices.DeleteFunc(unread, func(name string) bool { return slices.Contains(shared, name) }); len(own) > 0 {
			j.warnOnce(fmt.Sprintf("stage %s: these settings have no effect: %s", stage.Name, strings.Join(own, ", ")))
		}
	}
	return nil
}

func intersect(some, others []string) []string {
	slices.Sort(some)
	return slices.DeleteFunc(some, func(name string) bool { return !slices.Contains(others, name) })
}

func (j *job) warnOnce(warning string) {
	if !slices.Contains(j.Warnings, warning) {
		j.Warnings = append(j.Warnings, warning)
	}
}

// describeStages is the dry run of a pipeline, with a row for each input.
func (j *job) describeStages(w io.Writer) error {
	job := &mrpb.Job{NamedInputs: j.named}
	rows := [][]string{{"STAGE", "READS", "MAPPER", "REDUCER", "REDUCERS", "RESULT"}}
	for _, stage := range j.stages {
		for i, input := range stage.Inputs {
			s, row := stage.Spec(i), make([]string, len(rows[0]))
			row[1], row[2] = strings.Join(job.InputPaths(input.PathsName), " "), describeStep(s.Mapper)
			if input.From != graph.Files {
				row[1] = "stage " + j.stages[input.From].Name
			}
			if i == 0 {
				row[0], row[4], row[5] = stage.Name, strconv.Itoa(s.Reducers), j.describeResult(stage)
			}
			if i == 0 && s.Reducers > 0 {
				row[3] = describeStep(s.Reducer)
			}
			rows = append(rows, row)
		}
	}
	if err := cli.Table(w, rows); err != nil {
		return err
	}
	for _, warning := range j.warnings() {
		fmt.Fprintln(w, "Warning:", cli.Line(warning))
	}
	return nil
}

func (j *job) describeResult(stage spec.Stage) string {
	var kept []string
	if stage.Saved {
		kept = append(kept, strings.TrimSuffix(j.args.Output+"/"+stage.Folder, "/"))
	}
	if stage.Checkpoint {
		kept = append(kept, "checkpoint")
	}
	return cmp.Or(strings.Join(kept, ", "), "on the nodes")
}
