package scheduler

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/google/btree"

	"github.com/heddle/heddle/internal/cluster/resource"
)

const (
	// maxTransfers bounds one round. The next takes up where it ended.
	maxTransfers = 4096
	// shareRounding is a byte's worth of a share.
	shareRounding = 1
)

// A participant is an application as it would stand after the transfers so far.
type participant struct {
	rankInput
	app *application
	// size is what it gives or takes at a time, and left how many more a recipient wants.
	size  resource.Amount
	left  int
	kind  requestKind
	group *requestGroup
	// within is the account whose ceiling a recipient waits for. Only room inside it helps.
	within *account
}

// transfers are the outcome of the rebalancings on both bases.
type transfers struct {
	// hold is how long the recipients are worth keeping room idle for.
	hold time.Duration
	// limits is what is left to those who gave.
	limits map[uint64]resource.Amount
	// satisfied counts what has been found for each group.
	satisfied map[*requestGroup]int
}

// A rebalancing is a what-if that moves containers from the largest shares to the
// smallest for as long as that is fairer: first between queues, and then inside each.
//
// The one with GPUs is among those who want or hold some. The one without is for all
// other requests, and for those that lack only the memory or CPU beside a free GPU.
type rebalancing struct {
	*Scheduler
	*transfers
	basis              basis
	recipients, donors map[*account]*btree.BTreeG[*participant] // By leaf.
	moved              map[*account]load
	tries              int
}

func (s *Scheduler) newRebalancing(on basis, outcome *transfers) *rebalancing {
	m := &rebalancing{
		Scheduler: s, transfers: outcome, basis: on, moved: map[*account]load{},
		recipients: map[*account]*btree.BTreeG[*participant]{}, donors: map[*account]*btree.BTreeG[*participant]{},
	}
	for _, class := range s.backlog.classes { // The trees end up the same in any order.
		head, _ := class.groups.Min()
		first := head.group
		within := s.queues.ceilingLimitedBy(first)
		if class.ready || !class.onFree.IsIndexed() && within == nil || !s.admission.mayStart(first) ||
			!hasSlots(&s.cluster.poolOf(class.kind.nodes).room, class.kind.requirement) {
			continue
		}
		most := m.mostFor(class.kind.requirement, within)
		class.groups.Ascend(func(t backlogEntry) bool {
			most -= m.addRecipient(t.group, within, most)
			return most > 0 && !class.kind.master // The next may not be admitted once this one is.
		})
	}
	for g := range s.locator.parked[anywhere] {
		m.addRecipient(g, nil, m.mostFor(g.kind.requirement, nil))
	}
	if len(m.recipients) > 0 {
		s.admission.admitted.Ascend(func(app *application) bool {
			if app.Containers > 0 && (on == withoutGPUs || app.Held.GPUs > 0) {
				donor := &participant{rankInput: app.ranks[on], app: app, size: on.of(app.part(1).Max(resource.Amount{GPUs: 1}))}
				donor.timeHeld, donor.unit = app.timeHeld, donor.share/float64(app.Containers)
				addParticipant(m.donors, donor)
			}
			return true
		})
	}
	return m
}

// mostFor is how many such containers or gangs this rebalancing can find room for.
func (m *rebalancing) mostFor(n requirement, within *account) int {
	switch {
	case n.basis() == m.basis:
		return math.MaxInt
	case within != nil && !m.cluster.underCeiling(within, resource.Amount{GPUs: within.used.GPUs + n.total().GPUs}):
		return 0
	default:
		return m.cluster.idleGPUsFor(n)
	}
}

// addRecipient returns how many, up to most, g takes part for. It leaves out a gang
// with no reservation, and a group that could use few nodes or none, since what is
// given up for those might lie idle for ever.
func (m *rebalancing) addRecipient(g *requestGroup, within *account, most int) int {
	left := min(g.count/g.kind.count-m.satisfied[g], most)
	if left <= 0 || g.kind.count > 1 && g.app.reservations == 0 || g.kind.strict || g.isRestricted() && !m.cluster.couldHold(g) {
		return 0
	}
	recipient := &participant{
		rankInput: g.app.ranks[m.basis], app: g.app, size: m.basis.of(g.kind.total()), left: left, kind: g.kind, group: g, within: within,
	}
	recipient.timeHeld, recipient.unit = g.app.timeHeld, m.cluster.shareOf(recipient.size)
	m.hold = max(m.hold, shortHold)
	if g.app.Containers == 0 {
		m.hold = longHold
	}
	addParticipant(m.recipients, recipient)
	return left
}

