package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/heddle/heddle/internal/mr/graph"
)

// A PipelineFile is a pipeline of streaming stages, as its author wrote it.
type PipelineFile struct {
	Name       string            `yaml:"name"`
	Output     string            `yaml:"output"`
	Files      List              `yaml:"files"`
	Archives   List              `yaml:"archives"`
	Properties map[string]string `yaml:"properties"`
	Env        map[string]string `yaml:"env"`
	Stages     stageList         `yaml:"stages"`
}

type stageList []*stageEntry

// UnmarshalYAML has the form in which the decoder goes on refusing unknown keys.
func (l *stageList) UnmarshalYAML(decode func(any) error) error {
	if decode(new([]yaml.Node)) != nil {
		return errors.New(`the stages are a list, each of whose items starts with "- name:"`)
	}
	return decode((*[]*stageEntry)(l))
}

type stageEntry struct {
	Name       string `yaml:"name"`
	inputEntry `yaml:",inline"`
	Inputs     []*inputEntry `yaml:"inputs"`

	Combiner     command           `yaml:"combiner"`
	Reducer      command           `yaml:"reducer"`
	Reducers     string            `yaml:"reducers"`
	Partitioner  string            `yaml:"partitioner"`
	OutputFormat string            `yaml:"outputformat"`
	Properties   map[string]string `yaml:"properties"`
	Env          map[string]string `yaml:"env"`
	Checkpoint   bool              `yaml:"checkpoint"`
	Save         bool              `yaml:"save"`
}

type inputEntry struct {
	Input       List    `yaml:"input"`
	From        List    `yaml:"from"`
	Mapper      command `yaml:"mapper"`
	InputFormat string  `yaml:"inputformat"`
}

// A command may go on over several lines.
type command string

// UnmarshalYAML joins the lines. A bare line break might as well start a second
// command, so it is refused.
func (c *command) UnmarshalYAML(node *yaml.Node) error {
	var text string
	err := node.Decode(&text)
	*c = command(regexp.MustCompile(`"[^"]*"|'[^']*'|\\?\n`).ReplaceAllStringFunc(strings.TrimSpace(text), func(piece string) string {
		switch piece {
		case "\\\n":
			return " "
		case "\n":
			err = fmt.Errorf(`line %d: the command has a line break outside quotes; end a line with \ to go on, or run several commands with sh -c '...'`, node.Line)
		}
		return piece
	}))
	return err
}

// A List may be written as its only item.
type List []string

// UnmarshalYAML implements [yaml.Unmarshaler].
func (l *List) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*l = List{node.Value}
		return nil
	}
	return node.Decode((*[]string)(l))
}

// A Stage is one job of a pipeline, or a job on its own.
type Stage struct {
	Name       string
	Properties Properties
	// Env holds NAME=VALUE entries for its commands.
	Env        []string
	Inputs     []StageInput
	Checkpoint bool
	// Saved says that it writes parts. They and its side files go to Folder.
	Saved  bool
	Folder string
}

// A StageInput is what one of a stage's mappers reads.
type StageInput struct {
	// From is the position of an earlier stage, or [graph.Files].
	From int
	// PathsName is the name under which the job holds the paths of files.
	PathsName string
	// Own properties prevail over the stage's.
	Own Properties
	// Direct says that lines go on as if through cat, without that process.
	Direct bool
}

// Job is the only stage of a job that is no pipeline.
func Job(properties Properties, env []string) Stage {
	return Stage{Properties: properties, Env: env, Inputs: []StageInput{{From: graph.Files}}, Saved: true}
}

// Spec is the stage's, as the mapper of one of its inputs sees it.
func (s Stage) Spec(input int) *Spec { return New(s.Properties.with(s.Inputs[input].Own)) }

func (p Properties) with(more Properties) Properties {
	all := maps.Clone(p)
	maps.Copy(all, more)
	return all
}

// Graph lays the stages out.
func Graph(stages []Stage) (*graph.Graph, error) {
	nodes := make([]graph.Node, len(stages))
	for i, s := range stages {
		nodes[i] = graph.Node{Name: s.Name, MapOnly: s.Spec(0).Reducers == 0, Checkpoint: s.Checkpoint}
		for _, input := range s.Inputs {
			nodes[i].Inputs = append(nodes[i].Inputs, graph.Input{From: input.From})
		}
	}
	return graph.New(nodes)
}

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
		env, err := assignments(f.Env, entry.Env)
		if err != nil {
			return nil, err
		}
		read := slices.ContainsFunc(entries, func(other *stageEntry) bool { return slices.Contains(other.reads(), entry.Name) })
		stage := &p.Stages[i]
		*stage = Stage{
			Name: entry.Name, Env: env, Checkpoint: entry.Checkpoint,
			// Jobs that read the output pass over the side files of inner stages.
			Saved: entry.Save || !read, Folder: "_" + entry.Name,
		}
		if stage.Saved {
			stage.Folder, saved = entry.Name, append(saved, stage)
		}
		if err := cmp.Or(entry.settle(stage, whole), p.connect(stage, entry)); err != nil {
			return nil, fmt.Errorf("stage %s: %w", entry.Name, err)
		}
	}
	if len(saved) == 1 {
		saved[0].Folder = ""
	}
	return p, nil
}

func assignments(envs ...map[string]string) (entries []string, _ error) {
	for _, env := range envs {
		for _, name := range slices.Sorted(maps.Keys(env)) {
			if name == "" || strings.ContainsAny(name, "=\x00") {
				return nil, fmt.Errorf("%q cannot name an environment variable", name)
			}
			entries = append(entries, name+"="+env[name])
		}
	}
	return entries, nil
}

// inputs returns the stage's inputs, in whichever form they were written.
func (e *stageEntry) inputs() []*inputEntry {
	if len(e.Input)+len(e.From) > 0 {
		return append([]*inputEntry{&e.inputEntry}, e.Inputs...)
	}
	return e.Inputs
}

func (e *stageEntry) reads() (stages []string) {
	for _, input := range e.inputs() {
		stages = append(stages, input.From...)
	}
	return stages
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
				return fmt.Errorf("stage %s reads from %q, but the stages are %s", entry.Name, name, strings.Join(slices.Sorted(maps.Keys(byName)), ", "))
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
	if e.OutputFormat != "" && !stage.Saved {
		return errors.New("its outputformat needs save: true, since other stages always read lines")
	}
	stage.Properties = whole.with(own).with(given(Properties{
		combinerCommand: string(e.Combiner), reducerCommand: string(e.Reducer), Reducers: e.Reducers, partitionerClass: e.Partitioner,
		outputFormatClass: e.OutputFormat, inputFormatClass: e.InputFormat,
	}))
	if New(stage.Properties).Shuffle.Partitioner == ByRange {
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

// Expand puts the value of a property in the place of each ${name} in a path.
func (p Properties) Expand(path string) (string, error) {
	if path == "" {
		return "", errors.New("a path is empty")
	}
	var missing error
	expanded := regexp.MustCompile(`\$\{[^}]*\}`).ReplaceAllStringFunc(path, func(reference string) string {
		name := reference[len("${") : len(reference)-len("}")]
		value := p.Get(currentName(name))
		if value == "" {
			missing = fmt.Errorf("%s needs a value for %s: give one with -D %[2]s=VALUE", path, name)
		}
		return value
	})
	return expanded, missing
}
