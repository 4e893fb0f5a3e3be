package leader

import (
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/cluster/failover"
)

const (
	// silentAfter is four missed heartbeats.
	silentAfter = 2 * time.Second
	// While the leader suspects its own network, it waits this many timeouts at most.
	suspicionFactor = 3
)

// liveness decides when a node or an ApplicationMaster has been silent for too long.
type liveness struct {
	config Config
	// uptime is how long the leader has been running, less its stalls. Every timeout
	// is measured by it, so that no peer is given up for the leader's own absence.
	uptime time.Duration
	pace   failover.Pace
	// suspecting is set while most nodes are silent.
	suspecting                   bool
	lastSuspicion, lastReconnect time.Duration
}

func (lv *liveness) followSize(nodes int) {
	lv.pace = max(lv.pace, 1, failover.PaceOf(nodes, min(lv.config.NodeTimeout, lv.config.MasterTimeout)))
}

func (lv *liveness) isSilent(lastHeard time.Duration) bool {
	return lv.uptime-lastHeard >= lv.pace.Of(silentAfter)
}

// countSilent is told how many of the live nodes have been silent for half their timeout.
func (lv *liveness) countSilent(silent, live int) {
	suspecting := silent >= 2 && 2*silent > live
	// While many nodes are still connecting again, the silence of the rest proves nothing.
	reconnecting := lv.pace > 1 && 100*silent > live && lv.lastReconnect != 0 && lv.uptime-lv.lastReconnect < lv.config.NodeTimeout
	if suspecting || reconnecting {
		lv.lastSuspicion = lv.uptime
	}
	if suspecting && !lv.suspecting {
		lv.config.Log.Warn("most nodes are silent; waiting longer in case the fault is here",
			"silent", silent, "nodes", live, "atMost", suspicionFactor*lv.nodeTimeout())
	}
	lv.suspecting = suspecting
}

// The timeouts follow the pace, since the peers are told to take that much longer
// over connecting again.
func (lv *liveness) nodeTimeout() time.Duration   { return lv.pace.Of(lv.config.NodeTimeout) }
func (lv *liveness) masterTimeout() time.Duration { return lv.pace.Of(lv.config.MasterTimeout) }

// overdue reports whether a peer last heard at that time is to be given up. When
// suspicion ends, those who are slow to come back get half a timeout more.
func (lv *liveness) overdue(heard, timeout time.Duration) bool {
	silence := lv.uptime - heard
	inDoubt := lv.lastSuspicion != 0 && lv.uptime-lv.lastSuspicion < lv.nodeTimeout()/2
	return silence >= timeout && (!inDoubt || silence >= max(timeout, suspicionFactor*lv.nodeTimeout()))
}

func (lv *liveness) silentSince(heard time.Duration) string {
	return fmt.Sprintf("it was silent for %v", (lv.uptime - heard).Round(time.Second))
}