// addParticipant puts p among the parties of its leaf, which are in the order of being served.
func addParticipant(participants map[*account]*btree.BTreeG[*participant], p *participant) {
	leaf := p.app.account.leaf
	if participants[leaf] == nil {
		participants[leaf] = btree.NewG(btreeDegree, func(a, b *participant) bool {
			return cmp.Or(rank(leaf.order, &a.rankInput, &b.rankInput), a.kind.compare(b.kind)) < 0
		})
	}
	participants[leaf].ReplaceOrInsert(p)
}

func (m *rebalancing) usedBy(a *account) resource.Amount {
	return m.basis.of(a.used).Plus(m.moved[a].used)
}

func (m *rebalancing) containersOf(a *account) int { return a.containers + m.moved[a].containers }

func (m *rebalancing) shift(p *participant, sign int) {
	p.share, p.containers = p.share+p.unit*float64(sign), p.containers+sign
	for a := p.app.account; a != nil; a = a.parent {
		moved := m.moved[a]
		moved.used, moved.containers = moved.used.Plus(p.size.Times(sign)), moved.containers+sign
		m.moved[a] = moved
	}
}

func (m *rebalancing) give(donor *participant) {
	m.donors[donor.app.account.leaf].Delete(donor)
	m.shift(donor, -1)
	limit := donor.app.part(donor.containers)
	if m.basis == withoutGPUs && donor.containers > 0 {
		limit.GPUs = donor.app.Held.GPUs
	}
	if earlier, ok := m.limits[donor.app.Number]; ok {
		limit = limit.Min(earlier)
	}
	m.limits[donor.app.Number] = limit
	if donor.containers > 0 {
		addParticipant(m.donors, donor)
	}
}

// satisfy takes from whomever find names until there is enough for recipient. What
// is over is left in pool.
func (m *rebalancing) satisfy(recipient *participant, pool *float64, find func(*participant) *participant) bool {
	for *pool < recipient.unit {
		donor := find(recipient)
		m.tries++
		if donor == nil || m.tries > maxTransfers {
			return false
		}
		m.give(donor)
		*pool += donor.unit
	}
	*pool -= recipient.unit
	m.recipients[recipient.app.account.leaf].Delete(recipient)
	m.shift(recipient, 1)
	m.satisfied[recipient.group]++
	recipient.left--
	if recipient.left > 0 {
		addParticipant(m.recipients, recipient)
	}
	return true
}

func (m *rebalancing) transferAll() {
	var pool float64
	waiting := slices.DeleteFunc(slices.Clone(m.queues.leaves), func(leaf *account) bool { return m.recipients[leaf] == nil })
	for open := slices.Clone(waiting); len(open) > 0 && len(m.queues.leaves) > 1; {
		leaf := slices.MinFunc(open, func(a, b *account) int { return m.cluster.compareLeaves(a, b, m.usedBy) })
		if recipient, ok := m.recipients[leaf].Min(); !ok || !m.satisfy(recipient, &pool, m.donorInOtherQueue) {
			open = slices.DeleteFunc(open, func(other *account) bool { return other == leaf })
		}
	}
	for _, leaf := range waiting {
		pool, m.tries = 0, 0
		// If the first recipient of a user, selector and basis gets nothing, the others would not either.
		type scope struct {
			within *account
			nodes  Selector
			basis  basis
		}
		closed := map[scope]bool{}
		for recipient, ok := m.recipients[leaf].Min(); ok; recipient, ok = m.recipients[leaf].Min() {
			if c := (scope{recipient.within, recipient.kind.nodes, recipient.kind.basis()}); closed[c] ||
				!m.satisfy(recipient, &pool, m.donorInQueue) {
				closed[c] = true
				m.recipients[leaf].Delete(recipient)
			}
		}
	}
}

