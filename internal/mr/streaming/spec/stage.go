package spec

import (
	"maps"

	"github.com/heddle/heddle/internal/mr/graph"
)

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
