package containers

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/nodemanager/internal/shim"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

const (
	// defaultScratchPercent is how much of the most room the node has had one
	// application may take. What others put on the disks does not lower it.
	defaultScratchPercent = 90
	// scratchShare keeps the measuring of many files to a small part of a CPU.
	scratchShare = 20
)

// A holder is a live container and the scratch space that would go with it.
type holder struct {
	id     uint64
	size   int64
	master bool
}

// toStop chooses the containers to stop. Where that can bring an application
// under the limit, they are the fewest that do. Where its served files alone are
// too much, it gets no more work done, but its ApplicationMaster is spared to
// say so and clean up, unless the files grow with nobody else to write them.
func toStop(limit, served, servedBefore int64, live []holder) []holder {
	total := served
	for _, h := range live {
		total += h.size
	}
	live = slices.SortedFunc(slices.Values(live), func(a, b holder) int {
		return cmp.Or(cmp.Compare(b.size, a.size), cmp.Compare(a.id, b.id))
	})
	if served > limit {
		alone := !slices.ContainsFunc(live, func(h holder) bool { return !h.master })
		growing := servedBefore > limit && served > servedBefore
		return slices.DeleteFunc(live, func(h holder) bool { return h.master && h.size <= limit && (!alone || !growing) })
	}
	count := 0
	for ; total > limit; count++ {
		total -= live[count].size
	}
	return live[:count]
}

// limitScratch holds each application to its scratch space, until the Manager's end.
func (m *Manager) limitScratch() {
	var mostRoom int64
	for pause := m.config.ScratchInterval; retry.Sleep(m.life, pause) == nil; {
		m.mu.Lock()
		applications := slices.Collect(maps.Values(m.applications))
		m.mu.Unlock()

		began, freeBefore := time.Now(), m.config.Health.Health().GetScratchFreeBytes()
		var used int64
		usages := make([]workdir.Usage, len(applications))
		for i, app := range applications {
			usages[i] = workdir.Measure(m.life, m.config.Health.Reachable(), app.id)
			used += usages[i].Total()
		}
		// With the lesser of two readings, bytes that came or went meanwhile do
		// not count as both used and free.
		m.config.Health.CheckDisks()
		mostRoom = max(mostRoom, used+min(freeBefore, m.config.Health.Health().GetScratchFreeBytes()))
		limit := cmp.Or(m.config.ScratchLimit, mostRoom/100*defaultScratchPercent)
		for i, app := range applications {
			m.enforceScratch(app, usages[i], limit)
		}
		pause = max(m.config.ScratchInterval, min(scratchShare*time.Since(began), 10*m.config.ScratchInterval))
	}
}

func (m *Manager) enforceScratch(app *application, usage workdir.Usage, limit int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	var live []holder
	// What several hold in the user's cache counts for the latest, so the master is the last to be stopped for it.
	cached := m.config.UserCaches.NewTally()
	for _, c := range slices.Backward(app.containers) {
		// Until the leader's first message, any adopted container may be the master.
		if c.started && c.exit == nil {
			usage.Containers[c.id] += cached.Add(c.id)
			live = append(live, holder{id: c.id, size: usage.Containers[c.id], master: c.master || c.grant == nil})
		}
	}
	order := shim.Order{Cause: heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_DISK, Reason: fmt.Sprintf(
		"stopped for scratch space: %s has %s on node %s, whose scratchLimit is %s",
		app.id, units.Bytes(usage.Total()), m.config.Node.Name, units.Bytes(limit))}
	for _, h := range toStop(limit, usage.Served, app.served, live) {
		m.stop(m.containers[h.id], order)
	}
	app.served, app.barred = usage.Served, nil
	if usage.Served > limit {
		app.barred = &order
	}
}
