package mapreduce

import (
	"iter"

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

// Sides parts the values of one key of a join. Those of the left are held in
// memory, so that should be the side with few for a key. Those of the right can
// be ranged over once. Either side may have none.
func Sides[L, R any](values iter.Seq[Either[L, R]]) (left []L, right iter.Seq[R]) {
	// One struct is one allocation, where each variable that closures share would be its own.
	var s struct {
		left     []L
		sole     [1]L // backs left, as most keys have one value there
		first    R
		hasRight bool
		yield    func(R) bool // once the right side is ranged over
	}
	visit := func(value Either[L, R]) bool {
		switch onRight := s.yield != nil; {
		case onRight && bool(value.isRight):
			return s.yield(value.right)
		case onRight:
			panic("a left value of a join came after a right one: with Group, the keys of the left must sort first in their group")
		case bool(value.isRight):
			s.first, s.hasRight = value.right, true
			return false
		case s.left == nil:
			s.left = s.sole[:0]
		}
		s.left = append(s.left, value.left)
		return true
	}
	values(visit)
	return s.left, func(yield func(R) bool) {
		if s.yield != nil {
			panic("the right side of a join can be ranged over only once: make it the outer loop")
		}
		s.yield = yield
		if s.hasRight && yield(s.first) {
			// A key's values go on from where the last loop left them.
			values(visit)
		}
	}
}
