package job

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

const (
	// startTimeout is how long a worker may take to connect. It doubles when it
	// proves too short, since shipped files may be large.
	startTimeout = time.Minute
	// silenceTimeout is how long a busy worker may say nothing at all.
	silenceTimeout = 10 * time.Second
	// exitTimeout is the wait, after a stream ends, to hear why the worker died.
	exitTimeout = 3 * time.Second
	// cancelTimeout is how long an attempt may take to stop.
	cancelTimeout = 3 * time.Second

	// maxFailedLaunches rounds in a row fail a job that has no worker left.
	maxFailedLaunches = 5
	launchPause       = 100 * time.Millisecond
)

// A worker is a container that the job holds.
type worker struct {
	id        uint64
	request   uint32
	node      *node
	resources *heddlev1.Resources

	state workerState
	since time.Duration // when it entered that state
	heard time.Duration
	// attempt is set while it is busy, and may be while it is disconnected.
	attempt *attempt

	startTimeout time.Duration
	round        int  // of launches
	used         bool // it has run something
	anyLocality  bool // it has waited localityWait for a task whose data is on its node
	draining     bool // it takes no further task
}

type workerState int

const (
	starting workerState = iota
	idle
	busy
	disconnected
)

// A pool is the job's workers.
type pool struct {
	all         []*worker // in order of grant
	byContainer map[uint64]*worker
	launches    launches
}

func (p *pool) add(w *worker) {
	p.all, p.byContainer[w.id], w.node.workers = append(p.all, w), w, append(w.node.workers, w)
}

// remove reports whether w was still held.
func (p *pool) remove(w *worker) bool {
	if p.byContainer[w.id] == nil {
		return false
	}
	delete(p.byContainer, w.id)
	p.all, w.node.workers = without(p.all, w), without(w.node.workers, w)
	return true
}

// attempts yields those that are running and may still win.
func (p *pool) attempts(yield func(*attempt) bool) {
	for _, w := range p.all {
		if a := w.attempt; a != nil && !a.stopped && !yield(a) {
			return
		}
	}
}

// launches is the record of workers that never connected.
type launches struct {
	// failed counts rounds, so that a node that dies with many new containers is
	// one failure.
	failed       int
	startTimeout time.Duration
	pausedUntil  time.Duration
}

// fail counts a launch, and returns how many rounds in a row have failed.
func (l *launches) fail(w *worker, now time.Duration) int {
	l.failed = min(max(l.failed, w.round), l.failed+1)
	l.pausedUntil = now + time.Duration(min(l.failed-1, maxLosses))*launchPause
	return l.failed
}

func (w *worker) larger() bool { return w.request == largerRequest }

func (w *worker) enter(state workerState, now time.Duration) {
	w.state, w.since, w.heard = state, now, now
}

func (j *Job) granted(grant *heddlev1.Grant) {
	container := grant.GetContainer()
	j.demand.stale = true // The ResourceManager has taken this grant off the demand.
	if j.over {
		j.effects.Release = append(j.effects.Release, container.GetId())
		return
	}
	w := &worker{
		id: container.GetId(), request: container.GetRequestId(), node: j.register(container.GetNode()), resources: container.GetResources(),
		startTimeout: max(j.workers.launches.startTimeout, startTimeout), round: j.workers.launches.failed + 1,
	}
	w.enter(starting, j.now)
	j.workers.add(w)
	j.effects.Start = append(j.effects.Start, grant)
}

// StartFailed says that a container's node did not take it on.
func (j *Job) StartFailed(container uint64, cause string) {
	if w := j.workers.byContainer[container]; w != nil && w.state == starting {
		j.nodes.avoid(w.node, j.now)
		j.launchFailed(w, cause, false)
	}
}

// Receive takes in a message from the worker in a container.
func (j *Job) Receive(container uint64, report *mrpb.WorkerReport) {
	w := j.workers.byContainer[container]
	if w == nil {
		j.effects.Release = append(j.effects.Release, container)
		return
	}
	w.heard = j.now
	if w.state == starting {
		j.workers.launches.failed = 0
		w.enter(idle, j.now)
		j.send(w, &mrpb.WorkerOrder{Order: &mrpb.WorkerOrder_Plan{Plan: j.workerPlan}})
	}
	a := w.attempt
	switch {
	case a == nil:
	case report.GetResult() != nil && a.is(report.GetResult().GetAttempt()):
		j.finished(a, report.GetResult())
	case a.stopped:
	case report.GetProgress() != nil && a.is(report.GetProgress().GetAttempt()):
		j.progressed(a, report.GetProgress())
	case report.GetFetchFailure() != nil && a.is(report.GetFetchFailure().GetAttempt()):
		j.fetchFailed(a, report.GetFetchFailure())
	}
}