type poolUse struct {
	application uint64
	nodes       Selector
}

// findPoolUses notes who is on selected nodes, which those with no selector fill too.
func (al *allowances) findPoolUses(waiting []*requestGroup, containers iter.Seq[Container]) {
	al.poolUses = nil
	if !slices.ContainsFunc(waiting, func(g *requestGroup) bool { return g.kind.nodes != "" }) {
		return
	}
	al.poolUses = map[poolUse]bool{}
	for c := range containers {
		if n := al.cluster.nodes[c.Node]; n != nil && !c.Master && !c.Ending {
			for i := range n.memberships[1:] {
				al.poolUses[poolUse{c.Application, n.memberships[1+i].pool.selector}] = true
			}
		}
	}
}

// helps reports whether the room that p gives up could be of use to recipient.
func (m *rebalancing) helps(p, recipient *participant) bool {
	if recipient.kind.basis() != m.basis &&
		(p.app.Held.GPUs > 0 || recipient.within == nil && !m.allowances.besideIdleGPUs[p.app.Number]) {
		return false
	}
	nodes := recipient.kind.nodes
	return p.app != recipient.app && (nodes == "" || nodes == p.app.Nodes || m.allowances.poolUses[poolUse{p.app.Number, nodes}]) &&
		(recipient.within == nil || recipient.within.contains(p.app.account))
}

// donorInQueue returns the largest share in recipient's own queue that owes it a container.
func (m *rebalancing) donorInQueue(recipient *participant) (found *participant) {
	leaf := recipient.app.account.leaf
	if m.donors[leaf] == nil {
		return nil
	}
	m.donors[leaf].Descend(func(p *participant) bool {
		if m.helps(p, recipient) && m.hasHeadroom(recipient, p) &&
			(recipient.closing || p.priority <= recipient.priority && leaf.order.owes(&p.rankInput, &recipient.rankInput)) {
			found = p
		}
		return found == nil
	})
	return found
}

// donorInOtherQueue returns the last to be served of the most used queue that owes recipient's a container.
func (m *rebalancing) donorInOtherQueue(recipient *participant) (found *participant) {
	for _, leaf := range m.queues.leaves {
		if leaf == recipient.app.account.leaf || m.donors[leaf] == nil {
			continue
		}
		p, ok := m.donors[leaf].Max()
		if ok && m.helps(p, recipient) && m.hasHeadroom(recipient, p) && m.queueOwes(p, recipient) &&
			(found == nil || m.cluster.compareLeaves(leaf, found.app.account.leaf, m.usedBy) > 0) {
			found = p
		}
	}
	return found
}

// hasHeadroom checks the ceilings over recipient that donor does not share.
func (m *rebalancing) hasHeadroom(recipient, donor *participant) bool {
	for a := recipient.app.account; !recipient.closing && !a.contains(donor.app.account); a = a.parent {
		if !m.cluster.underCeiling(a, m.usedBy(a).Plus(recipient.size)) {
			return false
		}
	}
	return true
}

// queueOwes is for queues what [fair.owes] is for applications.
func (m *rebalancing) queueOwes(donor, recipient *participant) bool {
	to, from := siblingsAbove(recipient.app.account.leaf, donor.app.account.leaf)
	left := m.cluster.utilization(from, m.usedBy(from).Minus(donor.size))
	left += math.Abs(left) * roundingError
	switch {
	case recipient.closing:
		return true
	case m.usedBy(from).Fits(m.cluster.guaranteeOf(from)):
		return false
	case m.usedBy(to).Plus(recipient.size).Fits(m.cluster.guaranteeOf(to)):
		return true
	case m.containersOf(to) > 0:
		return m.containersOf(from) > 1 && left >= m.cluster.utilization(to, m.usedBy(to).Plus(recipient.size))
	case m.containersOf(from) > 1:
		return left >= m.cluster.utilization(to, m.usedBy(to))
	default:
		return donor.hasUsedTimeSlice(&recipient.rankInput)
	}
}
