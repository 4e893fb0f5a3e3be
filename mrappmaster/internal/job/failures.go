package job

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

const (
	// Failures of the cluster cost a task no attempt, but a job must not go round
	// in circles for ever either.
	maxFaults  = 8
	maxMishaps = 20

	// A task rests after a node's fault, in case all nodes share it.
	firstRest = 250 * time.Millisecond
	maxRest   = 4 * time.Second

	// probeAfter equal failures and no success make a stage look hopeless.
	probeAfter    = 3
	probePatience = 5 * time.Second
)

// A failure is why an attempt failed. Equal messages are told once.
type failure struct {
	message  string
	detail   string
	position string
	// final says that another attempt would fare no better.
	final bool
}

// A probe spares a hopeless stage from running all its tasks. For a while only
// the task nearest to its limit runs, which either fails the job or clears the
// suspicion. No job fails that would otherwise have succeeded.
type probe struct {
	message string
	repeats int
	task    *task
	until   time.Duration
}

// only returns the only task of the stage that may start, or nil if all may.
func (p *probe) only(now time.Duration) *task {
	if now < p.until {
		return p.task
	}
	return nil
}

func (f failure) describe(a *attempt, what string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s %s on %s (container %d)", a.task, what, a.worker.node.ref.GetName(), a.worker.id)
	if position := cmp.Or(f.position, describeSplit(a.task.split())); position != "" {
		fmt.Fprintf(&text, ", reading %s", position)
	}
	fmt.Fprintf(&text, ": %s", strings.TrimSpace(f.message))
	if f.detail != "" {
		fmt.Fprintf(&text, "; %s", f.detail)
	}
	return text.String()
}

func describeSplit(split *mrpb.Split) string {
	chunks := split.GetChunks()
	switch {
	case len(chunks) == 0:
		return ""
	case len(chunks) == 1:
		return chunks[0].GetPath()
	default:
		return fmt.Sprintf("%s and %d more", chunks[0].GetPath(), len(chunks)-1)
	}
}

// taskFailed charges a task for an attempt.
func (j *Job) taskFailed(a *attempt, f failure) {
	t := a.task
	s := t.stage
	j.detach(a, failedBy(f))
	s.tally.failed++
	t.failures++
	t.failedOn = a.worker.node
	j.nodes.strike(t.failedOn, j.now)
	exhausted := len(t.attempts) == 0 && (f.final || t.failures >= s.maxAttempts())
	allowed := int(s.policy.GetToleratedFailurePercent()) * len(s.tasks) / 100
	if exhausted && s.tolerated >= allowed {
		j.failWith(a, f, t.failures)
		return
	}
	j.notices.hold(f.message, f.describe(a, "failed an attempt"), j.now)
	if exhausted {
		j.record(t, &mrpb.FinishedTask{Attempt: a.id})
		return
	}
	t.requeue(j.now)
	if allowed == 0 && s.tally.succeeded == 0 {
		s.probe.suspect(a, f, j.now)
	}
}

func (p *probe) suspect(a *attempt, f failure, now time.Duration) {
	t := a.task
	if p.message != f.message {
		*p = probe{message: f.message}
	}
	p.repeats++
	if p.repeats >= probeAfter && (p.task == nil || t.failures >= p.task.failures) && (p.task == t || now >= p.until) {
		p.task, p.until = t, now+probePatience+2*(now-a.started)
	}
}

func (j *Job) failWith(a *attempt, f failure, times int) {
	what := "failed"
	if times > 1 {
		what = fmt.Sprintf("failed %d times, last", times)
	}
	diagnostics := f.describe(a, what)
	if s := a.task.stage; s.tolerated > 0 {
		diagnostics = fmt.Sprintf("more than the tolerated %d%% of the %s tasks failed; %s",
			s.policy.GetToleratedFailurePercent(), s.spec.GetName(), diagnostics)
	}
	j.notices.withdraw(f.message)
	j.fail(diagnostics)
}

// nodeFailed moves a task away from a node that has let it down.
func (j *Job) nodeFailed(a *attempt, f failure) {
	t := a.task
	j.detach(a, failedBy(f))
	t.stage.tally.stopped++
	t.faults++
	t.failedOn = a.worker.node
	j.nodes.avoid(t.failedOn, j.now)
	// Even if the node is the only one, a new container may get a better disk.
	a.worker.retiring = true
	// Such messages name scratch files, so they are told once a node instead.
	key := "fault of " + t.failedOn.ref.GetName()
	if t.faults >= maxFaults && len(t.attempts) == 0 {
		j.notices.withdraw(key)
		j.failWith(a, f, t.faults)
		return
	}
	j.notices.hold(key, f.describe(a, "was let down by its node"), j.now)
	if t.faults > 1 {
		t.notBefore = j.now + min(firstRest<<min(t.faults-2, maxFaults), maxRest)
	}
	t.requeue(j.now)
}

// mishap counts a loss that cost a task no attempt.
func (j *Job) mishap(t *task, n *node, cause string) {
	t.mishaps++
	if t.mishaps >= maxMishaps {
		j.fail(fmt.Sprintf("the work of %s was lost %d times, last on %s: %s", t, t.mishaps, n.ref.GetName(), cause))
	}
}
