package failover

import (
	"math/rand/v2"
	"time"
)

const (
	nodesPerPace = 1000
	slowestPace  = 4
	// spreadPerPace is how long a thousand peers take over finding a new leader.
	spreadPerPace = time.Second
)

// A Pace is how many times slower than usual the heartbeats of a link are, both
// ways, and its search for a new leader. The leader of a large cluster sets it,
// so that neither can overwhelm it. Zero means one.
type Pace uint32

// PaceOf is the pace for so many nodes. It leaves each node five heartbeats
// before its timeout.
func PaceOf(nodes int, timeout time.Duration) Pace {
	return Pace(max(min(1+nodes/nodesPerPace, slowestPace, int(timeout/(5*PeerHeartbeat))), 1))
}

// Of slows a usual interval.
func (p Pace) Of(interval time.Duration) time.Duration {
	return interval * time.Duration(min(max(p, 1), slowestPace))
}

// spread is the time over which the peers do what they would otherwise all do at once.
func (p Pace) spread() time.Duration { return p.Of(spreadPerPace) - spreadPerPace }

// turn is a random moment of the spread.
func (p Pace) turn() time.Duration { return rand.N(p.spread() + 1) }
