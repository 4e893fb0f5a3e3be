package scheduler

import (
	"cmp"
	"iter"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// An index finds the values whose amount covers a given one, in logarithmic time
// however memory and CPU are spread among them. It is a treap ordered by memory,
// in which each entry knows the most CPU below it.
type index[V any] struct{ root *entry[V] }

// An entry is a value's place in at most one index.
type entry[V any] struct {
	value V
	// serial is unique in the index. It breaks ties and, hashed, balances the tree.
	serial uint64

	in          *index[V]
	amount      resource.Amount
	mostCPU     int64
	left, right *entry[V]
}

// put enters e under amount, taking it from wherever it was.
func (x *index[V]) put(e *entry[V], amount resource.Amount) {
	if e.in == x && e.amount == amount {
		return
	}
	e.leave()
	e.in, e.amount = x, amount
	x.root = x.root.insert(e)
}

func (e *entry[V]) leave() {
	if e.in != nil {
		e.in.root = e.in.root.remove(e)
		e.in, e.left, e.right = nil, nil, nil
	}
}

// covering yields the entries with at least need, those with most memory first.
// The index must not change meanwhile.
func (x *index[V]) covering(need resource.Amount) iter.Seq[*entry[V]] {
	return func(yield func(*entry[V]) bool) { x.root.visit(need, yield) }
}

// first returns the first that [index.covering] would yield, or nil.
func (x *index[V]) first(need resource.Amount) *entry[V] {
	for e := range x.covering(need) {
		return e
	}
	return nil
}

func (e *entry[V]) visit(need resource.Amount, yield func(*entry[V]) bool) (more bool) {
	if e == nil || e.mostCPU < need.CPU {
		return true
	}
	return e.left.visit(need, yield) &&
		e.amount.Memory >= need.Memory &&
		(e.amount.CPU < need.CPU || yield(e)) &&
		e.right.visit(need, yield)
}

func (e *entry[V]) before(other *entry[V]) bool {
	return cmp.Or(cmp.Compare(other.amount.Memory, e.amount.Memory), cmp.Compare(e.serial, other.serial)) < 0
}

// rank scrambles the serial with the finalizer of SplitMix64.
func (e *entry[V]) rank() uint64 {
	z := (e.serial ^ e.serial>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func (e *entry[V]) refresh() *entry[V] {
	e.mostCPU = e.amount.CPU
	if e.left != nil {
		e.mostCPU = max(e.mostCPU, e.left.mostCPU)
	}
	if e.right != nil {
		e.mostCPU = max(e.mostCPU, e.right.mostCPU)
	}
	return e
}

func (e *entry[V]) insert(added *entry[V]) *entry[V] {
	switch {
	case e == nil || added.rank() > e.rank():
		added.left, added.right = e.split(added)
		return added.refresh()
	case added.before(e):
		e.left = e.left.insert(added)
	default:
		e.right = e.right.insert(added)
	}
	return e.refresh()
}

func (e *entry[V]) split(at *entry[V]) (left, right *entry[V]) {
	switch {
	case e == nil:
		return nil, nil
	case e.before(at):
		e.right, right = e.right.split(at)
		return e.refresh(), right
	default:
		left, e.left = e.left.split(at)
		return left, e.refresh()
	}
}

func (e *entry[V]) remove(gone *entry[V]) *entry[V] {
	switch {
	case e == gone:
		return e.left.join(e.right)
	case gone.before(e):
		e.left = e.left.remove(gone)
	default:
		e.right = e.right.remove(gone)
	}
	return e.refresh()
}

func (e *entry[V]) join(right *entry[V]) *entry[V] {
	switch {
	case e == nil:
		return right
	case right == nil:
		return e
	case e.rank() > right.rank():
		e.right = e.right.join(right)
		return e.refresh()
	default:
		right.left = e.join(right.left)
		return right.refresh()
	}
}
