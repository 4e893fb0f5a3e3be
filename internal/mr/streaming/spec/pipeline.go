package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/mr/graph"
)

// A Pipeline is a file that has been checked.
type Pipeline struct {
	// Stages come after those that they read.
	Stages []Stage
	// Paths are those of each input of files, by its PathsName.
	Paths map[string][]string
}

// Resolve checks the file's stages, and lays the settings of each over those of
// the whole pipeline.
func (f *PipelineFile) Resolve(whole Properties) (*Pipeline, error) {
	entries, err := f.ordered()
	if err != nil {
		return nil, err
	}
	p := &Pipeline{Paths: map[string][]string{}}
	var saved []*Stage
	p.Stages = make([]Stage, len(entries))
	for i, entry := range entries {
		read := slices.ContainsFunc(entries, func(other *stageEntry) bool { return slices.Contains(other.reads(), entry.Name) })
		stage := &p.Stages[i]
		*stage = Stage{
			Name: entry.Name, Checkpoint: entry.Checkpoint,
			// Jobs that read the output pass over the side files of inner stages.
			Saved: entry.Save || !read, Folder: "_" + entry.Name,
		}
		if stage.Saved {
			stage.Folder, saved = entry.Name, append(saved, stage)
		}
		if err := cmp.Or(entry.settle(stage, whole), p.connect(stage, entry)); err != nil {
			return nil, fmt.Errorf("stage %s: %w", entry.Name, err)
		}
		if stage.Env, err = stage.Properties.assignments(f.Env, entry.Env); err != nil {
			return nil, err
		}
	}
	if len(saved) == 1 {
		saved[0].Folder = ""
	}
	return p, nil
}

// assignments expands only the names of properties, so that a value can hold ${HOME} for a shell.
func (p Properties) assignments(envs ...map[string]string) (entries []string, _ error) {
	for _, env := range envs {
		for _, name := range slices.Sorted(maps.Keys(env)) {
			if name == "" || strings.ContainsAny(name, "=\x00") {
				return nil, fmt.Errorf("%q cannot name an environment variable", name)
			}
			entries = append(entries, name+"="+propertyReference().ReplaceAllStringFunc(env[name], func(reference string) string {
				property := currentName(referredName(reference))
				if _, defined := p[property]; defined {
					return p.Get(property)
				}
				return reference
			}))
		}
	}
	return entries, nil
}

// ordered puts each stage after those that it reads, and otherwise keeps their order.
func (f *PipelineFile) ordered() (sorted []*stageEntry, _ error) {
	byName, err := f.byName()
	if err != nil {
		return nil, err
	}
	var visit func(entry *stageEntry, path []string) error
	visit = func(entry *stageEntry, path []string) error {
		if i := slices.Index(path, entry.Name); i >= 0 {
			return fmt.Errorf("the stages form a cycle: %s reads %s", strings.Join(path[i:], " reads "), entry.Name)
		}
		if slices.Contains(sorted, entry) {
			return nil
		}
		for _, name := range entry.reads() {
			if byName[name] == nil {
				return fmt.Errorf("stage %s reads from %q, but the stages are %s",
					entry.Name, name, strings.Join(slices.Sorted(maps.Keys(byName)), ", "))
			}
			if err := visit(byName[name], append(path, entry.Name)); err != nil {
				return err
			}
		}
		sorted = append(sorted, entry)
		return nil
	}
	for _, entry := range f.Stages {
		if err := visit(entry, nil); err != nil {
			return nil, err
		}
	}
	return sorted, nil
}

func (f *PipelineFile) byName() (map[string]*stageEntry, error) {
	if len(f.Stages) == 0 || len(f.Stages) > graph.MaxNodes {
		return nil, fmt.Errorf("it has %d stages, and needs from 1 to %d", len(f.Stages), graph.MaxNodes)
	}
	byName := map[string]*stageEntry{}
	for i, entry := range f.Stages {
		switch {
		case entry == nil || entry.Name == "":
			return nil, fmt.Errorf("stage number %d has no name", i+1)
		case byName[entry.Name] != nil:
			return nil, fmt.Errorf("two stages are named %q", entry.Name)
		case len(entry.inputs()) == 0 || slices.Contains(entry.Inputs, nil):
			return nil, fmt.Errorf("stage %s reads nothing: give it input, for files, or from, for a stage", entry.Name)
		}
		if err := graph.CheckName(entry.Name); err != nil {
			return nil, fmt.Errorf("the stage %w", err)
		}
		byName[entry.Name] = entry
	}
	return byName, nil
}

