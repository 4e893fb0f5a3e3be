package mrpb

import "slices"

// MaxStages is as many as a job's summary has room for.
const MaxStages = 128

// InputPaths returns the paths of the input of that name. The plain input has none.
func (j *Job) InputPaths(name string) []string {
	for _, named := range j.GetNamedInputs() {
		if named.GetName() == name {
			return named.GetPaths()
		}
	}
	return j.GetInputs()
}

// Readers returns the positions of the stages that read a stage.
func (p *Plan) Readers(stage uint32) (readers []uint32) {
	for i, s := range p.GetStages() {
		if slices.Contains(s.GetSources(), stage) {
			readers = append(readers, uint32(i))
		}
	}
	return readers
}

// Phases names what each of a stage's attempts goes through.
func (p *Plan) Phases(stage uint32) []string {
	switch {
	case len(p.GetStages()[stage].GetSources()) > 0:
		return []string{"copy", "sort", "reduce"}
	case len(p.Readers(stage)) > 0:
		return []string{"map", "sort"}
	default:
		return []string{"map"}
	}
}

// NewShuffleOutput joins the files that an attempt wrote for its readers. They
// share one digest, so that all readers are held to one run of the task.
func NewShuffleOutput(branches []*Branch) *ShuffleOutput {
	first := branches[0]
	if len(branches) == 1 {
		return &ShuffleOutput{File: first.GetFile(), Size: first.GetSize(), Digest: first.GetDigest()}
	}
	output := &ShuffleOutput{File: first.GetFile(), Branches: branches}
	for i, branch := range branches {
		output.Size += branch.GetSize()
		output.Digest += InputDigest(0, uint32(i), branch.GetDigest())
	}
	return output
}

// Branch returns the file that is for one of the stages that read the output.
func (o *ShuffleOutput) Branch(plan *Plan, reader uint32) *Branch {
	if len(o.GetBranches()) == 0 {
		return &Branch{File: o.GetFile(), Size: o.GetSize(), Digest: o.GetDigest()}
	}
	return o.GetBranches()[slices.Index(plan.Readers(o.GetAttempt().GetStage()), reader)]
}
