package job

import (
	"fmt"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// largerTimeout is how long a job with nothing else to do waits for a larger
// container, which the cluster may be unable to give.
const largerTimeout = 30 * time.Second

// sizes are the two sizes of container that a job asks for. A task that runs out
// of memory is retried once in the larger.
type sizes struct {
	usual  *heddlev1.Resources
	larger *heddlev1.Resources // nil if no node is likely to hold one
	// waitingSince is when the job was last not held up by the lack of a larger one.
	waitingSince time.Duration
}

// largerSize doubles a container's memory, as far as an average node could hold
// that beside the ApplicationMaster.
func largerSize(size *heddlev1.Resources, welcome *heddlev1.MasterWelcome) *heddlev1.Resources {
	perNode := welcome.GetClusterCapacity().GetMemoryBytes() / int64(max(welcome.GetClusterNodes(), 1))
	memory := min(2*size.GetMemoryBytes(), perNode-welcome.GetSpec().GetMasterResources().GetMemoryBytes())
	if memory <= size.GetMemoryBytes() {
		return nil
	}
	return &heddlev1.Resources{MemoryBytes: memory, MilliCpus: size.GetMilliCpus(), Gpus: size.GetGpus()}
}

func describeMemory(w *worker, exit *heddlev1.Exit) string {
	return fmt.Sprintf("it reached %v under a limit of %v; raise --memory",
		units.Bytes(exit.GetPeakMemoryBytes()), units.Bytes(w.resources.GetMemoryBytes()))
}

// outOfMemory describes the failure, and marks the task for a larger container if it may have one.
func (z *sizes) outOfMemory(a *attempt, exit *heddlev1.Exit) failure {
	t := a.task
	f := failure{message: "it ran out of memory", detail: describeMemory(a.worker, exit), final: a.worker.larger()}
	if f.final {
		f.detail = fmt.Sprintf("this was its retry in a container larger than the job's %v, and %s",
			units.Bytes(z.usual.GetMemoryBytes()), f.detail)
	} else if !t.triedLarger && z.larger != nil && t.failures+1 < t.stage.maxAttempts() {
		t.larger, t.triedLarger = true, true
		f.detail += fmt.Sprintf(" (it is retried in a larger container, of %v)", units.Bytes(z.larger.GetMemoryBytes()))
	}
	return f
}

func (s *stage) awaitsLarger() bool {
	return slices.ContainsFunc(s.queue.retries, func(t *task) bool { return t.larger })
}

// fallBack returns to the usual size when no larger container comes.
func (z *sizes) fallBack(stages stageGraph, workers *pool, notices *notices, now time.Duration) {
	working := func(w *worker) bool { return w.larger() || w.attempt != nil && !w.attempt.input.blocked }
	if !slices.ContainsFunc(stages, (*stage).awaitsLarger) || slices.ContainsFunc(workers.all, working) {
		z.waitingSince = now
		return
	}
	if now-z.waitingSince < largerTimeout {
		return
	}
	notices.add(fmt.Sprintf("no container of %v came within %v, so tasks are retried at their usual size",
		units.Bytes(z.larger.GetMemoryBytes()), largerTimeout))
	z.larger = nil
	for _, s := range stages {
		for _, t := range s.tasks {
			t.larger = false
		}
	}
}
