package failover

import (
	"math/rand/v2"
	"time"
)

const (
	nodesPerPace = 1000
	slowestPace  = 4
	// spreadPerPace is how much each step of the pace widens the range of the random delays.
	spreadPerPace = time.Second
)

// A Pace is a factor, from 1 to 4, that lengthens a link's heartbeat intervals and
// timeouts, and adds random delays to its search for a new leader. The leader raises
// it by one for every 1,000 nodes, so that their heartbeats and reconnections do not
// overload it. Zero means one.
//
// At pace 3, for example, a peer's heartbeat interval is 3 times the usual one and
// the leader's is 5 times. A peer that has lost the leader pauses for 1 to 3 s
// between tries, and opens no new connection for the first 6 to 12 s.
type Pace uint32

// PaceOf returns the pace for a number of nodes. It is lowered, if need be, until a
// peer can reconnect before its timeout expires. The pace lengthens that timeout too.
func PaceOf(nodes int, timeout time.Duration) Pace {
	p := Pace(min(1+nodes/nodesPerPace, slowestPace))
	for p > 1 && p.longestAbsence() > p.Of(timeout) {
		p--
	}
	return p
}

// longestAbsence is the longest that a peer takes to reconnect when its connection
// fails without an error: the time to notice, plus the maxima of betweenTries and
// beforeHandshake.
func (p Pace) longestAbsence() time.Duration {
	return p.Of(PeerHeartbeat) + p.OfLeader(silenceLimit) + p.spread()*3/2 + 6*p.spread()
}

// Of multiplies an interval by the pace.
func (p Pace) Of(interval time.Duration) time.Duration {
	return interval * time.Duration(min(max(p, 1), slowestPace))
}

// OfLeader multiplies an interval of the leader's heartbeats by 2p-1. The factor is
// larger because the leader sends a heartbeat to every peer.
func (p Pace) OfLeader(interval time.Duration) time.Duration { return 2*p.Of(interval) - interval }

// spread is the range of the random delays that keep the peers from acting all at once. It is zero at pace 1.
func (p Pace) spread() time.Duration { return p.Of(spreadPerPace) - spreadPerPace }

// jitter is a random delay of at most the spread.
func (p Pace) jitter() time.Duration { return rand.N(p.spread() + 1) }

// betweenTries is the pause between tries to find the leader. Without it, the calls of many peers would delay the election.
func (p Pace) betweenTries() time.Duration { return p.spread()/2 + p.jitter() }

// beforeHandshake is how long a search uses only the connections that are already
// open. A TLS handshake costs as much as dozens of heartbeats, and a connection that
// is down most likely leads to the leader that has just failed.
func (p Pace) beforeHandshake() time.Duration { return 3*p.spread() + 3*p.jitter() }

// beforePreconnect is the delay before a peer connects to the followers. It ends well after all peers have found the leader.
func (p Pace) beforePreconnect() time.Duration { return 5*p.spread() + 20*p.jitter() }
