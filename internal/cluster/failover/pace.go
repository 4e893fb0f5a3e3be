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

// PaceOf is the pace for so many nodes. It is no slower than lets a peer connect
// again within its timeout, which the pace slows too.
func PaceOf(nodes int, timeout time.Duration) Pace {
	p := Pace(min(1+nodes/nodesPerPace, slowestPace))
	for p > 1 && p.longestAbsence() > p.Of(timeout) {
		p--
	}
	return p
}

// longestAbsence is for a peer whose connection has died in silence. It adds the
// most that betweenTries and beforeHandshake give.
func (p Pace) longestAbsence() time.Duration {
	return p.Of(PeerHeartbeat) + p.OfLeader(silenceLimit) + p.spread()*3/2 + 6*p.spread()
}

// Of slows a usual interval.
func (p Pace) Of(interval time.Duration) time.Duration {
	return interval * time.Duration(min(max(p, 1), slowestPace))
}

// OfLeader slows an interval that belongs to the leader's heartbeats. It slows
// them more, since the leader sends one to every peer.
func (p Pace) OfLeader(interval time.Duration) time.Duration { return 2*p.Of(interval) - interval }

// spread is the time over which the peers do what they would otherwise all do at once.
func (p Pace) spread() time.Duration { return p.Of(spreadPerPace) - spreadPerPace }

// turn is a random moment of the spread.
func (p Pace) turn() time.Duration { return rand.N(p.spread() + 1) }

// betweenTries keeps the calls of many peers without a leader from delaying the election.
func (p Pace) betweenTries() time.Duration { return p.spread()/2 + p.turn() }

// beforeHandshake is how long a search keeps to the connections it has. A
// handshake costs as much as dozens of heartbeats, and most likely it is with the
// leader that has just failed.
func (p Pace) beforeHandshake() time.Duration { return 3*p.spread() + 3*p.turn() }

// beforePreconnect is a moment well after all peers have found the leader.
func (p Pace) beforePreconnect() time.Duration { return 5*p.spread() + 20*p.turn() }
