package job

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

func TestOneContainerRunsTheWholeJob(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{SlowStart: 1}, 3, 2))
	equal(t, "wanted", f.wanted(), 3)
	w := f.grant("a")
	for _, task := range []string{"map 0", "map 1", "map 2", "reduce 0", "reduce 1"} {
		f.expect(w, task)
		f.succeed(w)
	}
	f.expect(w, "released")
	equal(t, "winners", fmt.Sprint(f.finish("a")), "[s1-t0-m1-a0 s1-t1-m1-a0]")
	equal(t, "wanted", f.wanted(), 0)
	equal(t, "tasks counted", f.counter("tasks"), 5)
	equal(t, "progress", f.outcome.Summary.GetProgress(), 1)
}

func TestEmptyStages(t *testing.T) {
	equal(t, "files of no maps", len(start(t, plan(nil, 0)).finish("a")), 0)
	equal(t, "files of reducers with no maps", len(start(t, plan(&mrpb.Policy{SlowStart: 1}, 0, 2)).finish("a")), 2)
}

func TestStartingWorkersCountAgainstDemand(t *testing.T) {
	f := start(t, plan(nil, 2))
	first, second := f.grantOnly("a"), f.grantOnly("a")
	equal(t, "wanted", f.wanted(), 0)
	f.hello(first)
	f.succeed(first)
	f.expect(first, "map 1")
	f.expect(f.hello(second), "released")
}

func TestSlowStart(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{SlowStart: 0.5}, 4, 3))
	a, b := f.grant("a"), f.grant("a")
	f.grant("a")
	f.grant("a")
	f.succeed(a)
	f.expect(a, "idle")
	equal(t, "wanted", f.wanted(), 0)
	f.pass(idleTimeout)
	f.expect(a, "released")
	f.succeed(b)
	f.expect(b, "reduce 0")
	equal(t, "outputs fed", len(b.fed), 2)
	equal(t, "wanted", f.wanted(), 2)
}

func TestReducerIsPreemptedForAMapAtNoCost(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{MaxAttempts: 2}, 6, 6))
	a, b, c := f.grant("a"), f.grant("a"), f.grant("a")
	for _, w := range []*fakeWorker{a, b, c, a, b} {
		f.succeed(w)
	}
	f.expect(c, "map 5")
	f.exit(c, &heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED, Code: 2})
	equal(t, "wanted, which is the map alone", f.wanted(), 1)
	f.pass(preemptAfter)
	f.expect(b, "reduce 1")
	f.confirmCancel(a)
	f.expect(a, "map 5")
	equal(t, "files", len(f.finish("a")), 6)
	equal(t, "failed reducers", f.counter("Failed reduce tasks"), 0)
	equal(t, "killed reducers", f.counter("Killed reduce tasks"), 1)
}

func TestReducerWithAllItsInputIsNotPreempted(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{SlowStart: 1}, 1, 2))
	f.succeed(f.grant("a"))
	b := f.grant("b")
	f.loseNode("a")
	f.pass(4 * preemptAfter)
	f.expect(b, "reduce 1")
}

func TestStageDoesNotTakeRoomFromTheSourcesOfItsSources(t *testing.T) {
	f := start(t, plan(nil, 1, 1, 1))
	mapper, _, merger := f.grant("a"), f.grant("a"), f.grant("a")
	f.exit(mapper, outOfMemory(130*mib))
	f.fail(merger, mrpb.Blame_BLAME_TASK, "boom")
	f.expect(merger, "released")
	f.expect(f.grant("a"), "map 0")
}

func TestRunningLimit(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{RunningLimit: 2}, 10))
	equal(t, "wanted", f.wanted(), 2)
	a := f.grant("a")
	f.grant("a")
	f.succeed(a)
	equal(t, "wanted", f.wanted(), 0)
	equal(t, "running", len(f.busy()), 2)
}

func TestAllowanceIsMetBetweenTasks(t *testing.T) {
	f := start(t, plan(nil, 10))
	a, b := f.grant("a"), f.grant("a")
	f.observe(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Allowance{Allowance: &heddlev1.Allowance{
		Limit: &heddlev1.Resources{MemoryBytes: containerSize, MilliCpus: 1000},
	}}})
	equal(t, "running", len(f.busy()), 2)
	f.succeed(b)
	f.expect(b, "released")
	f.succeed(a)
	f.expect(a, "map 2")
	equal(t, "wanted", f.wanted(), 7)
}

func located(hosts ...string) *mrpb.Plan {
	p := plan(nil, uint32(len(hosts)))
	for i, host := range hosts {
		p.Stages[0].Splits[i].Hosts, p.Stages[0].Splits[i].Racks = []string{host}, []string{"/rack-" + host[:1]}
	}
	return p
}

func TestLocality(t *testing.T) {
	f := start(t, located("a1", "a1", "c1", "b2", "b1.example"))
	equal(t, "first request", fmt.Sprint(f.demand.Requests[0].GetPreferredNodes(), f.demand.Requests[0].GetCount()), "[a1] 2")
	a, b := f.grant("a1"), f.grant("b1")
	f.expect(a, "map 0")
	for _, task := range []string{"map 4", "map 3", "map 2"} { // by address, by rack, and one that no worker is near
		f.expect(b, task)
		f.succeed(b)
	}
	f.pass(localityWait - TickInterval)
	f.expect(b, "idle")
	f.pass(TickInterval)
	f.expect(b, "map 1")
	equal(t, "counters",
		fmt.Sprint(f.counter("Data-local map tasks"), f.counter("Rack-local map tasks"), f.counter("Other local map tasks")), "2 1 2")
}

