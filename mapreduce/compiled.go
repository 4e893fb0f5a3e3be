package mapreduce

import (
	"slices"

	"github.com/heddle/heddle/internal/client/mrjob"
	"github.com/heddle/heddle/mapreduce/internal/compiled"
)

// Compiled is a program with its flags, for package mapreducetest to run. It has no fields or methods.
type Compiled = compiled.Opaque

// Compile checks a program, and a command line without the paths, as [Main] would. It runs nothing.
func Compile(program Program, args []string) (Compiled, error) {
	line, err := newCommandLine(program.command().invoke(nil))
	if err != nil {
		return Compiled{}, err
	}
	if err := line.all.Parse(line.doubleDashes(args)); err != nil {
		return Compiled{}, err
	}
	inputs := 1
	if line.NoInput {
		inputs = 0
	}
	if err := line.checkCounts(line.all.NArg(), inputs); err != nil {
		return Compiled{}, err
	}
	p, err := line.job(line.all.Args())
	if err != nil {
		return Compiled{}, err
	}
	client := &compiled.Client{Inputs: p.inputNames(), Program: p}
	client.Request = func(inputs, sides []string) (mrjob.Request, error) {
		line.options.Sides = append(line.options.Sides, sides...)
		return line.request(line.all.Args(), inputs, "", func(string) {})
	}
	for i, n := range p.nodes {
		for _, v := range n.variations() {
			varied := *p
			varied.nodes = slices.Clone(p.nodes)
			varied.nodes[i] = v.node
			client.Variations = append(client.Variations, compiled.Variation{Program: &varied, Job: p.graph.Nodes[i].Name, How: v.how})
		}
	}
	return compiled.Wrap(client), nil
}

// A variation is a job whose Combine is applied in another way that is allowed.
type variation struct {
	node
	how string
}

func (j *typedJob[K, V]) variations() []variation {
	if j.Combine == nil {
		return nil
	}
	swapped, uncombined := *j, *j
	swapped.Combine = func(a, b V) V { return j.Combine(b, a) }
	uncombined.Combine = nil
	how := "the maps do not combine"
	if j.folds {
		swapped.Sink = swapped.reduceEach()
		uncombined.Sink, how = sinkOf(j.Output, j.foldBackwards), "the values come in the opposite order"
	}
	return []variation{{&uncombined, how}, {&swapped, "its two arguments are swapped"}}
}

func (j *typedJob[K, V]) foldBackwards(_ *Task, g *groups[K, V], emit func(K, V)) error { //nolint:unparam // It stands in for a Reduce.
	for key, values := range g.all {
		var owned []V
		for value := range values {
			owned = append(owned, j.values.mustDecode(j.values.append(nil, &value)))
		}
		if len(owned) == 0 {
			break // the attempt has stopped
		}
		sum := owned[len(owned)-1]
		for _, value := range slices.Backward(owned[:len(owned)-1]) {
			sum = j.Combine(sum, value)
		}
		emit(key, sum)
	}
	return nil
}
