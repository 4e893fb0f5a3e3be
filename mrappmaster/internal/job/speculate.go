package job

import (
	"iter"
	"math"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/mr/input"
)

const (
	// minStragglerTime keeps the jitter of short tasks from starting speculative attempts.
	minStragglerTime = 3 * time.Second
	// slowFactor times the usual duration must pass before an attempt counts as slow.
	slowFactor = 1.5
	// One task in sampleShare must have succeeded, and one in speculativeShare may have
	// a speculative attempt.
	sampleShare      = 20
	speculativeShare = 10
)

// A speculation picks the tasks of one stage that get a second, speculative attempt.
type speculation struct {
	// What the successful attempts took once they had all their input, and the size of their splits.
	spent time.Duration
	bytes int64

	stragglers []*task
}

// observe takes in an attempt that has succeeded.
func (p *speculation) observe(a *attempt, now time.Duration) {
	p.spent += now - a.input.completeAt
	p.bytes += input.Bytes(a.task.split())
}

// findStragglers picks the tasks that a fresh attempt would probably finish first.
func (p *speculation) findStragglers(s *stage, running iter.Seq[*attempt], clusterSize int, now time.Duration) {
	p.stragglers = nil
	if !s.policy.GetSpeculate() || s.queue.size > 0 || !s.inputComplete() || s.stats.succeeded == 0 || s.done*sampleShare < len(s.tasks) {
		return
	}
	speculated := 0
	for a := range running {
		switch {
		case a.task.stage != s:
		case len(a.task.attempts) > 1:
			speculated++
		case !a.task.speculated && !a.input.blocked && p.lags(a, clusterSize, now):
			p.stragglers = append(p.stragglers, a.task)
		}
	}
	room := max(len(s.tasks)/speculativeShare, 2) - speculated/2
	p.stragglers = p.stragglers[:min(len(p.stragglers), max(room, 0))]
}

// usualDuration allows for a split that is larger than those that have finished.
func (p *speculation) usualDuration(t *task) time.Duration {
	share := 1 / float64(t.stage.stats.succeeded)
	if p.bytes > 0 {
		share = max(share, float64(input.Bytes(t.split()))/float64(p.bytes))
	}
	return time.Duration(min(float64(p.spent)*share, math.MaxInt64/2))
}

func (p *speculation) lags(a *attempt, clusterSize int, now time.Duration) bool {
	elapsed, usual := (now - a.input.completeAt).Seconds(), p.usualDuration(a.task)
	if elapsed < max(minStragglerTime.Seconds(), slowFactor*usual.Seconds()) {
		return false
	}
	if clusterSize == 1 {
		// A second attempt on the same machine could only slow down an attempt that is at work.
		return now-a.advancedAt > minStragglerTime
	}
	// A fraction can stand near one for long, as when a script has read all
	// its input. Such an attempt is given as long again as it has made no progress.
	stalled := now - max(a.fractionAt, a.input.completeAt)
	return elapsed*(1-a.fraction) > usual.Seconds()*a.fraction || stalled > max(usual, minStragglerTime)
}

// startable returns the stragglers that can be given a second attempt now.
func (p *speculation) startable(s *stage) []*task {
	if s.queue.size > 0 || !s.inputComplete() {
		return nil
	}
	p.stragglers = slices.DeleteFunc(p.stragglers, func(t *task) bool { return t.speculated || len(t.attempts) != 1 })
	return p.stragglers[:min(len(p.stragglers), s.headroom())]
}
