package scheduler

import (
	"cmp"
	"strings"
	"time"

	"github.com/google/btree"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
)

const defaultGrace = 15 * time.Second

// A queueTree is the queues, and the order in which they are served.
type queueTree struct {
	cluster *cluster
	root    *account
	byName  map[string]*account
	leaves  []*account
	// lastTotal is the cluster's capacity when the ceilings were last worked out.
	lastTotal resource.Amount
}

// An account is the whole cluster, a queue, or one user of a queue that limits
// its users. What an application holds is charged to one and to all above it.
type account struct {
	spec   *heddlev1.QueueSpec // A user's is that of the queue.
	user   string
	parent *account
	// leaf is the queue without children that it is or lies in, if there is one.
	leaf            *account
	children        []*account
	users           map[string]*account
	depth, position int // Its position is among all queues, as they were listed.

	ceiling    float64
	maxRunning int
	grace      time.Duration
	order      order

	load
	reserved     resource.Amount
	applications int

	// heads has the first group of each class of a leaf that is not blocked. ready
	// counts the heads at or below a queue, so that the search skips idle queues.
	// Both keep the groups that want GPUs apart from the others.
	heads [bases]*btree.BTreeG[backlogEntry]
	ready [bases]int
	// Classes are blocked here on room under its ceiling, or for one of its applications to end.
	blockedOnCeiling, blockedOnMasterLimit classIndex
}

// A load is what some applications hold.
type load struct {
	used, byMasters resource.Amount
	// running counts the admitted applications, and working those of them that have tasks to place.
	running, working, containers int
}

func (l *load) add(app *Application, sign int) {
	l.used, l.containers = l.used.Plus(app.Held.Times(sign)), l.containers+app.Containers*sign
	if app.Phase != Admitted {
		return
	}
	l.used, l.byMasters, l.running = l.used.Plus(app.Master.Times(sign)), l.byMasters.Plus(app.Master.Times(sign)), l.running+sign
	if app.task().count > 0 {
		l.working += sign
	}
}

// SetQueues replaces the queues with some that [CheckQueues] accepts.
func (s *Scheduler) SetQueues(specs []*heddlev1.QueueSpec) {
	s.reservations.dropAll()
	for _, app := range s.applications { // All ends up the same in any order.
		s.dequeue(app)
	}
	s.backlog.prune()
	s.queues.root = &account{grace: defaultGrace}
	s.queues.root.setOrder(fifo{})
	s.queues.byName, s.queues.leaves = map[string]*account{"": s.queues.root}, nil
	for i, spec := range specs {
		parent := s.queues.byName[parentOf(spec.GetName())]
		q := &account{
			spec: spec, parent: parent, depth: parent.depth + 1, position: i,
			ceiling: spec.GetCeiling(), maxRunning: int(spec.GetMaxRunning()), grace: parent.grace,
		}
		if spec.GetGrace() != nil {
			q.grace = spec.GetGrace().AsDuration()
		}
		s.queues.byName[spec.GetName()], parent.children = q, append(parent.children, q)
	}
	for _, spec := range specs {
		if q := s.queues.byName[spec.GetName()]; len(q.children) == 0 {
			q.leaf, q.users, s.queues.leaves = q, map[string]*account{}, append(s.queues.leaves, q)
			q.setOrder(orders[cmp.Or(spec.GetOrder(), defaultOrder)])
		}
	}
	for _, app := range s.applications {
		s.queues.assignAccount(app)
		app.charge(1)
		s.enqueue(app)
	}
}

func parentOf(name string) string { return name[:max(strings.LastIndexByte(name, '.'), 0)] }

func (a *account) setOrder(o order) {
	a.order = o
	for b := range bases {
		a.heads[b] = btree.NewG(btreeDegree, backlogEntry.before)
	}
}

