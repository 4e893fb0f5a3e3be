package job

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/cluster/resource"
)

const (
	// localityWait is how long an idle worker leaves tasks to the workers that
	// are beside their data.
	localityWait = 3 * time.Second
	// idleTimeout is how long an idle worker is kept for a task that cannot start yet.
	idleTimeout = time.Second
	// preemptAfter is how long tasks wait for new containers before the
	// job cancels attempts that wait for them.
	preemptAfter = 500 * time.Millisecond
)

// startable is how many of a stage's queued tasks may start now.
func (s *stage) startable(now time.Duration) int {
	switch probed := s.probe.only(now); {
	case s.queue.size == 0 || !s.mayStart():
		return 0
	case probed == nil:
		return min(s.queue.size, s.headroom())
	case slices.Contains(s.queue.retries, probed):
		return min(1, s.headroom())
	default:
		return 0
	}
}

// startableRetries returns the retries among them.
func (s *stage) startableRetries(now time.Duration) []*task {
	n := s.startable(now)
	if probed := s.probe.only(now); probed != nil && n > 0 {
		return []*task{probed}
	}
	return slices.Clone(s.queue.retries[:min(n, len(s.queue.retries))])
}

func (w *worker) free() bool { return w.state == idle && !w.draining }

// assign gives tasks to idle workers, earlier stages first. A task that would
// wait for its input comes after those of other branches that would not.
func (j *Job) assign() {
	var free []*worker
	for _, w := range j.workers.all {
		if w.free() {
			free = append(free, w)
		}
	}
	if len(free) == 0 {
		return
	}
	for _, complete := range []bool{true, false} {
		for _, s := range j.stages {
			if s.inputComplete() == complete {
				j.assignStage(s, free)
			}
		}
	}
}

func (j *Job) assignStage(s *stage, workers []*worker) {
	for _, t := range s.startableRetries(j.now) {
		if w := choose(workers, t, t.failedOn); w != nil {
			s.queue.popRetry(t)
			j.launch(t, w)
		}
	}
	if s.probe.only(j.now) == nil {
		j.assignQueued(s, workers)
	}
	// A speculative attempt goes before the tasks that would only wait for the straggler.
	for _, t := range s.speculation.startable(s) {
		if w := choose(workers, t, t.attempts[0].worker.node); w != nil {
			j.launch(t, w)
		}
	}
}

// assignQueued makes two passes, so that no worker takes a task from an idle one
// that is beside its data.
func (j *Job) assignQueued(s *stage, workers []*worker) {
	for _, localOnly := range []bool{true, false} {
		for _, w := range workers {
			if s.startable(j.now) == 0 {
				return
			}
			if !w.free() || w.larger() {
				continue
			}
			w.anyLocality = w.anyLocality || j.now-w.since >= localityWait
			if h := s.queue.nearest(w.node, w.anyLocality); h != nil && (!localOnly || h.distance(w.node) == nodeLocal) {
				j.launch(s.queue.pop(h), w)
			}
		}
	}
}

// choose picks a worker for t, on another node than excluded if it can.
func choose(workers []*worker, t *task, excluded *node) (best *worker) {
	cost := func(w *worker) locality {
		if w.node == excluded {
			return localities
		}
		return t.group.distance(w.node)
	}
	for _, w := range workers {
		if w.free() && w.larger() == t.larger && (best == nil || cost(w) < cost(best)) {
			best = w
		}
	}
	return best
}

// unneeded returns the idle workers that no task is likely to need soon.
func (p *pool) unneeded(stages stageGraph, now time.Duration) (unneeded []*worker) {
	var soon, later int
	for _, s := range stages {
		n := s.startable(now)
		soon, later = soon+n, later+s.queue.size-n+len(s.queue.delayed)
		if n > 0 && s.awaitsLarger() {
			soon, later = 0, 0 // Their room is what it waits for.
			break
		}
	}
	for _, w := range p.all {
		switch {
		case w.state != idle:
		case w.draining || w.larger():
			unneeded = append(unneeded, w)
		case soon > 0:
			soon--
		case later > 0 && now-w.since < idleTimeout:
			later--
		default:
			unneeded = append(unneeded, w)
		}
	}
	return unneeded
}

// waitingOn returns the attempts that cannot end before tasks of earlier stages
// have run, those with the least to lose first.
func (p *pool) waitingOn(first uint32) (waiting []*attempt) {
	for a := range p.attempts {
		if a.input.blocked && a.task.stage.index > first && !a.task.stage.inputComplete() {
			waiting = append(waiting, a)
		}
	}
	slices.SortStableFunc(waiting, func(a, b *attempt) int { return cmp.Compare(b.started, a.started) })
	return waiting
}

// preemptWaiting takes containers from attempts that wait for tasks that have none. It
// leaves them half, since they lose what they have fetched.
func (j *Job) preemptWaiting() {
	for _, s := range j.stages {
		lacking := 0
		if s.inputComplete() {
			lacking = s.startable(j.now) + len(s.speculation.startable(s))
		}
		if lacking == 0 || !s.short {
			s.short, s.shortSince = lacking > 0, j.now
			continue
		}
		if j.now-s.shortSince < preemptAfter {
			continue
		}
		s.shortSince = j.now
		coming := 0
		for _, w := range j.workers.all {
			if w.attempt == nil || w.attempt.stopped {
				coming++
			}
		}
		waiting := j.workers.waitingOn(s.index)
		share := (len(waiting)+s.running+1)/2 - s.running
		for _, a := range waiting[:max(min(lacking, share)-coming, 0)] {
			j.cancel(a)
		}
	}
}

// honourAllowance gives up containers between tasks while the job holds more
// than it should. A new one runs a task first, or the job might never advance.
func (j *Job) honourAllowance() {
	if j.allowance == nil {
		return
	}
	var spare []*worker
	for _, a := range j.workers.waitingOn(0) {
		spare = append(spare, a.worker)
	}
	var held resource.Amount
	for _, w := range j.workers.all {
		held = held.Plus(resource.Of(w.resources))
		if w.state == idle && w.used {
			spare = append(spare, w)
		}
	}
	for _, w := range spare {
		if held.Fits(resource.Of(j.allowance)) {
			return
		}
		held = held.Minus(resource.Of(w.resources))
		j.evict(w)
	}
}
