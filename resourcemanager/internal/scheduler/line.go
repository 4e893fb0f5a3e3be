package scheduler

import (
	"cmp"

	"github.com/google/btree"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// A requirement is some containers of one size that must all have room at once.
type requirement struct {
	size  resource.Amount
	count int
	label string // Only nodes with it will do.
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
	master, closing bool
	task            requirement // What a master must leave room for.
}

// compare orders the kinds of one application by size.
func (k requestKind) compare(other requestKind) int {
	return cmp.Or(cmp.Compare(k.count, other.count), cmp.Compare(k.size.Memory, other.size.Memory), cmp.Compare(k.size.CPU, other.size.CPU))
}

// A backlogEntry is a want's place in the line. It holds what the line is ordered by,
// so that a search does not have to visit the applications that it passes.
type backlogEntry struct {
	sortKey
	group *requestGroup
}

// before puts an application's larger wants first, since they are harder to fit.
func (t backlogEntry) before(other backlogEntry) bool {
	if t.number != other.number {
		return t.compare(other.sortKey) < 0
	}
	return other.group.kind.compare(t.group.kind) < 0
}

func (a *account) entryFor(g *requestGroup) backlogEntry {
	return backlogEntry{sortKeyOf(a.order, &g.app.rankInput), g}
}

type classKey struct {
	kind    requestKind
	account *account
}

// A requestClass is the wants of one kind and account. If the first finds no room then
// none would, so they are set aside and taken up again together.
type requestClass struct {
	classKey
	queue  *account // Whose heads it shows in.
	groups *btree.BTreeG[backlogEntry]
	ready  bool
	head   backlogEntry
	// A requestClass that is set aside is indexed under the negative of what it lacks,
	// so that what an offer would do for is what covers the offer's negative.
	onFree, onRoom, onLimit entry[*requestClass]
}

// A backlog is the wants that may have a place.
type backlog struct {
	classes       map[classKey]*requestClass
	blockedOnRoom index[*requestClass]
	emptied       []*requestClass
}

func (l *backlog) add(g *requestGroup, a *account) {
	key := classKey{g.kind, a}
	class := l.classes[key]
	if class == nil {
		queue := cmp.Or(a.leaf, a)
		class = &requestClass{classKey: key, queue: queue, groups: btree.NewG(btreeDegree, backlogEntry.before), ready: true}
		class.onFree.value, class.onRoom.value, class.onLimit.value = class, class, class
		l.classes[key] = class
	}
	class.groups.ReplaceOrInsert(class.queue.entryFor(g))
	g.class = class
	class.updateHead()
}

func (l *backlog) remove(g *requestGroup) {
	class := g.class
	if class == nil {
		return
	}
	class.groups.Delete(class.queue.entryFor(g))
	g.class = nil
	class.updateHead()
	if class.groups.Len() == 0 {
		l.emptied = append(l.emptied, class)
	}
}

// prune drops the shapes that are empty. It is apart from remove because most
// wants are removed only to be added again.
func (l *backlog) prune() {
	for _, class := range l.emptied {
		if class.groups.Len() == 0 {
			class.leaveIndexes()
			delete(l.classes, class.classKey)
		}
	}
	l.emptied = l.emptied[:0]
}

// blockOnRoom sets sh aside until some node's room changes and is at least need.
func (l *backlog) blockOnRoom(class *requestClass, need resource.Amount) {
	class.block(&l.blockedOnRoom, &class.onRoom, need)
}

func (l *backlog) unblockForRoom(room resource.Amount) { unblock(&l.blockedOnRoom, room) }

// updateHead brings its queue up to date with a change to sh.
func (class *requestClass) updateHead() {
	var head backlogEntry
	if class.ready {
		head, _ = class.groups.Min()
	}
	if head == class.head {
		return
	}
	change := 0
	if class.head.group != nil {
		class.queue.heads.Delete(class.head)
		change--
	}
	if class.head = head; head.group != nil {
		class.queue.heads.ReplaceOrInsert(head)
		change++
	}
	for q := class.queue; q != nil && change != 0; q = q.parent {
		q.ready += change
	}
}

// blockOnFree sets sh aside until some node of p has one of its containers' size free.
func (class *requestClass) blockOnFree(p *pool) {
	class.block(&p.blockedOnFree, &class.onFree, class.kind.size)
}

// blockOnCeiling sets sh aside until a's ceiling allows it.
func (class *requestClass) blockOnCeiling(a *account) {
	class.block(&a.blockedOnCeiling, &class.onLimit, class.kind.total())
}

// blockOnMasterLimit sets sh aside until one of a's ApplicationMasters has gone.
func (class *requestClass) blockOnMasterLimit(a *account) {
	class.block(&a.blockedOnMasterLimit, &class.onLimit, resource.Amount{})
}

func (class *requestClass) block(in *index[*requestClass], e *entry[*requestClass], need resource.Amount) {
	class.ready = false
	class.updateHead()
	in.put(e, need.Times(-1))
}

func (class *requestClass) leaveIndexes() {
	class.onFree.leave()
	class.onRoom.leave()
	class.onLimit.leave()
}

func unblock(from *index[*requestClass], offer resource.Amount) {
	for e := from.first(offer.Times(-1)); e != nil; e = from.first(offer.Times(-1)) {
		class := e.value
		class.leaveIndexes()
		class.ready = true
		class.updateHead()
	}
}