// settle gives the stage its properties.
func (e *stageEntry) settle(stage *Stage, whole Properties) error {
	own := Properties{}
	own.SetAll(e.Properties)
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if concernsAllStages(whole, name, own[name]) {
			return fmt.Errorf("%s holds for all stages alike, so it belongs under the pipeline's own properties", name)
		}
	}
	if _, err := strconv.ParseUint(e.Reducers, 10, 31); err != nil && e.Reducers != "" && !strings.Contains(e.Reducers, "${") {
		return fmt.Errorf("its reducers must be a whole number, not %q", e.Reducers)
	}
	if e.OutputFormat != "" && !stage.Saved {
		return errors.New("its outputformat needs save: true, since other stages always read lines")
	}
	stage.Properties = whole.with(own).with(given(Properties{
		combinerCommand: string(e.Combiner), reducerCommand: string(e.Reducer), Reducers: e.Reducers, partitionerClass: e.Partitioner,
		outputFormatClass: e.OutputFormat, inputFormatClass: e.InputFormat, outputSchema: e.Schema,
	}))
	settled := New(stage.Properties)
	if e.Schema != "" && settled.Output.Container != ParquetFile {
		return errors.New("its schema needs outputformat: parquet")
	}
	if settled.Shuffle.Partitioner == ByRange {
		return errors.New("TotalOrderPartitioner is only for a job on its own; one reducer gives a total order")
	}
	return nil
}

func given(properties Properties) Properties {
	maps.DeleteFunc(properties, func(_, value string) bool { return value == "" })
	return properties
}

// concernsAllStages reports whether a setting is one of the submission, the
// stores or the listing of files.
func concernsAllStages(whole Properties, name, value string) bool {
	before, after := New(whole), New(whole.with(Properties{name: value}))
	if family, _, _ := strings.Cut(name, "."); family == "fs" || family == "dfs" {
		return true
	}
	return name != Reducers && name != reducerCommand && !reflect.DeepEqual(before.Submission, after.Submission) ||
		before.Input.Recursive != after.Input.Recursive || before.Input.SkipDirs != after.Input.SkipDirs
}

// connect gives the stage its inputs.
func (p *Pipeline) connect(stage *Stage, entry *stageEntry) error {
	for _, input := range entry.inputs() {
		mapper := cmp.Or(string(input.Mapper), string(entry.Mapper), stage.Properties[mapperCommand])
		// Hadoop's own default would make offsets the keys, which no join could use.
		own := given(Properties{mapperCommand: cmp.Or(mapper, "cat"), inputFormatClass: input.InputFormat})
		switch {
		case len(input.Input)+len(input.From) == 0:
			return errors.New("one of its inputs reads nothing: give it input, for files, or from, for a stage")
		case len(input.Input) == 0 && input.InputFormat != "":
			return errors.New("an inputformat is for files, and what comes from a stage is always lines")
		case hadoopClass(mapper) == "IdentityMapper":
			return errors.New("leave the mapper out to pass lines on as they are")
		}
		if len(input.Input) > 0 {
			name := fmt.Sprintf("%s.%d", stage.Name, len(stage.Inputs)+1)
			for _, path := range input.Input {
				expanded, err := stage.Properties.Expand(path)
				if err != nil {
					return err
				}
				p.Paths[name] = append(p.Paths[name], expanded)
			}
			stage.Inputs = append(stage.Inputs, StageInput{From: graph.Files, PathsName: name, Own: own})
		}
		for _, name := range input.From {
			from := slices.IndexFunc(p.Stages, func(s Stage) bool { return s.Name == name })
			stage.Inputs = append(stage.Inputs, StageInput{From: from, Own: own, Direct: mapper == ""})
		}
	}
	return nil
}

var propertyReference = lazy.Regexp(`\$\{[^}]*\}`)

func referredName(reference string) string { return reference[len("${") : len(reference)-len("}")] }

// Expand puts the value of a property in the place of each ${name} in a path.
func (p Properties) Expand(path string) (string, error) {
	if path == "" {
		return "", errors.New("a path is empty")
	}
	var missing error
	expanded := propertyReference().ReplaceAllStringFunc(path, func(reference string) string {
		name := referredName(reference)
		value := p.Get(currentName(name))
		if value == "" {
			missing = fmt.Errorf("%s needs a value for %s: give one with -D %[2]s=VALUE", path, name)
		}
		return value
	})
	return expanded, missing
}
