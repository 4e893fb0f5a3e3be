package scheduler

import "github.com/heddle/heddle/internal/cluster/resource"

// A preemptionPlan makes room, in a what-if, for one group of a queue that is short of its guarantee.
type preemptionPlan struct {
	*whatIf
	group    *requestGroup
	leaf     *account
	searches map[requirement]*victimSearch
	// goal is all that the room being made is for, and rest the part of it that
	// has yet to be charged.
	goal, rest resource.Amount
}

// A victimSearch goes through the victims once, best first, and notes them by node until
// those on one would make way for a container.
type victimSearch struct {
	find   nodeSearch
	free   []*node // These need no victim.
	next   int
	onNode map[*node][]*victim
}

// makeRoom reserves for one container or gang, or changes nothing.
func (p *preemptionPlan) makeRoom() bool {
	k, r := p.group.kind, p.reservations.newFor(p.group)
	// Where other ApplicationMasters leave no room for its tasks, it cannot start
	// before that too has been made.
	crowdedOut := k.master && p.admission.masterNode(&p.cluster.poolOf(k.nodes).room, p.group) == nil
	requirements := []requirement{k.requirement}
	r.withTasks = crowdedOut
	p.goal = k.total()
	if crowdedOut {
		requirements, p.goal = append(requirements, k.task), p.goal.Plus(k.task.total())
	}
	p.rest, p.undo = p.goal, p.undo[:0]
	if !p.lowerToCeilings() {
		p.rollBack(0)
		return false
	}
	for _, each := range requirements {
		for range each.count {
			n := p.clearNode(each, k.master && !crowdedOut)
			if n == nil {
				p.rollBack(0)
				return false
			}
			p.occupy(n, p.group.app.account, each.size)
			p.rest = p.rest.Minus(each.size)
			r.hold(n, each.size)
			if len(r.nodes) < k.count {
				r.nodes = append(r.nodes, n)
			}
		}
	}
	p.reservations.add(r)
	return true
}

// mayTake allows a victim only from queues that are over their guarantees, and
// only for one that stays within its own. So what is taken is never taken back.
func (p *preemptionPlan) mayTake(v *victim) bool {
	from := v.app.account.leaf
	if v.markedFor != nil || from == p.leaf || v.Master && v.keeps.containers > 0 {
		return false
	}
	recipient, donor := siblingsAbove(p.leaf, from)
	for q := from; q != donor.parent; q = q.parent {
		if basisOf(p.goal, v.Size).of(p.usedBy(q)).Fits(p.cluster.guaranteeOf(q)) {
			return false
		}
	}
	return basisOf(p.goal).of(p.usedBy(recipient).Plus(p.rest)).Fits(p.cluster.guaranteeOf(recipient))
}

// lowerToCeilings takes from the siblings that fill a parent's ceiling.
func (p *preemptionPlan) lowerToCeilings() bool {
	for a := p.group.app.account; a != nil; a = a.parent {
		for at := 0; !p.cluster.underCeilingWith(a, p.usedBy(a), p.goal); at++ {
			if a.leaf != nil || at == len(p.victims) {
				return false
			}
			if v := p.victims[at]; a.contains(v.app.account) && p.mayTake(v) &&
				v.Size.Eases(basisOf(p.goal).of(p.usedBy(a).Plus(p.goal)), p.cluster.total.PartRoundedUp(a.ceiling)) {
				p.mark(v, p.leaf)
			}
		}
	}
	return true
}

// clearNode returns a node that has room, in the what-if, for one container of each.
func (p *preemptionPlan) clearNode(each requirement, forMaster bool) *node {
	search := p.searchOf(each)
	suits := func(n *node) bool {
		return search.find.accepts(n) && (!forMaster || p.admission.suitsMaster(n, p.group))
	}
	for ; len(search.free) > 0; search.free = search.free[1:] {
		if n := search.free[0]; each.size.Fits(p.freeOn(n)) && suits(n) {
			return n
		}
	}
	for search.next < len(p.victims) {
		v := p.victims[search.next]
		search.next++
		if v.markedFor == nil && suits(v.node) {
			search.onNode[v.node] = append(search.onNode[v.node], v)
		}
		if suits(v.node) && p.clear(v.node, each.size, search.onNode[v.node]) {
			search.free = append(search.free, v.node) // A large victim leaves room for more.
			return v.node
		}
	}
	return nil
}

func (p *preemptionPlan) searchOf(each requirement) *victimSearch {
	search := p.searches[each]
	if search == nil {
		search = &victimSearch{find: p.cluster.searchToReserve(p.group, each), onNode: map[*node][]*victim{}}
		for e := range search.find.pool.capacity.Covering(each.size) {
			if each.size.Fits(p.freeOn(e.Value)) {
				search.free = append(search.free, e.Value)
			}
		}
		p.searches[each] = search
	}
	return search
}

// clear marks as many of victims as it takes for size to fit on n, or none.
func (p *preemptionPlan) clear(n *node, size resource.Amount, victims []*victim) bool {
	free := p.freeOn(n)
	for _, v := range victims {
		if v.markedFor == nil {
			free = free.Plus(v.Size)
		}
	}
	if !size.Fits(free) {
		return false
	}
	mark := len(p.undo)
	// Those that must go for their GPUs are taken first, since they free memory and CPU too.
	for _, need := range []resource.Amount{{GPUs: size.GPUs}, size} {
		for _, v := range victims {
			if v.Size.Eases(need, p.freeOn(n)) && p.mayTake(v) {
				p.mark(v, p.leaf)
			}
		}
	}
	if !size.Fits(p.freeOn(n)) {
		p.rollBack(mark)
		return false
	}
	return true
}
