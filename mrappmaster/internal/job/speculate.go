package job

import (
	"math"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/mr/input"
)

const (
	// minStraggle keeps the jitter of short tasks from starting copies.
	minStraggle = 3 * time.Second
	// slowFactor times the usual duration must pass before an attempt is doubted.
	slowFactor = 1.5
	// One task in sampleShare must have succeeded, and one in twinShare may have
	// a copy running.
	sampleShare = 20
	twinShare   = 10
)

// findStragglers picks the tasks that a fresh attempt would probably finish first.
func (j *Job) findStragglers(s *stage) {
	s.stragglers = nil
	if !s.policy.GetSpeculate() || s.queue.size > 0 || !s.inputComplete() || s.tally.succeeded == 0 || s.done*sampleShare < len(s.tasks) {
		return
	}
	twinned := 0
	for _, w := range j.workers {
		switch a := w.attempt; {
		case a == nil || a.stopped || a.task.stage != s:
		case len(a.task.attempts) > 1:
			twinned++
		case !a.task.twinned && !a.input.blocked && j.lags(a):
			s.stragglers = append(s.stragglers, a.task)
		}
	}
	room := max(len(s.tasks)/twinShare, 2) - twinned/2
	s.stragglers = s.stragglers[:min(len(s.stragglers), max(room, 0))]
}

// usualDuration allows for a split that is larger than those that have finished.
func (t *task) usualDuration() time.Duration {
	tally := t.stage.tally
	share := 1 / float64(tally.succeeded)
	if tally.bytesOnSuccess > 0 {
		share = max(share, float64(input.Bytes(t.split()))/float64(tally.bytesOnSuccess))
	}
	return time.Duration(min(float64(tally.spentOnSuccess)*share, math.MaxInt64/2))
}

func (j *Job) lags(a *attempt) bool {
	elapsed, usual := (j.now - a.input.completeAt).Seconds(), a.task.usualDuration()
	if elapsed < max(minStraggle.Seconds(), slowFactor*usual.Seconds()) {
		return false
	}
	if j.clusterNodes == 1 {
		// A copy on the same machine could only slow down an attempt that is at work.
		return j.now-a.advancedAt > minStraggle
	}
	// A fraction can stand near one for long, as when a script has swallowed its
	// input. Such an attempt is given as long again as it has stood still.
	stalled := j.now - max(a.fractionAt, a.input.completeAt)
	return elapsed*(1-a.fraction) > usual.Seconds()*a.fraction || stalled > max(usual, minStraggle)
}

// twinnable returns the stragglers that can be given a second attempt now.
func (s *stage) twinnable() []*task {
	if s.queue.size > 0 || !s.inputComplete() {
		return nil
	}
	s.stragglers = slices.DeleteFunc(s.stragglers, func(t *task) bool { return t.twinned || len(t.attempts) != 1 })
	return s.stragglers[:min(len(s.stragglers), s.headroom())]
}
