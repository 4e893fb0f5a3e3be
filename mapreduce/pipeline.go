package mapreduce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/heddle/heddle/internal/mr/graph"
	"github.com/heddle/heddle/internal/mr/task"
)

// A Pipeline is several jobs that run as one, with all the stages that they
// read. A pipeline with one output needs none: its last [Job] stands for it.
type Pipeline struct {
	// Name appears in listings, and tells the programs of one executable apart.
	Name string
	// Outputs has the job that writes each folder of the output. All the folders
	// appear together, or none does.
	Outputs map[string]AnyJob
}

// An AnyJob is a [Job] of any types.
type AnyJob interface {
	Program
	name() string
	typed() (node, error)
}

func (p Pipeline) command() Command { return commandOf(p.Name, p) }

func (p Pipeline) compile() (*pipeline, error) {
	if len(p.Outputs) == 0 {
		return nil, errors.New("a Pipeline needs Outputs")
	}
	for _, folder := range slices.Sorted(maps.Keys(p.Outputs)) {
		if err := graph.CheckName(folder); err != nil {
			return nil, fmt.Errorf("the output %w", err)
		}
		if p.Outputs[folder] == nil {
			return nil, fmt.Errorf("the output %q has no job", folder)
		}
	}
	return link(p.Outputs)
}

// A pipeline is a program that has been checked, and runs in terms of bytes. A
// single job is a pipeline of one node.
type pipeline struct {
	graph *graph.Graph
	// nodes and folders are in the graph's order.
	nodes   []node
	folders []string
}

// link orders the jobs that write the outputs, and all the stages behind them.
// There is no cycle to look for, since a stage can read only those made before it.
func link(outputs map[string]AnyJob) (*pipeline, error) {
	l := &linker{places: map[*vertex]int{}}
	for _, folder := range slices.Sorted(maps.Keys(outputs)) {
		place, err := l.visit(&vertex{job: outputs[folder]}, len(outputs) == 1)
		if err != nil {
			return nil, err
		}
		l.folders[place] = &folder
	}
	p := &pipeline{nodes: l.nodes}
	for i, folder := range l.folders {
		l.name(i, folder)
		// Jobs that read the output pass over the side files of inner stages.
		p.folders = append(p.folders, *cmp.Or(folder, new("_"+l.described[i].Name)))
	}
	var err error
	p.graph, err = graph.New(l.described)
	return p, err
}

type linker struct {
	places    map[*vertex]int
	nodes     []node
	described []graph.Node
	folders   []*string // nil for a stage
}

// visit adds a job after all that it reads, and returns its place.
func (l *linker) visit(v *vertex, sole bool) (int, error) {
	if place, known := l.places[v]; known {
		return place, nil
	}
	n, err := v.job.typed()
	switch err = cmp.Or(v.invalid, err); {
	case err != nil && sole:
		return 0, err
	case err != nil && v.job.name() == "":
		return 0, fmt.Errorf("a stage with no Name: %w", err)
	case err != nil:
		return 0, fmt.Errorf("stage %s: %w", v.job.name(), err)
	}
	described := graph.Node{Name: v.job.name(), MapOnly: n.mapOnly(), Checkpoint: v.checkpoint}
	for _, from := range n.origins() {
		input := graph.Input{From: graph.Files, Name: from.name}
		if from.stage != nil {
			if input.From, err = l.visit(from.stage, false); err != nil {
				return 0, err
			}
		}
		described.Inputs = append(described.Inputs, input)
	}
	l.places[v] = len(l.nodes)
	l.nodes, l.described, l.folders = append(l.nodes, n), append(l.described, described), append(l.folders, nil)
	return l.places[v], nil
}

// name calls a job that has no name after its folder, or else its place.
func (l *linker) name(place int, folder *string) {
	if l.described[place].Name != "" {
		return
	}
	name := *cmp.Or(folder, new(""))
	for n := place + 1; name == "" || slices.ContainsFunc(l.described, func(other graph.Node) bool { return other.Name == name }); n++ {
		name = fmt.Sprint("stage", n)
	}
	l.described[place].Name = name
}

// inputNames lists the names under which the user gives paths, in order. The
// plain input is "".
func (p *pipeline) inputNames() (names []string) {
	for _, n := range p.nodes {
		for _, from := range n.origins() {
			if from.stage == nil && !from.generated {
				names = append(names, from.name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// fixedReducers is the most reducers of any job, or nil if the user may choose for one.
func (p *pipeline) fixedReducers() *uint32 {
	most := 0
	for _, n := range p.nodes {
		if !n.mapOnly() && n.reducers() == 0 {
			return nil
		}
		most = max(most, n.reducers())
	}
	return new(uint32(most))
}

// Run implements [task.Program]. The jobs whose mappers run in this task get
// ready from the last to the first, each within the one after it. Then the
// records of the first flow through them all.
func (p *pipeline) Run(ctx context.Context, a *task.Attempt) error {
	stage, listening := p.graph.Stages[a.ID.GetStage()], listeners{}
	var tasks []*Task
	taskOf := func(n int) *Task {
		t := &Task{ctx: ctx, attempt: a, listeners: listening, pipeline: p, stage: p.graph.Nodes[n].Name, folder: p.folders[n]}
		t.index, t.tasks = p.graph.Number(a.Host.Plan, a.ID, n)
		tasks = append(tasks, t)
		return t
	}
	var work func() error
	if stage.Reduces() {
		work = func() error { return p.nodes[stage.Node].reduce(taskOf(stage.Node)) }
	}
	for _, n := range stage.Enters {
		t, inner := taskOf(n), work
		if !p.nodes[n].mapOnly() {
			t.branch = a.Branches[p.graph.Branch(stage, n)]
		}
		if n == stage.Node {
			work = func() error { return p.nodes[n].mapFiles(t, stage.Input) }
			continue
		}
		work = func() error {
			return p.nodes[n].mapStages(t, func() {
				// The attempt is told first, or it would count as this job's own failure.
				if err := inner(); err != nil {
					a.Fail(err)
				}
			})
		}
	}
	err := work()
	for _, t := range tasks {
		if err == nil && !a.Stopped() {
			err = t.closeNamedOutputs()
		}
	}
	return err
}