// Disconnected says that the stream of the worker in a container has ended.
func (j *Job) Disconnected(container uint64) {
	switch w := j.workers.byContainer[container]; {
	case w == nil:
	case w.attempt == nil || w.attempt.stopped:
		j.evict(w)
	default:
		w.enter(disconnected, j.now)
	}
}

func (j *Job) ended(exit *heddlev1.Exit) {
	j.demand.stale = true
	w := j.workers.byContainer[exit.GetContainerId()]
	if w == nil {
		return
	}
	cause := cmp.Or(exit.GetDiagnostics(), fmt.Sprintf("exit status %d", exit.GetCode()))
	blameless := exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_LOST ||
		exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_EXITED && exit.GetCode() == mrpb.ExitDisconnected
	overQuota := exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_DISK
	if overQuota {
		j.nodes.avoid(w.node, j.now)
	}
	a := w.attempt
	switch {
	case exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_REVOKED:
		j.evict(w)
	case w.state == starting && exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY:
		j.launchFailed(w, describeMemory(w, exit), true)
	case w.state == starting:
		j.launchFailed(w, cause, !blameless)
	case a == nil || a.stopped:
		j.evict(w)
	case blameless:
		j.loseWorker(w, cause)
	case exit.GetCause() == heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY:
		j.release(w)
		j.taskFailed(a, j.sizes.outOfMemory(a, exit))
	case overQuota:
		j.release(w)
		j.taskFailed(a, failure{message: "it ran out of scratch space", detail: cause})
	default:
		j.release(w)
		// The stderr of one crash differs a little each time, so it is no part of the message.
		how, stderr, _ := strings.Cut(exit.GetDiagnostics(), "; ")
		j.taskFailed(a, failure{message: "the worker process " + how, detail: stderr})
	}
}

// launchFailed gives up on a worker that has not connected. A launch that is
// wrong in itself ends the job sooner than one that the cluster made fail.
func (j *Job) launchFailed(w *worker, cause string, ownFault bool) {
	j.release(w)
	j.nodes.countFailure(w.node, j.now)
	failed := j.workers.launches.fail(w, j.now)
	limit := maxLosses
	if ownFault {
		limit = maxFailedLaunches
	}
	if failed >= limit && len(j.workers.all) == 0 {
		j.notices.withdraw(cause)
		j.fail(fmt.Sprintf("no worker could start in %d tries, the last on %s: %s", failed, w.node.ref.GetName(), cause))
		return
	}
	j.notices.hold(cause, fmt.Sprintf("a worker could not start on %s: %s", w.node.ref.GetName(), cause), j.now)
}

func (j *Job) checkWorkers() {
	for _, w := range slices.Clone(j.workers.all) {
		switch {
		case j.over:
		case w.state == starting && j.now-w.since > w.startTimeout:
			j.workers.launches.startTimeout = max(j.workers.launches.startTimeout, 2*w.startTimeout)
			j.launchFailed(w, fmt.Sprintf("it did not call its ApplicationMaster within %v", w.startTimeout), false)
		case w.attempt == nil:
		case w.attempt.stopped:
			if j.now-w.attempt.stoppedAt > cancelTimeout {
				j.release(w)
			}
		case w.state == disconnected && j.now-w.since > exitTimeout:
			j.loseWorker(w, "its connection to the ApplicationMaster broke")
		case j.now-w.heard > silenceTimeout:
			j.nodes.avoid(w.node, j.now)
			j.loseWorker(w, fmt.Sprintf("its worker was silent for %v", silenceTimeout))
		}
	}
}

// loseWorker handles the loss of a busy worker that its task is not known to have caused.
func (j *Job) loseWorker(w *worker, cause string) {
	t := w.attempt.task
	j.evict(w)
	j.nodes.countFailure(w.node, j.now)
	t.failedOn = w.node
	j.notices.add(fmt.Sprintf("a container was lost on %s, and its task runs again: %s", w.node.ref.GetName(), cause))
	j.countLoss(t, w.node, cause)
}

// evict gives a container back, at no cost to a task that runs in it.
func (j *Job) evict(w *worker) {
	if a := w.attempt; a != nil && !a.stopped {
		j.abandon(a)
	}
	j.release(w)
}

// release gives a container back. The caller must end its attempt.
func (j *Job) release(w *worker) {
	if j.workers.remove(w) {
		j.effects.Release = append(j.effects.Release, w.id)
	}
}
