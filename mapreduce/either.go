package mapreduce

import (
	"iter"
	"reflect"
	"sync"

	"github.com/heddle/heddle/internal/mr/engine/ordered"
)

// An Either is a value from one side of a join. A key's left values come before
// its right ones, and [Sides] parts them.
type Either[L, R any] struct {
	isRight ordered.Choice
	left    L
	right   R
}

func (Either[L, R]) needsSorting() {}

func needsSorting[V any]() bool {
	_, needs := any((*V)(nil)).(interface{ needsSorting() })
	return needs
}

// isEither tells an Either from a struct that embeds one.
func isEither[V any]() bool {
	return needsSorting[V]() && reflect.TypeFor[V]().Field(0).Type == reflect.TypeFor[ordered.Choice]()
}

// Sides parts the values of one key of a join. Those of the left are held in
// memory, so that should be the side with few for a key. Those of the right can
// be ranged over once. Either side may have none.
func Sides[L, R any](values iter.Seq[Either[L, R]]) (left []L, right iter.Seq[R]) {
	s := call(readLeft[L, R], values)
	return s.left, func(yield func(R) bool) {
		if s == nil {
			panic("the right side of a join can be ranged over only once: make it the outer loop")
		}
		reader := s
		s = nil
		reader.readRight(values, yield)
	}
}

// call lets Sides be inlined, which keeps its closure off the heap: the compiler counts
// the call of a parameter as cheap.
func call[T, U any](f func(T) U, argument T) U { return f(argument) }

// A sideReader reads the values of one key.
type sideReader[L, R any] struct {
	visit    func(Either[L, R]) bool
	left     []L
	first    R
	hasRight bool
	yield    func(R) bool // once the right side is ranged over
}

// spareSideReaders saves each key two allocations. A process reduces one join at a
// time, so they are nearly always of the type that is wanted.
var spareSideReaders sync.Pool

func newSideReader[L, R any]() *sideReader[L, R] {
	s := new(sideReader[L, R])
	s.visit = func(value Either[L, R]) bool {
		switch onRight := s.yield != nil; {
		case onRight && bool(value.isRight):
			return s.yield(value.right)
		case onRight:
			panic("a left value of a join came after a right one: with Group, the keys of the left must sort first in their group")
		case bool(value.isRight):
			s.first, s.hasRight = value.right, true
			return false
		}
		s.left = append(s.left, value.left)
		return true
	}
	return s
}

// readLeft stops at the first right value.
func readLeft[L, R any](values iter.Seq[Either[L, R]]) *sideReader[L, R] {
	s, ok := spareSideReaders.Get().(*sideReader[L, R])
	if !ok {
		s = newSideReader[L, R]()
	}
	values(s.visit)
	return s
}

// readRight ends the use of s.
func (s *sideReader[L, R]) readRight(values iter.Seq[Either[L, R]], yield func(R) bool) {
	s.yield = yield
	if s.hasRight && yield(s.first) {
		// A key's values go on from where the last loop left them.
		values(s.visit)
	}
	*s = sideReader[L, R]{visit: s.visit}
	spareSideReaders.Put(s)
}
