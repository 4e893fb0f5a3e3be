package job

import (
	"fmt"
	"testing"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

// graph makes a plan with one task a stage, from the sources of each.
func graph(policy *mrpb.Policy, sources ...[]uint32) *mrpb.Plan {
	p := new(mrpb.Plan)
	for i, own := range sources {
		s := &mrpb.Stage{Name: fmt.Sprint("s", i), Tasks: 1, Sources: own, Policy: policy, Output: "/out"}
		if len(own) == 0 {
			s.Splits = []*mrpb.Split{{}}
		}
		p.Stages = append(p.Stages, s)
	}
	return p
}

// threeOfFour has run all but the last stage of a chain on node a, and lost that.
func threeOfFour(t *testing.T, checkpoints ...int) (*fixture, *mrpb.Plan) {
	p := graph(late, nil, []uint32{0}, []uint32{1}, []uint32{2})
	for _, stage := range checkpoints {
		p.Stages[stage].Checkpoint = true
	}
	f := start(t, p)
	w := f.grant("a")
	for range 3 {
		f.succeed(w)
	}
	f.loseNode("a")
	return f, p
}

func (f *fixture) attempts() string {
	var counts []uint32
	for _, stage := range f.job.Summary().GetStages() {
		counts = append(counts, stage.GetAttempts())
	}
	return fmt.Sprint(counts)
}

func TestLostDataIsComputedAgainFromTheLastCheckpoint(t *testing.T) {
	for want, checkpoints := range map[string][]int{"[2 2 2 2]": nil, "[1 1 2 2]": {1}, "[1 1 1 2]": {0, 2}} {
		f, _ := threeOfFour(t, checkpoints...)
		f.finish("b")
		equal(t, "attempts", f.attempts(), want)
	}
}

func TestASuccessorReadsTheCheckpoint(t *testing.T) {
	f, p := threeOfFour(t, 1)
	next := f.successor(p)
	next.finish("b")
	equal(t, "attempts", next.attempts(), "[0 0 1 1]")
}

func TestACheckpointThatFailsIsComputedAgain(t *testing.T) {
	f, _ := threeOfFour(t, 2)
	w := f.grant("b")
	source := w.fed[[2]uint32{2, 0}]
	equal(t, "node of the input", source.GetNode(), "")

	// A complaint about the node's copy may still be on its way.
	f.cannotFetch(w, source.GetAttempt(), mrpb.FetchProblem_FETCH_PROBLEM_MISSING)
	equal(t, "wanted", f.wanted(), 0)

	f.report(w, &mrpb.WorkerReport{Report: &mrpb.WorkerReport_FetchFailure{FetchFailure: &mrpb.FetchFailure{
		Attempt: w.attempt, Source: source.GetAttempt(), Problem: mrpb.FetchProblem_FETCH_PROBLEM_UNREACHABLE, Checkpoint: true,
	}}})
	// The reader keeps its container, and waits.
	f.expect(f.grant("b"), "s0 0")
	f.finish("b")
	mentions(t, f.notices(), "the checkpoint of s2 0 cannot be read")
	equal(t, "attempts", f.attempts(), "[2 2 2 2]")
}

func TestAChangeUndoesEveryBranchThatSawTheOldOutput(t *testing.T) {
	f := start(t, graph(late, nil, []uint32{0}, []uint32{1}, []uint32{0}))
	w := f.grant("a")
	for range 3 {
		f.succeed(w)
	}
	f.loseNode("a")
	w = f.grant("b")
	f.succeed(w, withDigest(2))
	equal(t, "winners", fmt.Sprint(f.finish("b")), "[s2-t0-m1-a1 s3-t0-m1-a1]")
}

func TestABranchThatCanWorkGoesBeforeOneThatWouldWait(t *testing.T) {
	f := start(t, graph(new(mrpb.Policy), nil, []uint32{0}, nil, []uint32{2}))
	f.expect(f.grant("a"), "s0 0")
	f.expect(f.grant("a"), "s2 0")
	f.expect(f.grant("a"), "s1 0")
}

// A walk of every path would never end.
func TestTheDeepestLadderIsScheduled(t *testing.T) {
	sources := [][]uint32{nil, {0}}
	for i := uint32(2); i < mrpb.MaxStages; i++ {
		sources = append(sources, []uint32{i - 2, i - 1})
	}
	f := start(t, graph(new(mrpb.Policy), sources...))
	for range mrpb.MaxStages {
		f.grant("a")
	}
	equal(t, "winners", fmt.Sprint(f.finish("a")), "[s127-t0-m1-a0]")
}