func TestSpeculation(t *testing.T) {
	for _, twinWins := range []bool{true, false} {
		f := start(t, plan(&mrpb.Policy{Speculate: true}, 2))
		slow, quick := f.grant("a"), f.grant("b")
		f.pass(time.Second)
		f.succeed(quick)
		equal(t, "wanted before the task lags", f.wanted(), 0)
		f.pass(minStragglerTime)
		twin := f.grant("b")
		f.expect(twin, "map 0")
		f.pass(time.Minute)
		equal(t, "wanted once it has a twin", f.wanted(), 0)
		winner := map[bool]*fakeWorker{true: twin, false: slow}[twinWins]
		name := winner.attempt.Name()
		f.succeed(winner)
		equal(t, "winners", fmt.Sprint(f.finish("a")), fmt.Sprint([]string{name, "s0-t1-m1-a0"}))
		equal(t, "tasks counted", f.counter("tasks"), 2)
	}
}

func TestWaitingReducersArePreemptedForASpeculativeAttempt(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{Speculate: true, SlowStart: 0.5}, 4, 4))
	f.grant("a")
	others := []*fakeWorker{f.grant("b"), f.grant("c"), f.grant("c")}
	f.pass(time.Second)
	for _, w := range others {
		f.succeed(w)
	}
	f.pass(minStragglerTime + 2*time.Second)
	i := slices.IndexFunc(others, func(w *fakeWorker) bool { return f.runs(w) == "cancelled" })
	if i < 0 {
		t.Fatal("no reducer has made way")
	}
	f.succeed(others[i])
	f.expect(others[i], "map 0")
}

func TestLostSpeculativeAttemptIsReplaced(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{Speculate: true}, 2))
	f.grant("a")
	f.succeed(f.grant("b"))
	f.pass(minStragglerTime + time.Second)
	f.expect(f.grant("c"), "map 0")
	f.loseNode("c")
	f.pass(time.Second)
	f.expect(f.grant("b"), "map 0")
}

func TestLateSuccessorSpeculates(t *testing.T) {
	p := plan(&mrpb.Policy{Speculate: true}, 100)
	f := start(t, p)
	w := f.grant("a")
	for range 98 {
		f.succeed(w)
	}
	f = f.successor(p, "a")
	f.grant("a")
	f.succeed(f.grant("b"))
	f.pass(minStragglerTime + time.Second)
	equal(t, "wanted", f.wanted(), 1)
}

func TestLoserThatFinishesAnywayIsIgnored(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{Speculate: true, SlowStart: 1}, 2, 1))
	slow := f.grant("a")
	f.succeed(f.grant("b"))
	f.pass(minStragglerTime + time.Second)
	twin := f.grant("b")
	f.succeed(twin, withDigest(7))
	f.expect(slow, "cancelled")
	f.succeed(slow, withDigest(8))
	equal(t, "digest read", twin.fed[[2]uint32{0, 0}].GetDigest(), 7)
	equal(t, "winners", fmt.Sprint(f.finish("a")), "[s1-t0-m1-a0]")
}

func TestNoSpeculationUnlessAsked(t *testing.T) {
	f := start(t, plan(nil, 2))
	f.grant("a")
	f.succeed(f.grant("b"))
	f.pass(time.Minute)
	equal(t, "wanted", f.wanted(), 0)
}

func TestNoSpeculationThatCannotHelp(t *testing.T) {
	p := plan(&mrpb.Policy{Speculate: true}, 2)
	f := start(t, p, oneNode)
	slow := f.grant("a")
	f.succeed(f.grant("a"))
	f.pass(time.Minute)
	equal(t, "wanted for a task at work on the only node", f.wanted(), 0)
	slow.stuck = true
	f.pass(minStragglerTime + time.Second)
	equal(t, "wanted once it is stuck", f.wanted(), 1)

	p.Stages[0].Splits[0].Chunks[0].Length, p.Stages[0].Splits[1].Chunks[0].Length = 100*mib, mib
	f = start(t, p)
	f.grant("a")
	quick := f.grant("b")
	f.pass(time.Second)
	f.succeed(quick)
	f.pass(2 * time.Minute)
	equal(t, "wanted for a task with 100 times the input", f.wanted(), 0)
	f.pass(time.Minute)
	equal(t, "wanted once it is late even so", f.wanted(), 1)
}

func TestCheckPlanRefuses(t *testing.T) {
	for name, spoil := range map[string]func(*mrpb.Plan){
		"splits":   func(p *mrpb.Plan) { p.Stages[0].Tasks++ },
		"earlier":  func(p *mrpb.Plan) { p.Stages[1].Sources = []uint32{1} },
		"distinct": func(p *mrpb.Plan) { p.Stages[1].Sources = []uint32{0, 0} },
		"stages":   func(p *mrpb.Plan) { p.Stages = make([]*mrpb.Stage, mrpb.MaxStages+1) },
	} {
		p := plan(nil, 2, 2)
		spoil(p)
		mentions(t, fmt.Sprint(CheckPlan(p)), name)
	}
}
