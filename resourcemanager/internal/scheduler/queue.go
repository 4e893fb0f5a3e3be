package scheduler

import (
	"cmp"

	"github.com/google/btree"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// An order is a queue's policy: it is negative if a goes before b, and zero only
// if they are the same.
type order func(a, b *application) int

// fairOrder is dominant-resource fairness within each priority. Between equal
// shares, whoever has had less time goes first.
func fairOrder(a, b *application) int {
	switch {
	case a.Closing && !b.Closing:
		return -1
	case b.Closing && !a.Closing:
		return 1
	default:
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.share, b.share), cmp.Compare(a.servedThen, b.servedThen), cmp.Compare(a.Number, b.Number))
	}
}

// A kind is all that decides whether the cluster has a place for a container.
type kind struct {
	size   resource.Amount
	master bool
	task   resource.Amount // What a master must leave room for.
}

// A shape is the wants of one kind. If the first finds no room then none would,
// so they are set aside and taken up again together.
type shape struct {
	kind  kind
	wants *btree.BTreeG[*want]
	ready bool
	shown *want // Its entry in the queue's heads.
	// A shape that is set aside is indexed under the negative of what it lacks,
	// so that what an offer would do for is what covers the offer's negative.
	lacksFree, lacksRoom entry[*shape]
}

// A queue decides whose turn it is among the wants that may have a place.
type queue struct {
	order  order
	shapes map[kind]*shape
	// heads has the first want of each ready shape.
	heads                *btree.BTreeG[*want]
	lacksFree, lacksRoom index[*shape]
	emptied              []*shape
}

func newQueue(order order) *queue {
	q := &queue{order: order, shapes: map[kind]*shape{}}
	q.heads = btree.NewG(btreeDegree, q.before)
	return q
}

// before puts an application's larger wants first, since they are harder to fit.
func (q *queue) before(a, b *want) bool {
	if a.app != b.app {
		return q.order(a.app, b.app) < 0
	}
	return cmp.Or(cmp.Compare(b.kind.size.Memory, a.kind.size.Memory), cmp.Compare(b.kind.size.CPU, a.kind.size.CPU)) < 0
}

// next returns the want whose turn it is, or nil.
func (q *queue) next() *want {
	w, _ := q.heads.Min()
	return w
}

func (q *queue) add(w *want) {
	sh := q.shapes[w.kind]
	if sh == nil {
		sh = &shape{kind: w.kind, wants: btree.NewG(btreeDegree, q.before), ready: true}
		sh.lacksFree.value, sh.lacksRoom.value = sh, sh
		q.shapes[w.kind] = sh
	}
	sh.wants.ReplaceOrInsert(w)
	w.shape = sh
	q.showHead(sh)
}

func (q *queue) remove(w *want) {
	sh := w.shape
	if sh == nil {
		return
	}
	sh.wants.Delete(w)
	w.shape = nil
	q.showHead(sh)
	if sh.wants.Len() == 0 {
		q.emptied = append(q.emptied, sh)
	}
}

// prune drops the shapes that are empty. It is apart from remove because most
// wants are removed only to be added again.
func (q *queue) prune() {
	for _, sh := range q.emptied {
		if sh.wants.Len() == 0 {
			sh.lacksFree.leave()
			sh.lacksRoom.leave()
			delete(q.shapes, sh.kind)
		}
	}
	q.emptied = q.emptied[:0]
}

// showHead brings heads up to date with a change to sh.
func (q *queue) showHead(sh *shape) {
	var head *want
	if sh.ready {
		head, _ = sh.wants.Min()
	}
	if head == sh.shown {
		return
	}
	if sh.shown != nil {
		q.heads.Delete(sh.shown)
	}
	if sh.shown = head; head != nil {
		q.heads.ReplaceOrInsert(head)
	}
}

// awaitFree sets sh aside until some node has its size free.
func (q *queue) awaitFree(sh *shape) { q.setAside(sh, &q.lacksFree, &sh.lacksFree, sh.kind.size) }

// awaitRoom sets sh aside until some node's room changes and is at least need.
func (q *queue) awaitRoom(sh *shape, need resource.Amount) {
	q.setAside(sh, &q.lacksRoom, &sh.lacksRoom, need)
}

func (q *queue) setAside(sh *shape, in *index[*shape], e *entry[*shape], need resource.Amount) {
	sh.ready = false
	q.showHead(sh)
	in.put(e, need.Times(-1))
}

func (q *queue) offerFree(free resource.Amount) { q.takeUp(&q.lacksFree, free) }
func (q *queue) offerRoom(room resource.Amount) { q.takeUp(&q.lacksRoom, room) }

func (q *queue) takeUp(from *index[*shape], offer resource.Amount) {
	for {
		e := from.first(offer.Times(-1))
		if e == nil {
			return
		}
		sh := e.value
		sh.lacksFree.leave()
		sh.lacksRoom.leave()
		sh.ready = true
		q.showHead(sh)
	}
}
