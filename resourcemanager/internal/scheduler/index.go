package scheduler

import (
	"cmp"
	"iter"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// An index finds the values whose amount covers a given one, however memory and
// CPU are spread among them. Values of one amount share a bucket, so the cost
// grows only with the logarithm of the number of different amounts, and a cluster
// has few kinds of node and of container.
type index[V any] struct{ root *bucket[V] }

// A bucket is a node of a treap that is ordered by memory, most first. It knows
// the most CPU at or below it.
type bucket[V any] struct {
	amount      resource.Amount
	mostCPU     int64
	rank        uint64
	left, right *bucket[V]
	// ring heads the entries, which are in order of arrival.
	ring entry[V]
}

// An entry is a value's place in at most one index.
type entry[V any] struct {
	value      V
	in         *index[V]
	amount     resource.Amount
	prev, next *entry[V]
}

// put enters e under amount, taking it from wherever it was.
func (x *index[V]) put(e *entry[V], amount resource.Amount) {
	if e.in == x && e.amount == amount {
		return
	}
	e.leave()
	ring := &x.bucketOf(amount).ring
	e.in, e.amount, e.prev, e.next = x, amount, ring.prev, ring
	e.prev.next, ring.prev = e, e
}

func (e *entry[V]) leave() {
	if e.in == nil {
		return
	}
	if e.prev == e.next {
		e.in.root = e.in.root.remove(e.amount)
	}
	e.prev.next, e.next.prev = e.next, e.prev
	e.in, e.prev, e.next = nil, nil, nil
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

func (x *index[V]) bucketOf(amount resource.Amount) *bucket[V] {
	for b := x.root; b != nil; {
		switch {
		case amount == b.amount:
			return b
		case precedes(amount, b.amount):
			b = b.left
		default:
			b = b.right
		}
	}
	b := &bucket[V]{amount: amount, rank: scramble(scramble(uint64(amount.Memory)) + uint64(amount.CPU))}
	b.ring.prev, b.ring.next = &b.ring, &b.ring
	left, right := x.root.split(amount)
	x.root = left.join(b.refresh()).join(right)
	return b
}

func precedes(a, b resource.Amount) bool {
	return cmp.Or(cmp.Compare(a.Memory, b.Memory), cmp.Compare(a.CPU, b.CPU)) > 0
}

// scramble is the finalizer of SplitMix64. It balances the treap with no randomness.
func scramble(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func (b *bucket[V]) visit(need resource.Amount, yield func(*entry[V]) bool) (more bool) {
	if b == nil || b.mostCPU < need.CPU {
		return true
	}
	if !b.left.visit(need, yield) || b.amount.Memory < need.Memory {
		return false
	}
	for e := b.ring.next; e != &b.ring && b.amount.CPU >= need.CPU; e = e.next {
		if !yield(e) {
			return false
		}
	}
	return b.right.visit(need, yield)
}

func (b *bucket[V]) refresh() *bucket[V] {
	b.mostCPU = b.amount.CPU
	if b.left != nil {
		b.mostCPU = max(b.mostCPU, b.left.mostCPU)
	}
	if b.right != nil {
		b.mostCPU = max(b.mostCPU, b.right.mostCPU)
	}
	return b
}

func (b *bucket[V]) split(at resource.Amount) (left, right *bucket[V]) {
	switch {
	case b == nil:
		return nil, nil
	case precedes(b.amount, at):
		b.right, right = b.right.split(at)
		return b.refresh(), right
	default:
		left, b.left = b.left.split(at)
		return left, b.refresh()
	}
}

func (b *bucket[V]) join(right *bucket[V]) *bucket[V] {
	switch {
	case b == nil:
		return right
	case right == nil:
		return b
	case b.rank > right.rank:
		b.right = b.right.join(right)
		return b.refresh()
	default:
		right.left = b.join(right.left)
		return right.refresh()
	}
}

func (b *bucket[V]) remove(amount resource.Amount) *bucket[V] {
	switch {
	case amount == b.amount:
		return b.left.join(b.right)
	case precedes(amount, b.amount):
		b.left = b.left.remove(amount)
	default:
		b.right = b.right.remove(amount)
	}
	return b.refresh()
}
