// Package fitindex finds the values whose amount of resources covers a given one.
package fitindex

import (
	"iter"

	"github.com/heddle/heddle/internal/cluster/resource"
)

// An Index finds the values whose amount covers a given one, however the
// resources are spread among them. Values of one amount share a bucket, so the cost
// grows only with the logarithm of the number of different amounts, and a cluster
// has few kinds of node and of container.
type Index[V any] struct{ root *bucket[V] }

// A bucket is a node of a treap that is ordered by [Precedes]. It knows
// the most of each resource at or below it, so a search skips subtrees that are too small.
type bucket[V any] struct {
	amount      resource.Amount
	most        resource.Amount
	rank        uint64
	left, right *bucket[V]
	// ring heads the entries, which are in order of arrival.
	ring Entry[V]
}

// An Entry is a value's place in at most one index.
type Entry[V any] struct {
	Value      V
	in         *Index[V]
	amount     resource.Amount
	prev, next *Entry[V]
}

// Put enters e under amount, taking it from wherever it was.
func (x *Index[V]) Put(e *Entry[V], amount resource.Amount) {
	if e.in == x && e.amount == amount {
		return
	}
	e.Leave()
	ring := &x.bucketOf(amount).ring
	e.in, e.amount, e.prev, e.next = x, amount, ring.prev, ring
	e.prev.next, ring.prev = e, e
}

// Amount is what e was last entered under.
func (e *Entry[V]) Amount() resource.Amount { return e.amount }

// IsIndexed reports whether e is in an index.
func (e *Entry[V]) IsIndexed() bool { return e.in != nil }

// IsEmpty reports whether the index has no entry.
func (x *Index[V]) IsEmpty() bool { return x.root == nil }

// Most is the most of each resource that any entry has. The index must not be empty.
func (x *Index[V]) Most() resource.Amount { return x.root.most }

// Leave takes e out of its index, if it is in one.
func (e *Entry[V]) Leave() {
	if e.in == nil {
		return
	}
	if e.prev == e.next {
		e.in.root = e.in.root.remove(e.amount)
	}
	e.prev.next, e.next.prev = e.next, e.prev
	e.in, e.prev, e.next = nil, nil, nil
}

// Covering yields the entries with at least need, in the order of [Precedes].
// The index must not change meanwhile.
func (x *Index[V]) Covering(need resource.Amount) iter.Seq[*Entry[V]] {
	return func(yield func(*Entry[V]) bool) { x.root.visit(need, yield) }
}

// First returns the first that [Index.Covering] would yield, or nil.
func (x *Index[V]) First(need resource.Amount) *Entry[V] {
	for e := range x.Covering(need) {
		return e
	}
	return nil
}

func (x *Index[V]) bucketOf(amount resource.Amount) *bucket[V] {
	for b := x.root; b != nil; {
		switch {
		case amount == b.amount:
			return b
		case Precedes(amount, b.amount):
			b = b.left
		default:
			b = b.right
		}
	}
	b := &bucket[V]{amount: amount, rank: amount.Hash()}
	b.ring.prev, b.ring.next = &b.ring, &b.ring
	left, right := x.root.split(amount)
	x.root = left.join(b.refresh()).join(right)
	return b
}

// Precedes is the order of an index: the fewest GPUs first, so that a search uses up
// no more of them than it must, and then the most memory and the most CPU.
func Precedes(a, b resource.Amount) bool {
	if a.GPUs != b.GPUs {
		return a.GPUs < b.GPUs
	}
	return a.Compare(b) > 0
}

func (b *bucket[V]) visit(need resource.Amount, yield func(*Entry[V]) bool) (more bool) {
	if b == nil || !need.Fits(b.most) {
		return true
	}
	if !b.left.visit(need, yield) {
		return false
	}
	for e := b.ring.next; e != &b.ring && need.Fits(b.amount); e = e.next {
		if !yield(e) {
			return false
		}
	}
	return b.right.visit(need, yield)
}

func (b *bucket[V]) refresh() *bucket[V] {
	b.most = b.amount
	if b.left != nil {
		b.most = b.most.Max(b.left.most)
	}
	if b.right != nil {
		b.most = b.most.Max(b.right.most)
	}
	return b
}

func (b *bucket[V]) split(at resource.Amount) (left, right *bucket[V]) {
	switch {
	case b == nil:
		return nil, nil
	case Precedes(b.amount, at):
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
	case Precedes(amount, b.amount):
		b.left = b.left.remove(amount)
	default:
		b.right = b.right.remove(amount)
	}
	return b.refresh()
}
