package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

const (
	// maxTransfers bounds one round. The next takes up where it ended.
	maxTransfers = 4096
	// turn is the least time for which an application keeps its only container.
	turn = 2 * time.Second
	// holdFor is how long room that was given up may lie unused, in the hope that
	// more comes free beside it.
	holdFor = 10 * time.Second
)

// An Allowance is a change to the most that an application should hold.
type Allowance struct {
	Application uint64
	// Limit is nil if it is lifted.
	Limit *resource.Amount
}

// Limit returns the limit in force on an application, or nil.
func (s *Scheduler) Limit(number uint64) *resource.Amount {
	if app := s.limited[number]; app != nil {
		return new(app.limit)
	}
	return nil
}

func (s *Scheduler) withinLimit(w *want) bool {
	return s.limited[w.app.Number] == nil || w.app.Held.Plus(w.kind.size).Fits(w.app.limit)
}

// Rebalance works out who should give containers back to those that wait with a
// smaller share. Its cost grows with the applications that run, so it is meant to
// be called a few times a second, after [Scheduler.Schedule].
func (s *Scheduler) Rebalance(now time.Duration) (changes []Allowance) {
	s.admitted.Ascend(func(app *application) bool {
		if app.Containers > 0 {
			app.served += now - s.balanced
		}
		return true
	})
	s.balanced = now

	takers := s.takers()
	anyStarved := takers.Len() > 0
	limits := s.transfer(takers)
	for number, app := range s.limited {
		_, renewed := limits[number]
		held := anyStarved && now < app.limitedAt+holdFor && s.free.first(app.Largest) != nil
		if !renewed && !held {
			changes = append(changes, Allowance{Application: number})
		}
	}
	for number, limit := range limits {
		if app := s.limited[number]; app == nil || app.limit != limit {
			changes = append(changes, Allowance{Application: number, Limit: &limit})
		}
	}
	slices.SortFunc(changes, func(a, b Allowance) int { return cmp.Compare(a.Application, b.Application) })
	for _, change := range changes {
		s.setLimit(s.applications[change.Application], change.Limit, now)
	}
	return changes
}

func (s *Scheduler) setLimit(app *application, limit *resource.Amount, now time.Duration) {
	s.dequeue(app)
	if limit == nil {
		delete(s.limited, app.Number)
	} else {
		s.limited[app.Number], app.limit, app.limitedAt = app, *limit, now
	}
	s.enqueue(app)
}

// A party is an application as it would stand after the transfers so far.
type party struct {
	app        *application
	share      float64
	containers int
	// unit is the share of one container, and left how many more a taker wants.
	unit float64
	left int
}

// takers returns those who wait only because tasks fill the nodes, neediest first.
func (s *Scheduler) takers() *btree.BTreeG[*party] {
	takers := btree.NewG(btreeDegree, func(a, b *party) bool {
		return cmp.Or(cmp.Compare(b.app.Priority, a.app.Priority), cmp.Compare(a.share, b.share),
			cmp.Compare(a.app.served, b.app.served), cmp.Compare(a.app.Number, b.app.Number), cmp.Compare(a.unit, b.unit)) < 0
	})
	add := func(w *want) {
		taker := &party{app: w.app, share: w.app.share, containers: w.app.Containers, unit: s.shareOf(w.kind.size), left: w.count}
		if twin, ok := takers.ReplaceOrInsert(taker); ok {
			taker.left += twin.left
		}
	}
	for _, sh := range s.queue.shapes { // The tree ends up the same in any order.
		if sh.lacksFree.in == nil || s.room.first(sh.kind.size) == nil {
			continue
		}
		sh.wants.Ascend(func(w *want) bool {
			add(w)
			return !sh.kind.master // The next may not be admitted once this one is.
		})
	}
	for w := range s.parked[anywhere] {
		add(w)
	}
	return takers
}

// transfer moves containers, on paper, from the richest to the neediest for as
// long as that is fairer, and returns what it leaves to those who gave.
func (s *Scheduler) transfer(takers *btree.BTreeG[*party]) map[uint64]resource.Amount {
	if takers.Len() == 0 {
		return nil
	}
	givers := s.givers()
	limits := map[uint64]resource.Amount{}
	var pool float64
	for transfers := 0; transfers < maxTransfers && takers.Len() > 0; transfers++ {
		taker, _ := takers.DeleteMin()
		for pool < taker.unit {
			giver, ok := givers.DeleteMin()
			if !ok {
				return limits
			}
			if !giver.owes(taker) {
				continue
			}
			giver.share, giver.containers, pool = giver.share-giver.unit, giver.containers-1, pool+giver.unit
			limits[giver.app.Number] = giver.app.part(giver.containers)
			if giver.containers > 0 {
				givers.ReplaceOrInsert(giver)
			}
		}
		taker.share, taker.containers, pool = taker.share+taker.unit, taker.containers+1, pool-taker.unit
		if taker.left--; taker.left > 0 {
			takers.ReplaceOrInsert(taker)
		}
	}
	return limits
}

func (s *Scheduler) givers() *btree.BTreeG[*party] {
	givers := btree.NewG(btreeDegree, func(a, b *party) bool {
		return cmp.Or(cmp.Compare(a.app.Priority, b.app.Priority), cmp.Compare(b.share, a.share),
			cmp.Compare(b.app.served, a.app.served), cmp.Compare(b.app.Number, a.app.Number)) < 0
	})
	s.admitted.Ascend(func(app *application) bool {
		if app.Containers > 0 {
			givers.ReplaceOrInsert(&party{app: app, share: app.share, containers: app.Containers, unit: app.share / float64(app.Containers)})
		}
		return true
	})
	return givers
}

// owes reports whether p should give a container up for taker. No transfer calls
// for its own reverse, except that a last container changes hands in turns, each
// twice as long as the one before.
func (p *party) owes(taker *party) bool {
	const rounding = 1 // A byte.
	switch {
	case p.app == taker.app:
		return false
	case taker.app.Closing:
		return true
	case p.app.Priority > taker.app.Priority:
		return false
	case taker.containers == 0:
		return p.containers > 1 || p.app.served > 2*taker.app.served+turn
	default:
		return p.containers > 1 && p.share-p.unit+rounding >= taker.share+taker.unit
	}
}

// part is what so many of the application's containers hold, on average.
func (app *application) part(containers int) resource.Amount {
	all := int64(app.Containers)
	return resource.Amount{Memory: app.Held.Memory / all, CPU: app.Held.CPU / all}.Times(containers)
}
