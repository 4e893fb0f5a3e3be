package job

import (
	"fmt"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
)

const (
	// slowLaunch is how long a worker may be starting before the summary says so.
	slowLaunch = 5 * time.Second
	// mostUnderway is the most that a running task counts for. One that has read all
	// its input, as it does at once with a small file, may have most of its work ahead.
	mostUnderway = 0.9
)

// Summary is the job's account of itself. It shares no memory with the job.
func (j *Job) Summary() *heddlev1.Summary {
	summary := &heddlev1.Summary{
		Counters: j.counters.all(j.stages), Notices: slices.Concat(j.notices.published,
			j.notices.closing), Waiting: j.waiting(), Diagnoses: j.diagnoses(),
	}
	if j.counters.overflowed {
		summary.Notices = append(summary.Notices, "the job has too many counters, so some are left out; keep data out of their names")
	}
	underway := make([]float64, len(j.stages))
	for a := range j.workers.attempts {
		if a.task.result == nil && a == a.task.attempts[0] {
			underway[a.task.stage.index] += min(a.fraction, mostUnderway)
		}
	}
	for i, s := range j.stages {
		done := s.done
		if !j.over && s.shuffles() && len(s.lost) == 0 {
			done = s.available // Lost outputs are being computed again.
		}
		progress := 1.0
		if len(s.tasks) > 0 {
			progress = (float64(done) + underway[i]) / float64(len(s.tasks))
		}
		summary.Progress += progress
		summary.Stages = append(summary.Stages, &heddlev1.StageSummary{
			Name: s.spec.GetName(), Progress: progress, Tasks: uint32(len(s.tasks)), Running: uint32(s.running), Done: uint32(done),
			Attempts: uint32(s.stats.launched), FailedAttempts: uint32(s.stats.failed), StoppedAttempts: uint32(s.stats.stopped),
			Sources: slices.Clone(s.spec.GetSources()), Checkpoint: s.spec.GetCheckpoint(), FailedTasks: uint32(s.tolerated),
		})
	}
	summary.Progress /= float64(max(len(j.stages), 1)) // Seven sevenths add up to less than one.
	return summary
}

func (j *Job) waiting() string {
	if j.over {
		return ""
	}
	for _, n := range j.nodes.all {
		if c := n.unreachable; len(c.from) > 0 && !n.lost && j.now-c.last < unreachableTimeout {
			return fmt.Sprintf("node %s, which holds shuffle data and cannot be reached", n.ref.GetName())
		}
	}
	for _, w := range j.workers.all {
		if w.state == starting && j.now-w.since > slowLaunch {
			return "a worker to start on " + w.node.ref.GetName()
		}
	}
	for _, s := range j.stages {
		if len(s.queue.delayed) > 0 {
			t := s.queue.delayed[0]
			return fmt.Sprintf("another try at %s after a fault of node %s", t, t.failedOn.ref.GetName())
		}
	}
	return ""
}
