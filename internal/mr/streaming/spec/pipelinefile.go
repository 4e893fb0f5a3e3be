package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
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
	Schema       string            `yaml:"schema"`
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
