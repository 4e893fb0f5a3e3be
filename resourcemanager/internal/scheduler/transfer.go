package scheduler

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

const (
	// maxTransfers bounds one round. The next takes up where it ended.
	maxTransfers = 4096
	// rounding is a byte's worth of a share.
	rounding = 1
)

// A party is an application as it would stand after the transfers so far.
type party struct {
	standing
	app *application
	// size is what it gives or takes at a time, and left how many more a taker wants.
	size resource.Amount
	left int
	kind kind
	// within is the account whose ceiling a taker waits for. Only room inside it helps.
	within *account
}

// A market moves containers, on paper, from the richest to the neediest for as
// long as that is fairer: first between queues, and then inside each.
type market struct {
	*Scheduler
	takers, givers map[*account]*btree.BTreeG[*party] // By leaf.
	moved          map[*account]load
	transfers      int
	// hold is how long the takers are worth keeping room idle for.
	hold time.Duration
	// limits is what is left to those who gave.
	limits map[uint64]resource.Amount
}

func (s *Scheduler) openMarket() *market {
	m := &market{
		Scheduler: s, takers: map[*account]*btree.BTreeG[*party]{}, givers: map[*account]*btree.BTreeG[*party]{},
		moved: map[*account]load{}, limits: map[uint64]resource.Amount{},
	}
	for _, sh := range s.line.shapes { // The trees end up the same in any order.
		head, _ := sh.wants.Min()
		first := head.want
		within := s.cappedBy(first)
		if sh.ready || sh.lacksFree.in == nil && within == nil || !s.mayStart(first) || !hasSlots(&s.poolOf(sh.kind.label).room, sh.kind.need) {
			continue
		}
		sh.wants.Ascend(func(t ticket) bool {
			m.addTaker(t.want, within)
			return !sh.kind.master // The next may not be admitted once this one is.
		})
	}
	for w := range s.parked[anywhere] {
		m.addTaker(w, nil)
	}
	if len(m.takers) > 0 {
		s.admitted.Ascend(func(app *application) bool {
			if app.Containers > 0 {
				giver := &party{standing: app.standing, app: app, size: app.part(1)}
				giver.served, giver.unit = app.servedNow, giver.share/float64(app.Containers)
				join(m.givers, giver)
			}
			return true
		})
	}
	return m
}

// addTaker leaves out a gang with no reservation, since what is given up for it
// might lie idle for ever.
func (m *market) addTaker(w *want, within *account) {
	if w.kind.count > 1 && w.app.reservations == 0 {
		return
	}
	taker := &party{standing: w.app.standing, app: w.app, size: w.kind.total(), left: w.count / w.kind.count, kind: w.kind, within: within}
	taker.served, taker.unit = w.app.servedNow, m.shareOf(taker.size)
	if m.hold = max(m.hold, shortHold); w.app.Containers == 0 {
		m.hold = longHold
	}
	join(m.takers, taker)
}

// join puts p among the parties of its leaf, which are in the order of being served.
func join(parties map[*account]*btree.BTreeG[*party], p *party) {
	leaf := p.app.account.leaf
	if parties[leaf] == nil {
		parties[leaf] = btree.NewG(btreeDegree, func(a, b *party) bool {
			return cmp.Or(rank(leaf.order, &a.standing, &b.standing), a.kind.compare(b.kind)) < 0
		})
	}
	parties[leaf].ReplaceOrInsert(p)
}

func (m *market) usedBy(a *account) resource.Amount { return a.used.Plus(m.moved[a].used) }
func (m *market) containersOf(a *account) int       { return a.containers + m.moved[a].containers }

func (m *market) shift(p *party, sign int) {
	p.share, p.containers = p.share+p.unit*float64(sign), p.containers+sign
	for a := p.app.account; a != nil; a = a.parent {
		moved := m.moved[a]
		moved.used, moved.containers = moved.used.Plus(p.size.Times(sign)), moved.containers+sign
		m.moved[a] = moved
	}
}

func (m *market) give(giver *party) {
	m.givers[giver.app.account.leaf].Delete(giver)
	m.shift(giver, -1)
	m.limits[giver.app.Number] = giver.app.part(giver.containers)
	if giver.containers > 0 {
		join(m.givers, giver)
	}
}

// satisfy takes from whomever find names until there is enough for taker. What
// is over is left in pool.
func (m *market) satisfy(taker *party, pool *float64, find func(*party) *party) bool {
	for *pool < taker.unit {
		giver := find(taker)
		if m.transfers++; giver == nil || m.transfers > maxTransfers {
			return false
		}
		m.give(giver)
		*pool += giver.unit
	}
	*pool -= taker.unit
	m.takers[taker.app.account.leaf].Delete(taker)
	m.shift(taker, 1)
	if taker.left--; taker.left > 0 {
		join(m.takers, taker)
	}
	return true
}

