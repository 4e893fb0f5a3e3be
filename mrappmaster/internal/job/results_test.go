package job

import (
	"fmt"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

var late = &mrpb.Policy{SlowStart: 1, MaxAttempts: 1}

func firstAttempt(task uint32) *mrpb.AttemptID { return &mrpb.AttemptID{Task: task, MasterAttempt: 1} }

// halfReduced has run three maps and the first of two reducers on node a.
func halfReduced(t *testing.T) *fixture {
	f := start(t, plan(late, 3, 2))
	w := f.grant("a")
	for range 4 {
		f.succeed(w)
	}
	return f
}

func TestMapsOfALostNodeRunAgainTogether(t *testing.T) {
	f := halfReduced(t)
	f.loseNode("a")
	equal(t, "wanted", f.wanted(), 3)
	equal(t, "winners", fmt.Sprint(f.finish("b")), "[s1-t0-m1-a0 s1-t1-m1-a1]")
	equal(t, "tasks counted", f.counter("tasks"), 5)
}

func TestDifferentOutputRerunsFinishedConsumers(t *testing.T) {
	f := halfReduced(t)
	f.loseNode("a")
	f.succeed(f.grant("b"), withDigest(2))
	equal(t, "winners", fmt.Sprint(f.finish("b")), "[s1-t0-m1-a1 s1-t1-m1-a1]")
	equal(t, "tasks counted", f.counter("tasks"), 5)
	mentions(t, f.notices(), "different output")
}

func TestDifferentOutputStopsRunningConsumers(t *testing.T) {
	f := start(t, plan(late, 1, 2))
	f.succeed(f.grant("a"))
	reducer := f.grant("b")
	f.loseNode("a")
	f.succeed(f.grant("c"), withDigest(2))
	f.expect(reducer, "cancelled")
}

func TestResultFromOtherInputIsRefused(t *testing.T) {
	f := start(t, plan(late, 1, 1))
	w := f.grant("a")
	f.succeed(w)
	f.succeed(w, func(s *mrpb.Success) { s.InputDigest++ })
	equal(t, "winners", fmt.Sprint(f.finish("a")), "[s1-t0-m1-a1]")
}

func TestJobEndsWithoutALostOutputThatAllHaveRead(t *testing.T) {
	f := start(t, plan(late, 2, 1))
	a, b := f.grant("a"), f.grant("b")
	f.succeed(a)
	f.pass(idleTimeout)
	f.succeed(b)
	f.loseNode("a")
	f.succeed(b)
	equal(t, "maps done", f.outcome.Summary.GetStages()[0].GetDone(), 2)
}

func TestLossTravelsUpAChainOnlyWhenNeeded(t *testing.T) {
	f := start(t, plan(late, 1, 2, 1))
	a := f.grant("a")
	f.succeed(a)
	b := f.grant("b")
	f.exit(a, &heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED})
	f.succeed(b)
	f.succeed(b)
	f.expect(b, "merge 0")
	f.loseNode("a")
	equal(t, "wanted", f.wanted(), 0)
	f.loseNode("b")
	f.expect(f.grant("c"), "map 0")
	f.finish("c")
	equal(t, "tasks counted", f.counter("tasks"), 4)
}

func TestMissingAndCorruptOutputs(t *testing.T) {
	f := halfReduced(t)
	reducer := f.busy()[0]
	for range 2 {
		f.cannotFetch(reducer, firstAttempt(0), mrpb.FetchProblem_FETCH_PROBLEM_MISSING)
		f.cannotFetch(reducer, firstAttempt(2), mrpb.FetchProblem_FETCH_PROBLEM_CHECKSUM)
	}
	f.expect(f.grant("b"), "map 0")
	f.expect(f.grant("b"), "map 2")
	equal(t, "winners", fmt.Sprint(f.finish("b")), "[s1-t0-m1-a0 s1-t1-m1-a0]")
	mentions(t, f.notices(), "map 0 on a is missing", "map 2 on a failed its checksum")
}

func TestUnreachable(t *testing.T) {
	complain := func(maps ...uint32) (*fixture, *fakeWorker) {
		f := start(t, plan(late, 3, 1))
		a, b, reducer := f.grant("a"), f.grant("b"), f.grant("c")
		f.succeed(a)
		f.succeed(b)
		f.pass(idleTimeout)
		f.succeed(reducer)
		for range 11 {
			equal(t, "wanted while a NodeManager may be restarting", f.wanted(), 0)
			for _, task := range maps {
				f.cannotFetch(reducer, firstAttempt(task), mrpb.FetchProblem_FETCH_PROBLEM_UNREACHABLE)
			}
			if f.wanted() == 0 {
				mentions(t, f.job.Summary().GetWaiting(), "node a")
				f.pass(time.Second)
			}
		}
		return f, reducer
	}
	f, reducer := complain(0)
	f.expect(reducer, "reduce 0")
	equal(t, "avoided", fmt.Sprint(f.demand.AvoidNodes), "[a]")
	f.expect(f.grant("b"), "map 0")

	f, reducer = complain(0, 1)
	f.expect(reducer, "released")
	equal(t, "avoided", fmt.Sprint(f.demand.AvoidNodes), "[c]")
	f.expect(f.grant("b"), "reduce 0")
}

func TestMovedNodeIsAnnouncedAgain(t *testing.T) {
	f := halfReduced(t)
	reducer, moved := f.busy()[0], nodeRef("a")
	clear(reducer.fed)
	moved.Address = "elsewhere:1"
	f.observe(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_NodeMoved{NodeMoved: moved}})
	equal(t, "address", reducer.fed[[2]uint32{0, 2}].GetAddress(), "elsewhere:1")
}

func TestSuccessorKeepsFinishedWork(t *testing.T) {
	first := halfReduced(t)

	f := first.successor(plan(late, 3, 2), "a")
	equal(t, "winners", fmt.Sprint(f.finish("b")), "[s1-t0-m1-a0 s1-t1-m2-a0]")
	equal(t, "maps run", f.counter("Launched map tasks"), 0)
	equal(t, "tasks counted", f.counter("tasks"), 5)

	f = first.successor(plan(late, 3, 2))
	equal(t, "winners without the node", fmt.Sprint(f.finish("b")), "[s1-t0-m1-a0 s1-t1-m2-a0]")
	equal(t, "maps run", f.counter("Launched map tasks"), 3)
}

func TestSuccessorDropsResultsOfReplacedInput(t *testing.T) {
	first := halfReduced(t)
	first.loseNode("a")
	first.succeed(first.grant("b"), withDigest(2))
	f := first.successor(plan(late, 3, 2), "b")
	equal(t, "winners", fmt.Sprint(f.finish("b")), "[s1-t0-m2-a0 s1-t1-m2-a0]")
}
