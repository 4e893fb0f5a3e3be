package mapreduce

import (
	"bytes"
	"math/bits"
	"sort"

	"github.com/zeebo/xxh3"

	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/task"
)

// order sorts encoded keys. It tells different keys apart, so that equal ones
// are neighbours whatever Order ties.
func (j *typedJob[K, V]) order(a *task.Attempt) runs.Compare {
	if j.Order == nil {
		return nil
	}
	compare := j.comparing(a, j.Order)
	return func(x, y []byte) int {
		if c := compare(x, y); c != 0 {
			return c
		}
		return bytes.Compare(x, y)
	}
}

func (j *typedJob[K, V]) grouping(a *task.Attempt) runs.Compare {
	if j.Group == nil {
		return nil
	}
	return j.comparing(a, j.Group)
}

// comparing has a guard of its own, since the shuffle merges on other
// goroutines than the task's.
func (j *typedJob[K, V]) comparing(a *task.Attempt, compare func(a, b K) int) runs.Compare {
	return func(x, y []byte) (c int) {
		if a.Stopped() {
			return 0
		}
		if err := task.Guard(func() error {
			c = compare(j.keys.mustDecode(x), j.keys.mustDecode(y))
			return nil
		}); err != nil {
			a.Fail(err)
		}
		return c
	}
}

// partitioner places encoded keys.
func (j *typedJob[K, V]) partitioner(t *Task) func(key []byte) int {
	a, n := t.attempt, int(t.branch.Reader.GetTasks())
	switch {
	case j.Partition != nil:
		keys := j.keys.private()
		return func(key []byte) int { return j.Partition(keys.mustDecode(key), n) }
	case n == 1:
		return func([]byte) int { return 0 }
	case !j.TotalOrder:
		return hashPartitioner(n)
	case j.Group != nil:
		// A boundary must not cut through a group.
		return rangePartitioner(t.branch.Reader.GetBoundaries(), j.grouping(a))
	default:
		return rangePartitioner(t.branch.Reader.GetBoundaries(), j.order(a))
	}
}

// hashPartitioner is not inlined, since the compiler would then inline nothing into
// the function that it returns.
//
//go:noinline
func hashPartitioner(n int) func(key []byte) int {
	return func(key []byte) int {
		partition, _ := bits.Mul64(xxh3.Hash(key), uint64(n))
		return int(partition)
	}
}

// rangePartitioner counts the boundaries that are no greater than a key.
func rangePartitioner(boundaries [][]byte, compare runs.Compare) func(key []byte) int {
	search := func(key []byte) int {
		compare := orBytewise(compare)
		return sort.Search(len(boundaries), func(i int) bool { return compare(key, boundaries[i]) < 0 })
	}
	if compare != nil || len(boundaries) == 0 {
		return search
	}
	prefixes := make([]runs.Prefix, len(boundaries))
	for i, boundary := range boundaries {
		prefixes[i] = runs.PrefixOf(boundary)
	}
	// A branch on each comparison would be mispredicted half the time.
	return func(key []byte) int {
		prefix, at := runs.PrefixOf(key), 0
		for n := len(prefixes); n > 1; n -= n / 2 {
			_, less := bits.Sub64(uint64(prefix), uint64(prefixes[at+n/2]), 0)
			at += n / 2 &^ -int(less)
		}
		if prefix == prefixes[at] {
			return search(key)
		}
		_, less := bits.Sub64(uint64(prefix), uint64(prefixes[at]), 0)
		return at + 1 - int(less)
	}
}

func orBytewise(compare runs.Compare) runs.Compare {
	if compare == nil {
		return bytes.Compare
	}
	return compare
}