func (m *market) trade() {
	var pool float64
	needy := slices.DeleteFunc(slices.Clone(m.leaves), func(leaf *account) bool { return m.takers[leaf] == nil })
	for open := slices.Clone(needy); len(open) > 0 && len(m.leaves) > 1; {
		leaf := slices.MinFunc(open, func(a, b *account) int { return m.compareLeaves(a, b, m.usedBy) })
		if taker, ok := m.takers[leaf].Min(); !ok || !m.satisfy(taker, &pool, m.giverElsewhere) {
			open = slices.DeleteFunc(open, func(other *account) bool { return other == leaf })
		}
	}
	for _, leaf := range needy {
		pool, m.transfers = 0, 0
		// If the neediest of a user and label gets nothing, the others would not either.
		type circle struct {
			within *account
			label  string
		}
		closed := map[circle]bool{}
		for taker, ok := m.takers[leaf].Min(); ok; taker, ok = m.takers[leaf].Min() {
			if c := (circle{taker.within, taker.kind.label}); closed[c] || !m.satisfy(taker, &pool, m.giverBeside) {
				closed[c] = true
				m.takers[leaf].Delete(taker)
			}
		}
	}
}

type lodger struct {
	application uint64
	label       string
}

// findLodgers notes who is on labelled nodes, which those with no label fill too.
func (s *Scheduler) findLodgers(waiting []*want, containers iter.Seq[Container]) {
	s.lodgers = nil
	if !slices.ContainsFunc(waiting, func(w *want) bool { return w.kind.label != "" }) {
		return
	}
	s.lodgers = map[lodger]bool{}
	for c := range containers {
		if n := s.nodes[c.Node]; n != nil && !c.Master && !c.Ending {
			for _, label := range n.Labels {
				s.lodgers[lodger{c.Application, label}] = true
			}
		}
	}
}

// helps reports whether the room that p gives up could be of use to taker.
func (m *market) helps(p, taker *party) bool {
	label := taker.kind.label
	return p.app != taker.app && (label == "" || label == p.app.Label || m.lodgers[lodger{p.app.Number, label}]) &&
		(taker.within == nil || taker.within.contains(p.app.account))
}

// giverBeside returns the richest in taker's own queue that owes it a container.
func (m *market) giverBeside(taker *party) (found *party) {
	leaf := taker.app.account.leaf
	if m.givers[leaf] == nil {
		return nil
	}
	m.givers[leaf].Descend(func(p *party) bool {
		if m.helps(p, taker) && m.hasHeadroom(taker, p) && (taker.closing || p.priority <= taker.priority && leaf.order.owes(&p.standing, &taker.standing)) {
			found = p
		}
		return found == nil
	})
	return found
}

// giverElsewhere returns the last in line of the fullest queue that owes taker's a container.
func (m *market) giverElsewhere(taker *party) (found *party) {
	for _, leaf := range m.leaves {
		if leaf == taker.app.account.leaf || m.givers[leaf] == nil {
			continue
		}
		p, ok := m.givers[leaf].Max()
		if ok && m.helps(p, taker) && m.hasHeadroom(taker, p) && m.queueOwes(p, taker) &&
			(found == nil || m.compareLeaves(leaf, found.app.account.leaf, m.usedBy) > 0) {
			found = p
		}
	}
	return found
}

// hasHeadroom checks the ceilings over taker that giver does not share.
func (m *market) hasHeadroom(taker, giver *party) bool {
	for a := taker.app.account; !taker.closing && !a.contains(giver.app.account); a = a.parent {
		if !m.underCeiling(a, m.usedBy(a).Plus(taker.size)) {
			return false
		}
	}
	return true
}

// queueOwes is for queues what [fair.owes] is for applications.
func (m *market) queueOwes(giver, taker *party) bool {
	to, from := rivals(taker.app.account.leaf, giver.app.account.leaf)
	left := m.fullness(from, m.usedBy(from).Minus(giver.size))
	left += math.Abs(left) * slack
	switch {
	case taker.closing:
		return true
	case m.usedBy(from).Fits(m.guaranteeOf(from)):
		return false
	case m.usedBy(to).Plus(taker.size).Fits(m.guaranteeOf(to)):
		return true
	case m.containersOf(to) > 0:
		return m.containersOf(from) > 1 && left >= m.fullness(to, m.usedBy(to).Plus(taker.size))
	case m.containersOf(from) > 1:
		return left >= m.fullness(to, m.usedBy(to))
	default:
		return giver.hasHadItsTurn(&taker.standing)
	}
}
