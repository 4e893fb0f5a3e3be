package sorter

import (
	"reflect"
	"unsafe"
)

// minSlots is small enough to cost a tiny task nothing, and leaves room for a batch.
const minSlots = 4 * tableBatch

// A slotSpace provides a table's slots as it doubles from minSlots or so to its
// full size. Doubling needs the old and the new slots at once, so every other
// size borrows the sorter's buffer, which is empty until the first flush.
type slotSpace[V any] struct {
	regions  [2][]slot[V] // its own and the borrowed one; nil if too small, and the heap has to do
	full     int
	halvings int // of full, to give the present size
}

func newSlotSpace[V any](own, borrowed []byte) slotSpace[V] {
	size := int(unsafe.Sizeof(slot[V]{}))
	s := slotSpace[V]{full: len(own) / size}
	if s.full < minSlots {
		s.full = minSlots
	} else {
		s.regions = [2][]slot[V]{view[slot[V]](own), view[slot[V]](borrowed)}
	}
	for s.full>>s.halvings >= minSlots {
		s.halvings++
	}
	return s
}

// next returns empty slots, twice as many as before.
func (s *slotSpace[V]) next() []slot[V] {
	s.halvings--
	n := s.full >> s.halvings
	region := s.regions[s.halvings%2]
	if region == nil {
		return make([]slot[V], n)
	}
	clear(region[:n])
	return region[:n]
}

// last returns empty slots of the full size.
func (s *slotSpace[V]) last() []slot[V] {
	s.halvings = 1
	return s.next()
}

func (s *slotSpace[V]) exhausted() bool { return s.halvings == 0 }

func (s *slotSpace[V]) borrowing() bool { return s.halvings%2 == 1 && s.regions[1] != nil }

// capacity is how many of the present slots may be filled. Every probe past the
// first is a mispredicted branch, so a table that can still grow stays sparse.
func (s *slotSpace[V]) capacity() int {
	n := s.full >> s.halvings
	if s.exhausted() {
		return n - n/4
	}
	return n / 2
}

// HasPointers reports whether values of a type refer to memory outside themselves.
func HasPointers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return HasPointers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if HasPointers(field.Type) {
				return true
			}
		}
		return false
	default:
		return t.Kind() > reflect.Complex128 // the last of the numeric kinds
	}
}
