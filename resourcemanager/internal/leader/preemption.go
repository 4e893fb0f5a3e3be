package leader

import (
	"github.com/heddle/heddle/resourcemanager/internal/scheduler"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// review makes reservations, and revokes what has not been given back in time.
func (l *Leader) review() {
	placements, evictions := l.scheduler.Review(l.liveness.uptime, maxPlacements, l.planner.containers)
	l.planner.proposeGrants(placements)
	for _, eviction := range evictions {
		app, reason := l.peers.applications[eviction.Application], "was preempted to give queue "+eviction.For+" its guarantee"
		l.config.Log.Info("container preempted", "application", app.ID, "container", eviction.ID, "node", eviction.Node, "for", eviction.For)
		if !eviction.Master {
			op := &statepb.Release{Attempt: app.attempt(), Containers: []uint64{eviction.ID}, Reason: "it " + reason}
			l.propose(&statepb.Operation{Kind: &statepb.Operation_Release{Release: op}}, nil)
		} else if !app.replacing {
			l.replace(app, reason, statepb.Blame_BLAME_UNSPECIFIED)
		}
	}
}

// containers yields the committed containers, in no order.
func (pl *planner) containers(yield func(scheduler.Container) bool) {
	for record := range pl.state.Applications(0) {
		for _, c := range record.Containers {
			if !yield(scheduler.Container{
				ID: c.Id, Application: c.Application, Node: c.Node, Size: c.Size(), Master: c.IsMaster(), Ending: c.Revoked,
			}) {
				return
			}
		}
	}
}
