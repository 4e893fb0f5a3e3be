package leader

import (
	"time"

	"github.com/heddle/heddle/internal/cluster/failover"
)

const (
	// From busyRate to fullRate of starts and ends of containers a second, a round grows from nothing to longestRound.
	busyRate, fullRate = 10_000, 30_000
	longestRound       = time.Second
	// rateWindow is long enough that one application's burst does not pass for a lasting load.
	rateWindow = 4 * time.Second
	// maxRoundPlacements takes the place of maxPlacements when there are rounds.
	maxRoundPlacements = 16 * maxPlacements
)

// A throttle has the busy leader of a large cluster work in rounds. Under a lighter load nothing waits.
//
// A message and its answer cost as much as several grants. At 30,000 grants a second on 5,000 nodes,
// a message for each would need more time than the leader has. A round of one second goes like this:
//
//	0 s    The leader sends what has gathered. Each node answers with its exits, which it has kept
//	       back until the last were acknowledged, and each application answers with its demand.
//	0.5 s  The leader schedules, and proposes the grants node by node.
//	1 s    The next round's one message to a node has its six grants and six acknowledgements.
type throttle struct {
	// recent counts starts and ends. Each second it loses the part that a second is of rateWindow.
	recent        float64
	length, began time.Duration
	scheduled     bool
}

func (t *throttle) count() { t.recent++ }

// adjust must be called once a second.
func (t *throttle) adjust(pace failover.Pace) {
	rate := t.recent / rateWindow.Seconds()
	t.recent -= rate
	if pace > 1 {
		t.length = time.Duration(min(max((rate-busyRate)/(fullRate-busyRate), 0), 1) * float64(longestRound))
	}
}

func (t *throttle) maySchedule(now time.Duration) bool {
	return t.length == 0 || !t.scheduled && now >= t.began+t.length/2
}

func (t *throttle) placementLimit() int {
	if t.length == 0 {
		return maxPlacements
	}
	return maxRoundPlacements
}

// startRound reports whether it is time to send.
func (t *throttle) startRound(now time.Duration) bool {
	if now < t.began+t.length {
		return false
	}
	t.began, t.scheduled = now, false
	return true
}