// assignAccount finds an application its account. One whose queue has just gone is about
// to be described anew, so any will do for it.
func (qt *queueTree) assignAccount(app *application) {
	q := qt.byName[app.Queue]
	if q == nil || q.leaf == nil {
		q = qt.leaves[0]
	}
	app.account = q
	if q.spec.GetUserCeiling() > 0 || q.spec.GetUserMaxRunning() > 0 {
		if q.users[app.User] == nil {
			q.users[app.User] = q.newUser(app.User)
		}
		app.account = q.users[app.User]
	}
	app.account.applications++
}

func (a *account) newUser(name string) *account {
	return &account{
		spec: a.spec, user: name, parent: a, leaf: a, depth: a.depth + 1,
		ceiling: a.spec.GetUserCeiling(), maxRunning: int(a.spec.GetUserMaxRunning()),
	}
}

func (a *account) isUser() bool { return a.leaf != nil && a.leaf != a }

func (a *account) removeApplication() {
	a.applications--
	if a.applications == 0 && a.isUser() {
		delete(a.leaf.users, a.user)
	}
}

func (app *application) charge(sign int) {
	for a := app.account; a != nil; a = a.parent {
		a.add(&app.Application, sign)
	}
}

func (a *account) String() string {
	if a.isUser() {
		return "user " + a.user + " in queue " + a.spec.GetName()
	}
	return "queue " + a.spec.GetName()
}

func (a *account) contains(other *account) bool {
	for other.depth > a.depth {
		other = other.parent
	}
	return other == a
}

// siblingsAbove returns the siblings under which two different leaves lie.
func siblingsAbove(a, b *account) (_, _ *account) {
	for a.parent != b.parent {
		if a.depth >= b.depth {
			a = a.parent
		} else {
			b = b.parent
		}
	}
	return a, b
}

func (c *cluster) guaranteeOf(q *account) resource.Amount {
	return c.total.Part(q.spec.GetGuarantee())
}

// underCeiling reports whether a may hold so much.
func (c *cluster) underCeiling(a *account, amount resource.Amount) bool {
	return a.ceiling == 0 || amount.Fits(c.total.PartRoundedUp(a.ceiling))
}

// underCeilingWith reports whether a may hold more, on top of held. One that is past its
// ceiling in GPUs, as when a node with some is drained, may go on with other work.
func (c *cluster) underCeilingWith(a *account, held, more resource.Amount) bool {
	return a.ceiling == 0 || c.underCeiling(a, basisOf(more).of(held.Plus(more)))
}

// utilization compares siblings, as each would be if it held used. It runs from -1
// to 0 as a queue fills its guarantee, and on by what it borrows over its weight.
func (c *cluster) utilization(q *account, used resource.Amount) float64 {
	share, guarantee := c.shareOf(used), q.spec.GetGuarantee()*float64(c.total.Memory)
	if share < guarantee {
		return share/guarantee - 1
	}
	return (share - guarantee) / cmp.Or(q.spec.GetWeight(), 1)
}

// next returns the group to serve next, or nil.
func (qt *queueTree) next() *requestGroup {
	plain, gpu := qt.nextOn(withoutGPUs), qt.nextOn(withGPUs)
	if plain == nil || gpu != nil && qt.compareGroups(gpu, plain) <= 0 {
		return gpu
	}
	return plain
}

// nextOn returns the first of the groups that want GPUs, or of the others. Those of
// closing applications are heads of the root, and so go first.
func (qt *queueTree) nextOn(b basis) *requestGroup {
	q := qt.root
	for q.ready[b] > 0 && (q.heads[b] == nil || q.heads[b].Len() == 0) {
		var leastUsed *account
		var least float64
		for _, child := range q.children {
			if child.ready[b] == 0 {
				continue
			}
			if utilization := qt.cluster.utilization(child, b.of(child.used)); leastUsed == nil || utilization < least {
				leastUsed, least = child, utilization
			}
		}
		q = leastUsed
	}
	first, _ := q.heads[b].Min()
	return first.group
}

// compareLeaves is negative if a is served before b, given what each queue holds.
func (c *cluster) compareLeaves(a, b *account, used func(*account) resource.Amount) int {
	if a == b {
		return 0
	}
	a, b = siblingsAbove(a, b)
	return cmp.Or(cmp.Compare(c.utilization(a, used(a)), c.utilization(b, used(b))), cmp.Compare(a.position, b.position))
}

