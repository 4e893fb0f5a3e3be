package mapreduce

import (
	"cmp"
	"unsafe"

	"github.com/heddle/heddle/internal/mr/engine/merge"
	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/sorter"
	"github.com/heddle/heddle/internal/mr/task"
)

// collector returns the emit of a map whose output is sorted. Values that hold
// no pointers are folded as they come. Others could grow without bound, so they
// stay encoded in the sort buffer and are folded as it is written.
func (j *typedJob[K, V]) collector(t *Task) (emit func(K, V), err error) {
	if j.SortValues {
		return j.valueSortingCollector(t)
	}
	if j.sortsSides {
		return j.sideSortingCollector(t)
	}
	if j.Combine != nil && j.values.flat {
		return j.foldingCollector(t)
	}
	a := t.attempt
	s, err := t.branch.NewSorter(j.order(a), j.combiner(t))
	if err != nil {
		return nil, err
	}
	partition := j.partitioner(t)
	var keyScratch, valueScratch []byte
	return func(k K, v V) {
		key, value := j.keys.view(&keyScratch, &k), []byte(nil)
		if !j.values.empty {
			value = j.values.view(&valueScratch, &v)
		}
		a.Progress()
		if err := s.Add(partition(key), key, value); err != nil {
			a.Fail(err)
		}
	}, nil
}

// A job's own package compiles the adders, and can inline into them only what a package
// that it imports has inlined before.
var _ = sorter.Adder[[]byte, int64]

func (j *typedJob[K, V]) foldingCollector(t *Task) (emit func(K, V), err error) {
	a := t.attempt
	table, err := task.NewTable(t.branch, j.order(a), sorter.Folding[V]{
		Fold: j.Combine, Append: func(dst []byte, v V) []byte { return j.values.append(dst, &v) }, Partition: j.partitioner(t),
		Advanced: a.Advanced(), Fail: a.Fail,
	})
	if err != nil {
		return nil, err
	}
	add := sorter.Adder[[]byte](table)
	if j.KeyCodec == nil {
		switch direct := any(&emit).(type) {
		case *func([]byte, V):
			*direct = add
			return emit, nil
		case *func(string, V):
			*direct = sorter.Adder[string](table)
			return emit, nil
		}
	}
	var key []byte
	return func(k K, v V) {
		key = j.keys.append(key[:0], &k)
		add(key, v)
	}, nil
}

// report takes the outcome of an emit, which has no way to return it. The task's
// loop ends at its next record. It is too large to be inlined, so the emits that
// take a few nanoseconds spell it out.
func report(a *task.Attempt, err error) {
	if err != nil {
		a.Fail(err)
	}
	a.Progress()
}

func (j *typedJob[K, V]) combiner(t *Task) sorter.Combiner {
	if j.Combine == nil {
		return nil
	}
	return func(records runs.Iterator, emit func(key, value []byte) error) error {
		g := &groups[K, V]{attempt: t.attempt, records: merge.NewGroups(records, nil), values: j.values.private()}
		var scratch []byte
		for key, more := g.records.NextGroup(); more; key, more = g.records.NextGroup() {
			sum := g.foldValues(j.Combine)
			value := j.values.view(&scratch, &sum)
			if err := cmp.Or(t.attempt.Err(), emit(key, value)); err != nil {
				return err
			}
		}
		return nil
	}
}

// stringBytes returns the bytes of s, which must not be changed.
func stringBytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
