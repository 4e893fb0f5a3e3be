package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/cluster/resource"
)

const (
	// minTimeSlice is the least time for which an application keeps its only container.
	minTimeSlice = 2 * time.Second
	// Room that was given up may lie unused for a while, in the hope that more comes
	// free beside it. On a busy cluster somebody always waits, so a long hold is
	// only for those who have nothing.
	shortHold, longHold = time.Second, 10 * time.Second
)

// allowances are the limits on applications that should give containers back.
type allowances struct {
	cluster *cluster
	limited map[uint64]*application
	// poolUses are the applications with containers on the nodes of a selector, while some selector is waited for.
	poolUses map[poolUse]bool
	// besideIdleGPUs are those with containers on nodes that have GPUs free, while GPUs are waited for.
	besideIdleGPUs map[uint64]bool
	lastRebalance  time.Duration
}

// An Allowance is a change to the most that an application should hold.
type Allowance struct {
	Application uint64
	// Limit is nil if it is lifted.
	Limit *resource.Amount
	// Marked are the containers that will be evicted after the grace period, in order.
	Marked []uint64
}

// Allowance returns the one in force on an application.
func (s *Scheduler) Allowance(number uint64) Allowance {
	if app := s.allowances.limited[number]; app != nil {
		return Allowance{Application: number, Limit: new(app.limit), Marked: app.marked}
	}
	return Allowance{Application: number}
}

func (al *allowances) withinLimit(g *requestGroup) bool {
	return al.limited[g.app.Number] == nil || g.app.Held.Plus(g.kind.total()).Fits(g.app.limit)
}

// Rebalance works out who should give containers back to those that wait with a
// smaller share or a guarantee. Its cost grows with the applications that run, so
// it is meant to be called a few times a second, after [Scheduler.Schedule].
func (s *Scheduler) Rebalance(now time.Duration) (changes []Allowance) {
	s.admission.admitted.Ascend(func(app *application) bool {
		if app.Containers > 0 {
			app.timeHeld += now - s.allowances.lastRebalance
		}
		return true
	})
	s.allowances.lastRebalance = now

	m := &transfers{limits: map[uint64]resource.Amount{}, satisfied: map[*requestGroup]int{}}
	s.newRebalancing(withoutGPUs, m).transferAll()
	if s.cluster.total.GPUs > 0 {
		s.newRebalancing(withGPUs, m).transferAll()
	}
	limits := m.limits
	for number, notice := range s.preemption.notices {
		if limit, ok := limits[number]; ok {
			notice = notice.Min(limit)
		}
		limits[number] = notice
	}
	for number, app := range s.allowances.limited {
		_, renewed := limits[number]
		held := now < app.limitedAt+m.hold && s.cluster.all.free.First(app.Largest) != nil &&
			s.cluster.overCeilingWith(app.account, app.Largest) == nil
		if !renewed && !held {
			changes = append(changes, Allowance{Application: number})
		} else if !renewed {
			limits[number] = app.limit
		}
	}
	for number, limit := range limits {
		marked := s.preemption.marked[number]
		if app := s.allowances.limited[number]; app == nil || app.limit != limit || !slices.Equal(app.marked, marked) {
			changes = append(changes, Allowance{Application: number, Limit: &limit, Marked: marked})
		}
	}
	slices.SortFunc(changes, func(a, b Allowance) int { return cmp.Compare(a.Application, b.Application) })
	for _, change := range changes {
		s.setAllowance(change, now)
	}
	return changes
}

func (s *Scheduler) setAllowance(change Allowance, now time.Duration) {
	app := s.applications[change.Application]
	s.dequeue(app)
	app.marked = change.Marked
	if change.Limit == nil {
		delete(s.allowances.limited, app.Number)
	} else if s.allowances.limited[app.Number] == nil || app.limit != *change.Limit {
		s.allowances.limited[app.Number], app.limit, app.limitedAt = app, *change.Limit, now
	}
	s.enqueue(app)
}

// part is what so many of the application's containers hold, on average.
func (app *application) part(containers int) resource.Amount {
	all := int64(app.Containers)
	each := resource.Amount{Memory: app.Held.Memory / all, CPU: app.Held.CPU / all}
	return each.Times(containers).WithGPUs(app.Held.GPUs * int64(containers) / all)
}
