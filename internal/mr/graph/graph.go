// Package graph lays a pipeline out as the stages of a plan.
//
// A pipeline is a graph of nodes. Each maps its inputs and, unless it is
// map-only, sorts and reduces the result; to the user it is one stage. A plan
// needs tasks only where data must move: to read files, and to reduce. A mapper
// that reads another node therefore runs inside that node's tasks, and takes
// its records as they are emitted.
//
// A single job is a graph of one node. Every process of a job computes the same
// layout, so the plan need not carry it.
package graph

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

// A Node is one stage of a pipeline, as its author wrote it.
type Node struct {
	// Name matters only if there are several nodes.
	Name       string
	Inputs     []Input
	MapOnly    bool
	Checkpoint bool
}

// An Input is what one mapper of a node reads.
type Input struct {
	// From is the position of an earlier node, or [Files].
	From int
	// Name, if any, tells the files from those of other inputs.
	Name string
}

// MaxNodes bounds the work of laying out a graph, most of whose nodes may need no tasks.
const MaxNodes = 2 * mrpb.MaxStages

// Files is the From of an input that is no node.
const Files = -1

// reducing is the Input of a stage that reduces.
const reducing = -1

// A Stage is a set of tasks. They start by mapping an Input of a Node, or by
// reducing for it.
type Stage struct {
	Name        string
	Node, Input int
	// Enters lists, in order, the nodes that its tasks map records for. Those that
	// are not map-only have the stages that read this one.
	Enters     []int
	Sources    []uint32
	Checkpoint bool
}

// Reduces reports whether the stage reads other stages, and not files.
func (s Stage) Reduces() bool { return s.Input == reducing }

// A Graph is a pipeline and its layout.
type Graph struct {
	Nodes  []Node
	Stages []Stage
}

// New lays out nodes, each of which comes after those that it reads.
func New(nodes []Node) (*Graph, error) {
	if len(nodes) > MaxNodes {
		return nil, fmt.Errorf("it has %d stages, and the most is %d", len(nodes), MaxNodes)
	}
	g := &Graph{Nodes: nodes}
	if err := g.checkNames(); err != nil {
		return nil, err
	}
	for n, node := range nodes {
		for i, input := range node.Inputs {
			if input.From == Files {
				g.add(Stage{Name: g.mapName(n, i), Node: n, Input: i})
			}
		}
		if !node.MapOnly {
			g.add(Stage{Name: g.qualify(n, "reduce"), Node: n, Input: reducing, Sources: g.entering(n)})
		}
		if len(g.Stages) > mrpb.MaxStages {
			return nil, fmt.Errorf("it is too large: a pipeline may have %d sets of tasks, one for each input of files and each stage that reduces",
				mrpb.MaxStages)
		}
	}
	return g, nil
}

func (g *Graph) add(s Stage) {
	// A node emits here if all its work on these records is done here.
	emits := make([]bool, len(g.Nodes))
	emits[s.Node] = s.Reduces()
	var handsOn bool
	for n := s.Node; n < len(g.Nodes); n++ {
		node := g.Nodes[n]
		fed := slices.ContainsFunc(node.Inputs, func(in Input) bool { return in.From != Files && emits[in.From] })
		if fed || n == s.Node && !s.Reduces() {
			s.Enters, emits[n] = append(s.Enters, n), node.MapOnly
			handsOn = handsOn || !node.MapOnly
		}
		s.Checkpoint = s.Checkpoint || emits[n] && node.Checkpoint
	}
	s.Checkpoint = s.Checkpoint && handsOn
	g.Stages = append(g.Stages, s)
}

// entering returns the stages that map for a node.
func (g *Graph) entering(node int) (stages []uint32) {
	for i, s := range g.Stages {
		if slices.Contains(s.Enters, node) {
			stages = append(stages, uint32(i))
		}
	}
	return stages
}

// Emits reports whether a node's own records come out in the tasks of s.
func (g *Graph) Emits(s Stage, node int) bool {
	if g.Nodes[node].MapOnly {
		return slices.Contains(s.Enters, node)
	}
	return s.Reduces() && s.Node == node
}

// Branch returns the position of a node's reducing stage among those that read s.
func (g *Graph) Branch(s Stage, node int) (position int) {
	for _, n := range s.Enters[:slices.Index(s.Enters, node)] {
		if !g.Nodes[n].MapOnly {
			position++
		}
	}
	return position
}

// Number counts a task among the reducers of a node, or else among all the
// tasks that map for it, and tells how many those are.
func (g *Graph) Number(plan *mrpb.Plan, id *mrpb.AttemptID, node int) (number, of int) {
	if s := g.Stages[id.GetStage()]; s.Reduces() && s.Node == node {
		return int(id.GetTask()), int(plan.GetStages()[id.GetStage()].GetTasks())
	}
	for _, stage := range g.entering(node) {
		if stage == id.GetStage() {
			number = of + int(id.GetTask())
		}
		of += int(plan.GetStages()[stage].GetTasks())
	}
	return number, of
}

// Maps is how many tasks map for a node.
func (g *Graph) Maps(plan *mrpb.Plan, node int) (tasks int) {
	for _, stage := range g.entering(node) {
		tasks += int(plan.GetStages()[stage].GetTasks())
	}
	return tasks
}

// Upstream marks a node and all that it reads, at any remove.
func (g *Graph) Upstream(node int) []bool {
	marked := make([]bool, len(g.Nodes))
	marked[node] = true
	for n := node; n >= 0; n-- {
		for _, input := range g.Nodes[n].Inputs {
			if marked[n] && input.From != Files {
				marked[input.From] = true
			}
		}
	}
	return marked
}

func (g *Graph) qualify(node int, name string) string {
	if len(g.Nodes) == 1 {
		return name
	}
	return g.Nodes[node].Name + "/" + name
}

func (g *Graph) mapName(node, input int) string {
	inputs := g.Nodes[node].Inputs
	name := inputs[input].Name
	switch alike := slices.DeleteFunc(slices.Clone(inputs), func(in Input) bool { return in != inputs[input] }); {
	case len(alike) > 1:
		return g.qualify(node, fmt.Sprint("map:", input+1))
	case name != "":
		return g.qualify(node, "map:"+name)
	default:
		return g.qualify(node, "map")
	}
}

func (g *Graph) checkNames() error {
	if len(g.Nodes) == 1 {
		return nil
	}
	taken := map[string]bool{}
	for _, node := range g.Nodes {
		if err := CheckName(node.Name); err != nil {
			return fmt.Errorf("the stage %w", err)
		}
		if taken[node.Name] {
			return fmt.Errorf("two stages are named %q", node.Name)
		}
		taken[node.Name] = true
	}
	return nil
}

// CheckName accepts a name for a stage, an input or an output. Any of them may
// become a folder that later jobs are to read.
func CheckName(name string) error {
	if !regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]*$`).MatchString(name) || len(name) > maxNameBytes {
		return fmt.Errorf("name %q must be a letter or digit and then letters, digits, '.', '_' or '-', in at most %d bytes", name, maxNameBytes)
	}
	return nil
}

const maxNameBytes = 40
