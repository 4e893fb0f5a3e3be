package job

import (
	"fmt"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

func (j *Job) launch(t *task, w *worker) {
	s := t.stage
	a := &attempt{
		id:   &mrpb.AttemptID{Stage: s.index, Task: t.index, Number: t.started, MasterAttempt: j.attempt},
		task: t, worker: w, started: j.now, fractionAt: j.now, advancedAt: j.now,
		input: inputState{told: make([]int, len(s.sources)), blocked: len(s.sources) > 0, completeAt: j.now},
	}
	t.speculated = len(t.attempts) > 0
	t.started++
	t.attempts = append(t.attempts, a)
	s.running++
	s.stats.launched++
	if len(t.group.hosts) > 0 {
		distance := t.group.distance(w.node)
		s.stats.byLocality[distance]++
		w.anyLocality = w.anyLocality && distance != nodeLocal
	}
	w.enter(busy, j.now)
	w.attempt, w.used = a, true
	j.send(w, &mrpb.WorkerOrder{Order: &mrpb.WorkerOrder_Run{Run: &mrpb.Run{Attempt: a.id, Split: t.split()}}})
}

// progressed is the only place where a task times out. A worker that is frozen
// or cut off sends nothing, so its task is not blamed.
func (j *Job) progressed(a *attempt, progress *mrpb.Progress) {
	s := a.task.stage
	if fraction := min(progress.GetFraction(), 1); fraction > a.fraction {
		a.fraction, a.fractionAt = fraction, j.now
	}
	a.status, a.phaseStartMillis = progress.GetStatus(), progress.GetPhaseStartMillis()
	a.task.fetchedRecords = max(a.task.fetchedRecords, progress.GetInputRecords())
	if progress.GetStarved() && !s.inputComplete() {
		a.input.blocked = true
	}
	if progress.GetAdvanced() || progress.GetStarved() || a.input.blocked && !s.inputComplete() {
		a.advancedAt = j.now
	}
	if limit := s.policy.GetTimeout().AsDuration(); limit > 0 && j.now-a.advancedAt > limit {
		f := failure{message: fmt.Sprintf("it timed out: for %v it read no input, wrote no output and reported no status; "+
			"report progress or raise mapreduce.task.timeout (in milliseconds; 0 is no limit)", limit)}
		if a.status != "" {
			f.detail = fmt.Sprintf("its last status was %q", a.status)
		}
		j.release(a.worker) // Stuck code cannot be relied on to stop.
		j.taskFailed(a, f)
	}
}

func (j *Job) finished(a *attempt, result *mrpb.Result) {
	w := a.worker
	w.attempt = nil
	w.enter(idle, j.now)
	a.status, a.phaseStartMillis = result.GetStatus(), result.GetPhaseStartMillis()
	j.usage.peakMemory = max(j.usage.peakMemory, result.GetPeakMemoryBytes())
	reported := result.GetFailure()
	f := failure{message: reported.GetMessage(), position: reported.GetPosition()}
	switch {
	case a.stopped:
	case result.GetSuccess() != nil:
		j.succeeded(a, result.GetSuccess())
	case reported.GetBlame() == mrpb.Blame_BLAME_JOB:
		j.detach(a, failedBy(f))
		a.task.stage.stats.failed++
		j.fail(f.describe(a, "failed"))
	case reported.GetBlame() == mrpb.Blame_BLAME_NODE:
		j.nodeFailed(a, f)
	case reported.GetBlame() == mrpb.Blame_BLAME_SOURCE:
		j.abandon(a)
		j.sourceFailed(a, reported.GetFetchFailure())
	case reported.GetBlame() == mrpb.Blame_BLAME_CANCELLED:
		// Not by us, so the worker is being shut down.
		j.abandon(a)
		j.release(w)
		j.countLoss(a.task, w.node, "its worker was told to stop")
	default:
		j.taskFailed(a, f)
	}
}

// detach ends an attempt, which can then no longer win.
func (j *Job) detach(a *attempt, how ending) {
	j.history.remember(a, how, j.now)
	t := a.task
	a.stopped, a.stoppedAt = true, j.now
	t.attempts = without(t.attempts, a)
	t.stage.running--
	t.stage.stats.spent += j.now - a.started
}

// abandon ends an attempt at no cost to its task.
func (j *Job) abandon(a *attempt) {
	j.detach(a, ending{state: heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_STOPPED})
	a.task.stage.stats.stopped++
	a.task.speculated = false // It may be speculated again.
	a.task.requeue(j.now)
}

// cancel abandons an attempt and keeps its worker.
func (j *Job) cancel(a *attempt) {
	j.abandon(a)
	j.send(a.worker, &mrpb.WorkerOrder{Order: &mrpb.WorkerOrder_Cancel{Cancel: a.id}})
}

func (j *Job) cancelAll(t *task) {
	for _, a := range slices.Clone(t.attempts) {
		j.cancel(a)
	}
}

// requeue makes sure that a task that is wanted will run.
func (t *task) requeue(now time.Duration) {
	switch {
	case !t.needsQueueing():
	case t.larger || t.failures+t.nodeFaults > 0:
		t.stage.queue.pushRetry(t, now)
	default:
		t.stage.queue.push(t)
	}
}
