package scheduler

import (
	"cmp"

	"github.com/google/btree"

	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/fitindex"
)

// A requirement is some containers of one size that must all have room at once.
type requirement struct {
	size  resource.Amount
	count int
	nodes Selector
}

// total saturates, since a gang of the largest containers would overflow.
func (n requirement) total() resource.Amount {
	if n.count == 1 {
		return n.size
	}
	return resource.Amount{}.PlusAtMost(n.size, n.count)
}

// A requestKind is all that decides whether the cluster has a place for a container or a gang.
type requestKind struct {
	requirement
	master, closing, strict bool
	task                    requirement // What a master must leave room for.
}

// compare orders the kinds of one application by how hard they are to place.
func (k requestKind) compare(other requestKind) int {
	switch {
	case k.strict == other.strict:
		return cmp.Or(cmp.Compare(k.count, other.count), k.size.Compare(other.size))
	case k.strict:
		return 1
	default:
		return -1
	}
}

// A backlogEntry is a group's place in the backlog. It holds what the backlog is ordered by,
// so that a search does not have to visit the applications that it passes.
type backlogEntry struct {
	sortKey
	group *requestGroup
}

// before orders one application's groups by priority, and then puts first those that are harder to place.
func (t backlogEntry) before(other backlogEntry) bool {
	if t.number != other.number {
		return t.compare(other.sortKey) < 0
	}
	return cmp.Or(cmp.Compare(other.group.priority, t.group.priority), other.group.kind.compare(t.group.kind)) < 0
}

func (a *account) entryFor(g *requestGroup) backlogEntry {
	return backlogEntry{sortKeyOf(a.order, &g.app.ranks[g.kind.basis()]), g}
}

type classKey struct {
	kind    requestKind
	account *account
}

type classIndex = fitindex.Index[*requestClass]

// A requestClass is the groups of one kind and account. If the first finds no room
// then none would, so they are blocked and unblocked together.
type requestClass struct {
	classKey
	queue  *account // Its first group is among the heads of this queue.
	groups *btree.BTreeG[backlogEntry]
	ready  bool
	head   backlogEntry
	// A blocked class is indexed under the negative of what it lacks. "What lacks at
	// most X" is then "what covers -X", which is the search that the index has.
	onFree, onRoom, onLimit fitindex.Entry[*requestClass]
}

// A backlog is the groups that wait for containers, but for those that are parked or past an allowance.
type backlog struct {
	classes       map[classKey]*requestClass
	blockedOnRoom classIndex
	emptied       []*requestClass
}

func (b *backlog) add(g *requestGroup, a *account) {
	key := classKey{g.kind, a}
	class := b.classes[key]
	if class == nil {
		queue := cmp.Or(a.leaf, a)
		class = &requestClass{classKey: key, queue: queue, groups: btree.NewG(btreeDegree, backlogEntry.before), ready: true}
		class.onFree.Value, class.onRoom.Value, class.onLimit.Value = class, class, class
		b.classes[key] = class
	}
	class.groups.ReplaceOrInsert(class.queue.entryFor(g))
	g.class = class
	class.updateHead()
}

func (b *backlog) remove(g *requestGroup) {
	class := g.class
	if class == nil {
		return
	}
	class.groups.Delete(class.queue.entryFor(g))
	g.class = nil
	class.updateHead()
	if class.groups.Len() == 0 {
		b.emptied = append(b.emptied, class)
	}
}

// prune drops the classes that are empty. It is apart from remove because most
// groups are removed only to be added again.
func (b *backlog) prune() {
	for _, class := range b.emptied {
		if class.groups.Len() == 0 {
			class.leaveIndexes()
			delete(b.classes, class.classKey)
		}
	}
	b.emptied = b.emptied[:0]
}

// blockOnRoom blocks a class until some node's room changes and is at least need.
func (b *backlog) blockOnRoom(class *requestClass, need resource.Amount) {
	class.block(&b.blockedOnRoom, &class.onRoom, need)
}

func (b *backlog) unblockForRoom(room resource.Amount) { unblock(&b.blockedOnRoom, room) }

// updateHead brings its queue up to date with a change to the class.
func (class *requestClass) updateHead() {
	var head backlogEntry
	if class.ready {
		head, _ = class.groups.Min()
	}
	if head == class.head {
		return
	}
	b, change := class.kind.basis(), 0
	if class.head.group != nil {
		class.queue.heads[b].Delete(class.head)
		change--
	}
	class.head = head
	if head.group != nil {
		class.queue.heads[b].ReplaceOrInsert(head)
		change++
	}
	for q := class.queue; q != nil && change != 0; q = q.parent {
		q.ready[b] += change
	}
}

// blockOnFree blocks the class until some node of p has one of its containers' size free.
func (class *requestClass) blockOnFree(p *pool) {
	class.block(&p.blockedOnFree, &class.onFree, class.kind.size)
}

// blockOnCeiling blocks the class until a's ceiling allows it.
func (class *requestClass) blockOnCeiling(a *account) {
	class.block(&a.blockedOnCeiling, &class.onLimit, class.kind.total())
}

// blockOnMasterLimit blocks the class until one of a's ApplicationMasters has gone.
func (class *requestClass) blockOnMasterLimit(a *account) {
	class.block(&a.blockedOnMasterLimit, &class.onLimit, resource.Amount{})
}

func (class *requestClass) block(in *classIndex, e *fitindex.Entry[*requestClass], need resource.Amount) {
	class.ready = false
	class.updateHead()
	in.Put(e, need.Times(-1))
}

func (class *requestClass) leaveIndexes() {
	class.onFree.Leave()
	class.onRoom.Leave()
	class.onLimit.Leave()
}

func unblock(from *classIndex, offer resource.Amount) {
	for e := from.First(offer.Times(-1)); e != nil; e = from.First(offer.Times(-1)) {
		class := e.Value
		class.leaveIndexes()
		class.ready = true
		class.updateHead()
	}
}
