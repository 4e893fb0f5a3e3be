package scheduler

import (
	"cmp"

	"github.com/google/btree"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// A need is some containers of one size that must all have room at once.
type need struct {
	size  resource.Amount
	count int
	label string // Only nodes with it will do.
}

// total saturates, since a gang of the largest containers would overflow.
func (n need) total() resource.Amount {
	if n.count == 1 {
		return n.size
	}
	return resource.Amount{}.PlusAtMost(n.size, n.count)
}

// A kind is all that decides whether the cluster has a place for a container or a gang.
type kind struct {
	need
	master, closing bool
	task            need // What a master must leave room for.
}

// compare orders the kinds of one application by size.
func (k kind) compare(other kind) int {
	return cmp.Or(cmp.Compare(k.count, other.count), cmp.Compare(k.size.Memory, other.size.Memory), cmp.Compare(k.size.CPU, other.size.CPU))
}

// A ticket is a want's place in the line. It holds what the line is ordered by,
// so that a search does not have to visit the applications that it passes.
type ticket struct {
	precedence
	want *want
}

// before puts an application's larger wants first, since they are harder to fit.
func (t ticket) before(other ticket) bool {
	if t.number != other.number {
		return t.compare(other.precedence) < 0
	}
	return other.want.kind.compare(t.want.kind) < 0
}

func (a *account) ticketFor(w *want) ticket { return ticket{precedenceOf(a.order, &w.app.standing), w} }

type shapeKey struct {
	kind    kind
	account *account
}

// A shape is the wants of one kind and account. If the first finds no room then
// none would, so they are set aside and taken up again together.
type shape struct {
	shapeKey
	queue *account // Whose heads it shows in.
	wants *btree.BTreeG[ticket]
	ready bool
	shown ticket
	// A shape that is set aside is indexed under the negative of what it lacks,
	// so that what an offer would do for is what covers the offer's negative.
	lacksFree, lacksRoom, lacksLeave entry[*shape]
}

// A line is the wants that may have a place.
type line struct {
	shapes    map[shapeKey]*shape
	lacksRoom index[*shape]
	emptied   []*shape
}

func (l *line) add(w *want, a *account) {
	key := shapeKey{w.kind, a}
	sh := l.shapes[key]
	if sh == nil {
		queue := cmp.Or(a.leaf, a)
		sh = &shape{shapeKey: key, queue: queue, wants: btree.NewG(btreeDegree, ticket.before), ready: true}
		sh.lacksFree.value, sh.lacksRoom.value, sh.lacksLeave.value = sh, sh, sh
		l.shapes[key] = sh
	}
	sh.wants.ReplaceOrInsert(sh.queue.ticketFor(w))
	w.shape = sh
	sh.showHead()
}

func (l *line) remove(w *want) {
	sh := w.shape
	if sh == nil {
		return
	}
	sh.wants.Delete(sh.queue.ticketFor(w))
	w.shape = nil
	sh.showHead()
	if sh.wants.Len() == 0 {
		l.emptied = append(l.emptied, sh)
	}
}

// prune drops the shapes that are empty. It is apart from remove because most
// wants are removed only to be added again.
func (l *line) prune() {
	for _, sh := range l.emptied {
		if sh.wants.Len() == 0 {
			sh.stopWaiting()
			delete(l.shapes, sh.shapeKey)
		}
	}
	l.emptied = l.emptied[:0]
}

// awaitRoom sets sh aside until some node's room changes and is at least need.
func (l *line) awaitRoom(sh *shape, need resource.Amount) {
	sh.setAside(&l.lacksRoom, &sh.lacksRoom, need)
}

func (l *line) offerRoom(room resource.Amount) { takeUp(&l.lacksRoom, room) }

// showHead brings its queue up to date with a change to sh.
func (sh *shape) showHead() {
	var head ticket
	if sh.ready {
		head, _ = sh.wants.Min()
	}
	if head == sh.shown {
		return
	}
	change := 0
	if sh.shown.want != nil {
		sh.queue.heads.Delete(sh.shown)
		change--
	}
	if sh.shown = head; head.want != nil {
		sh.queue.heads.ReplaceOrInsert(head)
		change++
	}
	for q := sh.queue; q != nil && change != 0; q = q.parent {
		q.ready += change
	}
}

// awaitFree sets sh aside until some node of p has one of its containers' size free.
func (sh *shape) awaitFree(p *pool) { sh.setAside(&p.lacksFree, &sh.lacksFree, sh.kind.size) }

// awaitHeadroom sets sh aside until a's ceiling allows it.
func (sh *shape) awaitHeadroom(a *account) {
	sh.setAside(&a.lacksHeadroom, &sh.lacksLeave, sh.kind.total())
}

// awaitTurn sets sh aside until one of a's ApplicationMasters has gone.
func (sh *shape) awaitTurn(a *account) { sh.setAside(&a.lacksTurn, &sh.lacksLeave, resource.Amount{}) }

func (sh *shape) setAside(in *index[*shape], e *entry[*shape], need resource.Amount) {
	sh.ready = false
	sh.showHead()
	in.put(e, need.Times(-1))
}

func (sh *shape) stopWaiting() {
	sh.lacksFree.leave()
	sh.lacksRoom.leave()
	sh.lacksLeave.leave()
}

func takeUp(from *index[*shape], offer resource.Amount) {
	for e := from.first(offer.Times(-1)); e != nil; e = from.first(offer.Times(-1)) {
		sh := e.value
		sh.stopWaiting()
		sh.ready = true
		sh.showHead()
	}
}
