package job

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

func oneNode(c *Config) { c.Welcome.ClusterNodes = 1 }

func TestTaskFailsTheJobAtItsLimit(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{MaxAttempts: 3}, 1), oneNode)
	w := f.grant("a")
	for range 3 {
		f.fail(w, mrpb.Blame_BLAME_TASK, "boom")
	}
	equal(t, "diagnostics", f.failure(), "map 0 failed 3 times, last on a (container 1), reading /in/0: boom")
	equal(t, "notices", f.notices(), "")
}

func TestFailureThatARetryCuresIsToldOnce(t *testing.T) {
	f := start(t, plan(nil, 2), oneNode)
	w := f.grant("a")
	for range 2 {
		f.fail(w, mrpb.Blame_BLAME_TASK, "boom")
		f.succeed(w)
	}
	f.finish("a")
	equal(t, "mentions", strings.Count(f.notices(), "boom"), 1)
}

func TestACrashIsToldOnceThoughItsStderrVaries(t *testing.T) {
	f := start(t, plan(nil, 1))
	for i := 0; f.outcome == nil; i++ {
		f.exit(f.grant("a"), &heddlev1.Exit{
			Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED, Code: 2,
			Diagnostics: "exited with status 2; its stderr ends:\npanic: boom in goroutine " + strings.Repeat("1", i+1),
		})
	}
	mentions(t, f.failure(), "the worker process exited with status 2; its stderr ends")
	equal(t, "mentions", strings.Count(f.failure()+f.notices(), "boom"), 1)
}

func TestStageWhoseTasksAllFailStopsEarly(t *testing.T) {
	f := start(t, plan(nil, 0, 500), oneNode)
	for range 50 {
		f.grant("a")
	}
	for f.outcome == nil {
		for _, w := range f.busy() {
			f.fail(w, mrpb.Blame_BLAME_TASK, "exit status 1")
		}
	}
	equal(t, "mentions", strings.Count(f.failure()+f.notices(), "exit status 1"), 1)
	if launched := f.counter("Launched reduce tasks"); launched > 50+probeAfter+defaultMaxAttempts {
		t.Errorf("%d attempts were launched in 50 containers", launched)
	}
}

func TestStageWhoseFirstTasksFailSucceeds(t *testing.T) {
	f := start(t, plan(nil, 20), oneNode)
	for range 20 {
		f.grant("a")
	}
	for f.outcome == nil {
		for _, w := range f.busy() {
			if w.attempt.GetNumber() < defaultMaxAttempts-1 {
				f.fail(w, mrpb.Blame_BLAME_TASK, "not yet")
			} else {
				f.succeed(w)
			}
		}
	}
	equal(t, "files", len(f.finish("a")), 20)
}

func TestInputThatChangedFailsTheJobAtOnce(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{ToleratedFailurePercent: 100}, 2))
	f.fail(f.grant("a"), mrpb.Blame_BLAME_JOB, "changed")
	mentions(t, f.failure(), "map 0 failed on a", "changed")
}

func TestToleratedFailures(t *testing.T) {
	tolerant := plan(&mrpb.Policy{MaxAttempts: 1, ToleratedFailurePercent: 25}, 4, 1)
	f := start(t, tolerant)
	f.fail(f.grant("a"), mrpb.Blame_BLAME_TASK, "boom")
	equal(t, "files", len(f.finish("a")), 1)
	mentions(t, f.notices(), "boom", "lacks the work of 1 of 4 map tasks")

	f = start(t, tolerant)
	w := f.grant("a")
	f.fail(w, mrpb.Blame_BLAME_TASK, "boom")
	f.fail(w, mrpb.Blame_BLAME_TASK, "boom")
	mentions(t, f.failure(), "tolerated 25%", "map 1")
}

func TestClusterFailuresCostNoAttempt(t *testing.T) {
	exit := func(cause heddlev1.ExitCause, code int32) func(*fixture, *fakeWorker) {
		return func(f *fixture, w *fakeWorker) { f.exit(w, &heddlev1.Exit{Cause: cause, Code: code}) }
	}
	for name, harm := range map[string]func(*fixture, *fakeWorker){
		"killed":       exit(heddlev1.ExitCause_EXIT_CAUSE_LOST, 137),
		"revoked":      exit(heddlev1.ExitCause_EXIT_CAUSE_REVOKED, 0),
		"cut off":      exit(heddlev1.ExitCause_EXIT_CAUSE_EXITED, mrpb.ExitDisconnected),
		"node lost":    func(f *fixture, _ *fakeWorker) { f.loseNode("a") },
		"disk full":    func(f *fixture, w *fakeWorker) { f.fail(w, mrpb.Blame_BLAME_NODE, "no space") },
		"shut down":    func(f *fixture, w *fakeWorker) { f.fail(w, mrpb.Blame_BLAME_CANCELLED, "") },
		"frozen":       func(f *fixture, w *fakeWorker) { w.frozen = true; f.pass(silenceTimeout + time.Second) },
		"stream broke": func(f *fixture, w *fakeWorker) { f.job.Disconnected(w.id); f.pass(exitTimeout + time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			f := start(t, plan(&mrpb.Policy{MaxAttempts: 1, Timeout: durationpb.New(2 * time.Second)}, 1))
			w := f.grant("a")
			harm(f, w)
			f.expect(w, "released")
			equal(t, "winners", fmt.Sprint(f.finish("b")), "[s0-t0-m1-a1]")
			equal(t, "failed", f.counter("Failed map tasks"), 0)
		})
	}
}

