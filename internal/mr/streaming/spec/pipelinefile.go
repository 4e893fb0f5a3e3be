package spec

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/goccy/go-yaml/ast"

	"github.com/heddle/heddle/internal/base/lazy"
)

// A PipelineFile is a pipeline of streaming stages, as its author wrote it.
type PipelineFile struct {
	Name       string            `yaml:"name"`
	Output     string            `yaml:"output"`
	Mode       string            `yaml:"mode"`
	Partitions List              `yaml:"partitions"`
	Files      List              `yaml:"files"`
	Archives   List              `yaml:"archives"`
	Properties map[string]string `yaml:"properties"`
	Env        map[string]string `yaml:"env"`
	Stages     []*stageEntry     `yaml:"stages"`
}

type stageEntry struct {
	Name       string `yaml:"name"`
	InputEntry `yaml:",inline"`
	Inputs     []*InputEntry `yaml:"inputs"`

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

// An InputEntry is one input of a stage. The decoder fills only an exported type inline.
type InputEntry struct {
	Input       List    `yaml:"input"`
	From        List    `yaml:"from"`
	Mapper      command `yaml:"mapper"`
	InputFormat string  `yaml:"inputformat"`
}

// A command may go on over several lines.
type command string

// commandPiece is a quoted word, a quote that is not closed, or a line break.
var commandPiece = lazy.Regexp(`"[^"]*"|'[^']*'|["']|\\?\n`)

// UnmarshalYAML joins the lines. A bare line break might as well start a second
// command, so it is refused. So is an open quote, which is what remains of a
// command that YAML has cut at a comment.
func (c *command) UnmarshalYAML(decode func(any) error) error {
	var text string
	var node ast.Node
	if err := cmp.Or(decode(&text), decode(&node)); err != nil {
		return err
	}
	var fault string
	*c = command(commandPiece().ReplaceAllStringFunc(strings.TrimSpace(text), func(piece string) string {
		switch piece {
		case "\\\n":
			return " "
		case "\n":
			fault = `has a line break outside quotes; end a line with \ to go on, or run several commands with bash -eo pipefail -c '...'`
		case `"`, "'":
			fault = fmt.Sprintf(`%.60q has an open quote; " #" starts a comment in YAML, so put a command that holds it in a | block`, text)
		}
		return piece
	}))
	if fault != "" {
		return fmt.Errorf("line %d: the command %s", node.GetToken().Position.Line, fault)
	}
	return nil
}

// A List may be written as its only item.
type List []string

// UnmarshalYAML takes either form.
func (l *List) UnmarshalYAML(decode func(any) error) error {
	if only := ""; decode(&only) == nil {
		*l = List{only}
		return nil
	}
	return decode((*[]string)(l))
}

// inputs returns the stage's inputs, in whichever form they were written.
func (e *stageEntry) inputs() []*InputEntry {
	if len(e.Input)+len(e.From) > 0 {
		return append([]*InputEntry{&e.InputEntry}, e.Inputs...)
	}
	return e.Inputs
}

func (e *stageEntry) reads() (stages []string) {
	for _, input := range e.inputs() {
		stages = append(stages, input.From...)
	}
	return stages
}
