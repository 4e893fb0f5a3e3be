package mapreduce

import "iter"

// An Either is a value from one side of a join. A key's left values come before
// its right ones, and [Sides] parts them.
type Either[L, R any] struct {
	isRight bool
	left    L
	right   R
}

func asLeft[L, R any](value L) Either[L, R]  { return Either[L, R]{left: value} }
func asRight[L, R any](value R) Either[L, R] { return Either[L, R]{isRight: true, right: value} }

func (Either[L, R]) needsSorting() {}

func needsSorting[V any]() bool {
	_, needs := any((*V)(nil)).(interface{ needsSorting() })
	return needs
}

// Sides parts the values of one key of a join. Those of the left are held in
// memory, so that should be the side with few for a key. Those of the right can
// be ranged over once. Either side may have none.
func Sides[L, R any](values iter.Seq[Either[L, R]]) (left []L, right iter.Seq[R]) {
	var first Either[L, R]
	for first = range values {
		if first.isRight {
			break
		}
		left = append(left, first.left)
	}
	started := false
	return left, func(yield func(R) bool) {
		if started {
			panic("the right side of a join can be ranged over only once: make it the outer loop")
		}
		started = true
		if !first.isRight || !yield(first.right) {
			return
		}
		// A key's values go on from where the last loop left them.
		for value := range values {
			if !value.isRight {
				panic("a left value of a join came after a right one: with Group, the keys of the left must sort first in their group")
			}
			if !yield(value.right) {
				return
			}
		}
	}
}
