package job

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

const (
	// Failures of the cluster cost a task no attempt, but they are limited too, so that
	// every job ends.
	maxNodeFaults = 8
	maxLosses     = 20

	// A retry is delayed after a node's fault, in case all nodes share it.
	firstRetryDelay = 250 * time.Millisecond
	maxRetryDelay   = 4 * time.Second

	// probeAfter equal failures and no success start a probe.
	probeAfter    = 3
	probeDuration = 5 * time.Second
)

// A failure is why an attempt failed. Equal messages are reported once.
type failure struct {
	message  string
	detail   string
	position string
	// final says that another attempt would fail too.
	final bool
}

// A probe keeps a stage whose tasks all fail from running every one. For a while only
// the task nearest to its limit runs, which either fails the job or ends the
// probe. No job fails that would otherwise have succeeded.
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
	s.stats.failed++
	t.failures++
	t.failedOn = a.worker.node
	j.nodes.countFailure(t.failedOn, j.now)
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
	if allowed == 0 && s.stats.succeeded == 0 {
		s.probe.observe(a, f, j.now)
	}
}

func (p *probe) observe(a *attempt, f failure, now time.Duration) {
	t := a.task
	if p.message != f.message {
		*p = probe{message: f.message}
	}
	p.repeats++
	if p.repeats >= probeAfter && (p.task == nil || t.failures >= p.task.failures) && (p.task == t || now >= p.until) {
		p.task, p.until = t, now+probeDuration+2*(now-a.started)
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

// nodeFailed moves a task away from a node that made it fail.
func (j *Job) nodeFailed(a *attempt, f failure) {
	t := a.task
	j.detach(a, failedBy(f))
	t.stage.stats.stopped++
	t.nodeFaults++
	t.failedOn = a.worker.node
	j.nodes.avoid(t.failedOn, j.now)
	// Even if the node is the only one, a new container may get a better disk.
	a.worker.draining = true
	// Such messages name scratch files, so they are reported once a node instead.
	key := "fault of " + t.failedOn.ref.GetName()
	if t.nodeFaults >= maxNodeFaults && len(t.attempts) == 0 {
		j.notices.withdraw(key)
		j.failWith(a, f, t.nodeFaults)
		return
	}
	j.notices.hold(key, f.describe(a, "was stopped by a fault of its node"), j.now)
	if t.nodeFaults > 1 {
		t.notBefore = j.now + min(firstRetryDelay<<min(t.nodeFaults-2, maxNodeFaults), maxRetryDelay)
	}
	t.requeue(j.now)
}

// countLoss counts a loss that cost a task no attempt.
func (j *Job) countLoss(t *task, n *node, cause string) {
	t.losses++
	if t.losses >= maxLosses {
		j.fail(fmt.Sprintf("the work of %s was lost %d times, last on %s: %s", t, t.losses, n.ref.GetName(), cause))
	}
}
