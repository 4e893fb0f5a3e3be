package job

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/base/units"
)

const (
	// noticeBudget is the notices' share of a summary, in bytes.
	noticeBudget  = 20 << 10
	maxNoticeSize = 3 << 10
	// toleratedBudget is for the list of the tasks that failed for good.
	toleratedBudget = 4 << 10
	// holdFor delays the notice of a failed attempt. If that failure ends the job
	// meanwhile, the diagnostics report it, and the notice is dropped.
	holdFor = 15 * time.Second
	maxHeld = 5
)

// notices are the job's warnings to its user. Each key is reported once.
type notices struct {
	published []string
	held      []heldNotice
	told      map[string]bool
	bytes     int
	// closing notices are few, and come too late to compete for the budget.
	closing        []string
	toleratedBytes int
}

type heldNotice struct {
	key, text string
	due       time.Duration
}

func (n *notices) add(text string) { n.addOnce(text, text) }

func (n *notices) addOnce(key, text string) {
	if n.told[key] || n.bytes > noticeBudget {
		return
	}
	n.told[key] = true
	text = clip.Text(text, maxNoticeSize)
	n.bytes += len(text)
	if n.bytes > noticeBudget {
		text = "further warnings are left out"
	}
	n.published = append(n.published, text)
}

func (n *notices) hold(key, text string, now time.Duration) {
	if !n.told[key] && len(n.held) < maxHeld && !slices.ContainsFunc(n.held, func(h heldNotice) bool { return h.key == key }) {
		n.held = append(n.held, heldNotice{key, text, now + holdFor})
	}
}

func (n *notices) withdraw(key string) {
	n.held = slices.DeleteFunc(n.held, func(h heldNotice) bool { return h.key == key })
}

func (n *notices) publishAll() { n.publishDue(math.MaxInt64) }

func (n *notices) publishDue(now time.Duration) {
	for len(n.held) > 0 && n.held[0].due <= now {
		n.addOnce(n.held[0].key, n.held[0].text)
		n.held = n.held[1:]
	}
}

// noteScratch warns as soon as the finished tasks show that the rest will not fit.
func (n *notices) noteScratch(s *stage, free int64) {
	if free == 0 || s.done*sampleShare < len(s.tasks) || !s.unfinished() {
		return
	}
	if expected := s.outputBytes / int64(s.done) * int64(len(s.tasks)); expected > free {
		n.addOnce("scratch", fmt.Sprintf("the %s tasks are expected to write %v of scratch files, and the nodes had %v free; "+
			"free some space, or shrink their output with a combiner or compression",
			s.spec.GetName(), units.Bytes(expected), units.Bytes(free)))
	}
}

func (n *notices) noteTolerated(s *stage) {
	if s.tolerated == 0 {
		return
	}
	lines := []string{fmt.Sprintf("the output lacks the work of %d of %d %s tasks, whose failure the job tolerates:",
		s.tolerated, len(s.tasks), s.spec.GetName())}
	room := toleratedBudget - n.toleratedBytes
	listed := s.failedTasks(&room)
	n.toleratedBytes = toleratedBudget - room
	for _, failed := range listed {
		lines = append(lines, fmt.Sprintf("  %s: %s", s.tasks[failed.GetTask()], failed.GetInput()))
	}
	if more := s.tolerated - len(listed); more > 0 {
		lines = append(lines, fmt.Sprintf("  and %d more: see the job's page", more))
	}
	n.closing = append(n.closing, strings.Join(lines, "\n"))
}