func TestEndlessClusterFailuresEndTheJob(t *testing.T) {
	f := start(t, plan(nil, 1), oneNode)
	for range maxLosses {
		f.exit(f.grant("a"), &heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Diagnostics: "signal: killed"})
	}
	mentions(t, f.failure(), "map 0 was lost", "signal: killed")

	f = start(t, plan(nil, 1), oneNode)
	for range maxNodeFaults {
		f.pass(maxRetryDelay)
		if len(f.busy()) == 0 {
			f.grant("a")
		}
		f.fail(f.busy()[0], mrpb.Blame_BLAME_NODE, "no space")
	}
	equal(t, "mentions", strings.Count(f.failure(), "no space"), 1)
}

func TestBadNodeIsAvoidedForAWhile(t *testing.T) {
	f := start(t, plan(nil, 1))
	w := f.grant("a")
	for range maxNodeFailures {
		f.fail(w, mrpb.Blame_BLAME_TASK, "python: not found")
	}
	f.expect(w, "released")
	equal(t, "avoided", fmt.Sprint(f.demand.AvoidNodes), "[a]")
	f.pass(avoidFor)
	equal(t, "avoided", len(f.demand.AvoidNodes), 0)
	f.finish("b")
}

func TestSomeNodeIsAlwaysLeft(t *testing.T) {
	f := start(t, plan(nil, 3))
	for _, w := range []*fakeWorker{f.grant("a"), f.grant("b"), f.grant("c")} {
		f.pass(TickInterval)
		f.fail(w, mrpb.Blame_BLAME_NODE, "no space")
	}
	equal(t, "avoided", fmt.Sprint(f.demand.AvoidNodes), "[b c]")
}

func TestContainerOnABadDiskIsGivenUpEvenOnTheOnlyNode(t *testing.T) {
	f := start(t, plan(nil, 2), func(c *Config) { c.Welcome.ClusterNodes = 1 })
	w := f.grant("a")
	f.fail(w, mrpb.Blame_BLAME_NODE, "read-only file system")
	equal(t, "held", f.workers[w.id] != nil, false)
	f.expect(f.grant("a"), "map 0")
}

func TestTimeout(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{MaxAttempts: 1, Timeout: durationpb.New(2 * time.Second)}, 1, 1))
	mapper, reducer := f.grant("a"), f.grant("a")
	reducer.stuck = true // It is only waiting for the map.
	f.pass(time.Minute)
	f.expect(reducer, "reduce 0")
	mapper.stuck = true
	f.pass(2*time.Second + TickInterval)
	mentions(t, f.failure(), "map 0", "timed out", "2s", "mapreduce.task.timeout")
}

func TestSuspendFailsNothing(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{MaxAttempts: 1, Timeout: durationpb.New(2 * time.Second)}, 2))
	running, starting := f.grant("a"), f.grantOnly("a")
	f.now = f.now.Add(10 * time.Minute)
	f.job.Tick(f.now)
	f.decide()
	running.stuck = true
	f.pass(TickInterval)
	f.expect(running, "map 0")
	f.expect(f.hello(starting), "map 1")
}

func outOfMemory(peak int64) *heddlev1.Exit {
	return &heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY, Code: 137, PeakMemoryBytes: peak}
}

func TestOutOfMemoryIsRetriedOnceInALargerContainer(t *testing.T) {
	f := start(t, plan(nil, 2))
	f.exit(f.grant("a"), outOfMemory(130*mib))
	equal(t, "size asked", f.demand.Requests[0].GetResources().GetMemoryBytes(), 2*containerSize)
	larger := f.grant("a")
	f.expect(larger, "map 0")
	f.succeed(larger)
	f.expect(larger, "released")
	mentions(t, f.notices(), "130MiB", "128MiB", "larger container, of 256MiB", "--memory")

	f.exit(f.grant("a"), outOfMemory(130*mib))
	f.exit(f.grant("a"), outOfMemory(400*mib))
	mentions(t, f.failure(), "map 1", "400MiB", "256MiB", "128MiB", "--memory")
}

func TestLargerContainerThatNeverComes(t *testing.T) {
	f := start(t, plan(nil, 1))
	f.exit(f.grant("a"), outOfMemory(130*mib))
	f.pass(largerTimeout + time.Second)
	equal(t, "size asked", f.demand.Requests[0].GetResources().GetMemoryBytes(), containerSize)
	f.finish("a")
}

func TestScratchLimitCostsAnAttemptAndMovesTheTask(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{MaxAttempts: 2}, 1))
	f.exit(f.grant("a"), &heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_DISK, Code: 137})
	equal(t, "avoided", fmt.Sprint(f.demand.AvoidNodes), "[a]")
	f.exit(f.grant("b"), &heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_DISK, Code: 137, Diagnostics: "over scratchLimit"})
	mentions(t, f.failure(), "failed 2 times", "out of scratch space; over scratchLimit")
}

func TestWorkersThatCannotStart(t *testing.T) {
	f := start(t, plan(nil, 1))
	for range maxFailedLaunches {
		f.pass(time.Second)
		f.exit(f.grantOnly("a"), &heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_BAD_LAUNCH, Diagnostics: "exec format error"})
	}
	equal(t, "mentions", strings.Count(f.failure()+f.notices(), "exec format error"), 1)
}

func TestNodeThatDiesWithManyNewContainersIsOneFailure(t *testing.T) {
	f := start(t, plan(nil, 2*maxLosses))
	for f.wanted() > 0 {
		f.grantOnly("a")
	}
	for id := range f.lastContainer {
		f.job.StartFailed(id+1, "connection refused")
	}
	f.decide()
	equal(t, "avoided", fmt.Sprint(f.demand.AvoidNodes), "[a]")
	f.finish("b")
}
