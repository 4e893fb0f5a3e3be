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
	switch {
	case j.Group != nil:
		return j.comparing(a, j.Group)
	case j.SortValues:
		return compareSortedKeys
	default:
		return nil
	}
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
		return func(key []byte) int { return j.Partition(j.keys.mustDecode(key), n) }
	case n == 1:
		return func([]byte) int { return 0 }
	case j.TotalOrder:
		// A boundary must not cut through a group.
		compare := orBytewise(j.order(a))
		if j.Group != nil {
			compare = j.grouping(a)
		}
		boundaries := t.branch.Reader.GetBoundaries()
		return func(key []byte) int {
			return sort.Search(len(boundaries), func(i int) bool { return compare(key, boundaries[i]) < 0 })
		}
	default:
		return func(key []byte) int {
			partition, _ := bits.Mul64(xxh3.Hash(key), uint64(n))
			return int(partition)
		}
	}
}

func orBytewise(compare runs.Compare) runs.Compare {
	if compare == nil {
		return bytes.Compare
	}
	return compare
}
