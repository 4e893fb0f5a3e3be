package scheduler

import "github.com/heddle/heddle/resourcemanager/internal/resource"

// A claim makes room, on paper, for one want of a queue that is short of its guarantee.
type claim struct {
	*paper
	want  *want
	leaf  *account
	hunts map[need]*hunt
	// goal is all that the room being made is for, and rest the part of it that
	// has yet to be charged.
	goal, rest resource.Amount
}

// A hunt goes through the victims once, best first, and notes them by node until
// those on one would make way for a container.
type hunt struct {
	find   search
	roomy  []*node // These need no victim.
	next   int
	onNode map[*node][]*victim
}

// makeRoom reserves for one container or gang, or changes nothing.
func (c *claim) makeRoom() bool {
	k, r := c.want.kind, c.newReservation(c.want)
	// Where other ApplicationMasters leave no room for its tasks, it cannot start
	// before that too has been made.
	crowdedOut := k.master && c.masterNode(&c.all.room, c.want) == nil
	needs := []need{k.need}
	r.withTasks = crowdedOut
	if c.goal = k.total(); crowdedOut {
		needs, c.goal = append(needs, k.task), c.goal.Plus(k.task.total())
	}
	c.rest, c.undo = c.goal, c.undo[:0]
	if !c.lowerToCeilings() {
		c.rollBack(0)
		return false
	}
	for _, each := range needs {
		for range each.count {
			n := c.clearNode(each, k.master && !crowdedOut)
			if n == nil {
				c.rollBack(0)
				return false
			}
			c.occupy(n, c.want.app.account, each.size)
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
func (c *claim) mayTake(v *victim) bool {
	from := v.app.account.leaf
	if v.claimant != nil || from == c.leaf || v.Master && v.keeps.containers > 0 {
		return false
	}
	taker, giver := rivals(c.leaf, from)
	for q := from; q != giver.parent; q = q.parent {
		if c.usedBy(q).Fits(c.guaranteeOf(q)) {
			return false
		}
	}
	return c.usedBy(taker).Plus(c.rest).Fits(c.guaranteeOf(taker))
}

// lowerToCeilings takes from the siblings that fill a parent's ceiling.
func (c *claim) lowerToCeilings() bool {
	for a := c.want.app.account; a != nil; a = a.parent {
		for at := 0; !c.underCeiling(a, c.usedBy(a).Plus(c.goal)); at++ {
			if a.leaf != nil || at == len(c.victims) {
				return false
			}
			if v := c.victims[at]; a.contains(v.app.account) && c.mayTake(v) && v.Size.Eases(c.usedBy(a).Plus(c.goal), c.total.Part(a.ceiling)) {
				c.name(v, c.leaf)
			}
		}
	}
	return true
}

// clearNode returns a node that has room on paper for one container of each.
func (c *claim) clearNode(each need, forMaster bool) *node {
	h := c.huntFor(each)
	suits := func(n *node) bool { return h.find.accepts(n) && (!forMaster || c.suitsMaster(n, c.want)) }
	for ; len(h.roomy) > 0; h.roomy = h.roomy[1:] {
		if n := h.roomy[0]; each.size.Fits(c.freeOn(n)) && suits(n) {
			return n
		}
	}
	for h.next < len(c.victims) {
		v := c.victims[h.next]
		if h.next++; v.claimant == nil && suits(v.node) {
			h.onNode[v.node] = append(h.onNode[v.node], v)
		}
		if suits(v.node) && c.clear(v.node, each.size, h.onNode[v.node]) {
			h.roomy = append(h.roomy, v.node) // A large victim leaves room for more.
			return v.node
		}
	}
	return nil
}

func (c *claim) huntFor(each need) *hunt {
	h := c.hunts[each]
	if h == nil {
		h = &hunt{find: c.searchAvoiding(each, c.want.app.avoid), onNode: map[*node][]*victim{}}
		for e := range h.find.pool.capacity.covering(each.size) {
			if each.size.Fits(c.freeOn(e.value)) {
				h.roomy = append(h.roomy, e.value)
			}
		}
		c.hunts[each] = h
	}
	return h
}

// clear names as many of victims as it takes for size to fit on n, or none.
func (c *claim) clear(n *node, size resource.Amount, victims []*victim) bool {
	free := c.freeOn(n)
	for _, v := range victims {
		if v.claimant == nil {
			free = free.Plus(v.Size)
		}
	}
	if !size.Fits(free) {
		return false
	}
	mark := len(c.undo)
	for _, v := range victims {
		if v.Size.Eases(size, c.freeOn(n)) && c.mayTake(v) {
			c.name(v, c.leaf)
		}
	}
	if !size.Fits(c.freeOn(n)) {
		c.rollBack(mark)
		return false
	}
	return true
}
