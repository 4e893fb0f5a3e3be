package scheduler

import "github.com/heddle/heddle/resourcemanager/internal/resource"

// A preemptionPlan makes room, on paper, for one want of a queue that is short of its guarantee.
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
func (c *preemptionPlan) makeRoom() bool {
	k, r := c.group.kind, c.newReservation(c.group)
	// Where other ApplicationMasters leave no room for its tasks, it cannot start
	// before that too has been made.
	crowdedOut := k.master && c.masterNode(&c.all.room, c.group) == nil
	requirements := []requirement{k.requirement}
	r.withTasks = crowdedOut
	if c.goal = k.total(); crowdedOut {
		requirements, c.goal = append(requirements, k.task), c.goal.Plus(k.task.total())
	}
	c.rest, c.undo = c.goal, c.undo[:0]
	if !c.lowerToCeilings() {
		c.rollBack(0)
		return false
	}
	for _, each := range requirements {
		for range each.count {
			n := c.clearNode(each, k.master && !crowdedOut)
			if n == nil {
				c.rollBack(0)
				return false
			}
			c.occupy(n, c.group.app.account, each.size)
			c.rest = c.rest.Minus(each.size)
			if r.hold(n, each.size); len(r.nodes) < k.count {
				r.nodes = append(r.nodes, n)
			}
		}
	}
	c.reserve(r)
	return true
}

// mayTake allows a victim only from queues that are over their guarantees, and
// only for one that stays within its own. So what is taken is never taken back.
func (c *preemptionPlan) mayTake(v *victim) bool {
	from := v.app.account.leaf
	if v.markedFor != nil || from == c.leaf || v.Master && v.keeps.containers > 0 {
		return false
	}
	recipient, donor := siblingsAbove(c.leaf, from)
	for q := from; q != donor.parent; q = q.parent {
		if c.usedBy(q).Fits(c.guaranteeOf(q)) {
			return false
		}
	}
	return c.usedBy(recipient).Plus(c.rest).Fits(c.guaranteeOf(recipient))
}

// lowerToCeilings takes from the siblings that fill a parent's ceiling.
func (c *preemptionPlan) lowerToCeilings() bool {
	for a := c.group.app.account; a != nil; a = a.parent {
		for at := 0; !c.underCeiling(a, c.usedBy(a).Plus(c.goal)); at++ {
			if a.leaf != nil || at == len(c.victims) {
				return false
			}
			if v := c.victims[at]; a.contains(v.app.account) && c.mayTake(v) && v.Size.Eases(c.usedBy(a).Plus(c.goal), c.total.Part(a.ceiling)) {
				c.mark(v, c.leaf)
			}
		}
	}
	return true
}

// clearNode returns a node that has room on paper for one container of each.
func (c *preemptionPlan) clearNode(each requirement, forMaster bool) *node {
	h := c.searchOf(each)
	suits := func(n *node) bool { return h.find.accepts(n) && (!forMaster || c.suitsMaster(n, c.group)) }
	for ; len(h.free) > 0; h.free = h.free[1:] {
		if n := h.free[0]; each.size.Fits(c.freeOn(n)) && suits(n) {
			return n
		}
	}
	for h.next < len(c.victims) {
		v := c.victims[h.next]
		if h.next++; v.markedFor == nil && suits(v.node) {
			h.onNode[v.node] = append(h.onNode[v.node], v)
		}
		if suits(v.node) && c.clear(v.node, each.size, h.onNode[v.node]) {
			h.free = append(h.free, v.node) // A large victim leaves room for more.
			return v.node
		}
	}
	return nil
}

func (c *preemptionPlan) searchOf(each requirement) *victimSearch {
	h := c.searches[each]
	if h == nil {
		h = &victimSearch{find: c.searchAvoiding(each, c.group.app.avoid), onNode: map[*node][]*victim{}}
		for e := range h.find.pool.capacity.covering(each.size) {
			if each.size.Fits(c.freeOn(e.value)) {
				h.free = append(h.free, e.value)
			}
		}
		c.searches[each] = h
	}
	return h
}

// clear names as many of victims as it takes for size to fit on n, or none.
func (c *preemptionPlan) clear(n *node, size resource.Amount, victims []*victim) bool {
	free := c.freeOn(n)
	for _, v := range victims {
		if v.markedFor == nil {
			free = free.Plus(v.Size)
		}
	}
	if !size.Fits(free) {
		return false
	}
	mark := len(c.undo)
	for _, v := range victims {
		if v.Size.Eases(size, c.freeOn(n)) && c.mayTake(v) {
			c.mark(v, c.leaf)
		}
	}
	if !size.Fits(c.freeOn(n)) {
		c.rollBack(mark)
		return false
	}
	return true
}
