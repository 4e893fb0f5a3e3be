package job

import (
	"fmt"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// largerPatience is how long a job with nothing else to do waits for a larger
// container, which the cluster may be unable to give.
const largerPatience = 30 * time.Second

// largerSize doubles a container's memory, as far as an average node could hold
// that beside the ApplicationMaster.
func largerSize(size *heddlev1.Resources, welcome *heddlev1.MasterWelcome) *heddlev1.Resources {
	perNode := welcome.GetClusterCapacity().GetMemoryBytes() / int64(max(welcome.GetClusterNodes(), 1))
	memory := min(2*size.GetMemoryBytes(), perNode-welcome.GetSpec().GetMasterResources().GetMemoryBytes())
	if memory <= size.GetMemoryBytes() {
		return nil
	}
	return &heddlev1.Resources{MemoryBytes: memory, MilliCpus: size.GetMilliCpus()}
}

func describeMemory(w *worker, exit *heddlev1.Exit) string {
	return fmt.Sprintf("it reached %v under a limit of %v; raise --memory",
		units.Bytes(exit.GetPeakMemoryBytes()), units.Bytes(w.resources.GetMemoryBytes()))
}

func (j *Job) outOfMemory(a *attempt, exit *heddlev1.Exit) {
	t := a.task
	f := failure{message: "it ran out of memory", detail: describeMemory(a.worker, exit), final: a.worker.larger()}
	if f.final {
		f.detail = fmt.Sprintf("this was its retry in a container larger than the job's %v, and %s",
			units.Bytes(j.size.GetMemoryBytes()), f.detail)
	} else if !t.triedLarger && j.largerSize != nil && t.failures+1 < t.stage.maxAttempts() {
		t.larger, t.triedLarger = true, true
		f.detail += fmt.Sprintf(" (it is retried in a larger container, of %v)", units.Bytes(j.largerSize.GetMemoryBytes()))
	}
	j.taskFailed(a, f)
}

func (s *stage) awaitsLarger() bool {
	return slices.ContainsFunc(s.queue.retries, func(t *task) bool { return t.larger })
}

// auditLarger falls back on the usual size when no larger container comes.
func (j *Job) auditLarger() {
	working := func(w *worker) bool { return w.larger() || w.attempt != nil && !w.attempt.input.blocked }
	if !slices.ContainsFunc(j.stages, (*stage).awaitsLarger) || slices.ContainsFunc(j.workers, working) {
		j.largerSince = j.now
		return
	}
	if j.now-j.largerSince < largerPatience {
		return
	}
	j.notices.add(fmt.Sprintf("no container of %v came within %v, so tasks are retried at their usual size",
		units.Bytes(j.largerSize.GetMemoryBytes()), largerPatience))
	j.largerSize = nil
	for _, s := range j.stages {
		for _, t := range s.tasks {
			t.larger = false
		}
	}
}