// compareApplications is negative if a is served before b.
func (qt *queueTree) compareApplications(a, b *application, on basis) int {
	if a.Closing || b.Closing {
		return rank(qt.root.order, &a.ranks[on], &b.ranks[on])
	}
	leaf, used := a.account.leaf, func(q *account) resource.Amount { return on.of(q.used) }
	return cmp.Or(qt.cluster.compareLeaves(leaf, b.account.leaf, used), rank(leaf.order, &a.ranks[on], &b.ranks[on]))
}

// compareGroups is an order only among groups of one basis, so a mixed list cannot be sorted by it.
func (qt *queueTree) compareGroups(a, b *requestGroup) int {
	return cmp.Or(qt.compareApplications(a.app, b.app, basisOf(a.kind.size, b.kind.size)), cmp.Compare(b.priority, a.priority))
}

// ceilingLimitedBy returns the lowest account whose ceiling keeps g waiting, or nil.
func (qt *queueTree) ceilingLimitedBy(g *requestGroup) *account {
	return qt.cluster.overCeilingWith(qt.accountOf(g), g.kind.total())
}

func (c *cluster) overCeilingWith(from *account, more resource.Amount) *account {
	for a := from; a != nil; a = a.parent {
		if !c.underCeilingWith(a, a.used.Plus(a.reserved), more) {
			return a
		}
	}
	return nil
}

// accountOf frees an application that only has to close from all limits.
func (qt *queueTree) accountOf(g *requestGroup) *account {
	if g.kind.closing {
		return qt.root
	}
	return g.app.account
}

// unblockUnderLimits unblocks what the limits of from, and of those above it, now allow.
func (c *cluster) unblockUnderLimits(from *account, masterLeft bool) {
	for a := from; a != nil; a = a.parent {
		if a.ceiling > 0 {
			left := c.total.PartRoundedUp(a.ceiling).Minus(a.used).Minus(a.reserved)
			unblock(&a.blockedOnCeiling, left.WithGPUs(max(left.GPUs, 0)))
		}
		if masterLeft {
			unblock(&a.blockedOnMasterLimit, resource.Amount{})
		}
	}
}

// followCapacity unblocks what waits for a ceiling, since those grow with the cluster.
func (qt *queueTree) followCapacity() {
	if qt.cluster.total == qt.lastTotal {
		return
	}
	qt.lastTotal = qt.cluster.total
	for _, leaf := range qt.leaves {
		qt.cluster.unblockUnderLimits(leaf, true)
		for _, user := range leaf.users { // The backlog ends up the same in any order.
			qt.cluster.unblockUnderLimits(user, true)
		}
	}
}

// Queues returns the status of each queue, followed by those below it.
func (s *Scheduler) Queues() (queues []*heddlev1.Queue) {
	wanted, pending := map[*account]resource.Amount{}, map[*account]uint32{}
	for _, app := range s.applications {
		for q := app.account.leaf; q != nil; q = q.parent {
			for _, g := range app.groups {
				wanted[q] = wanted[q].PlusAtMost(g.kind.size, g.count)
			}
			if app.Phase != Admitted {
				pending[q]++
			}
		}
	}
	var list func(*account, float64)
	list = func(parent *account, parentCeiling float64) {
		for _, q := range parent.children {
			ceiling := min(cmp.Or(q.ceiling, 1), parentCeiling)
			queues = append(queues, &heddlev1.Queue{
				Spec: q.spec, Leaf: q.leaf != nil, Guarantee: s.cluster.guaranteeOf(q).Proto(), Ceiling: s.cluster.total.PartRoundedUp(ceiling).Proto(),
				Used: q.used.Proto(), Wanted: wanted[q].Proto(), RunningApplications: uint32(q.running), PendingApplications: pending[q],
				Containers: uint32(q.containers + q.running),
			})
			list(q, ceiling)
		}
	}
	list(s.queues.root, 1)
	return queues
}
