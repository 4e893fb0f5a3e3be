package mapreduce

import (
	"bytes"
	"iter"

	"github.com/heddle/heddle/internal/mr/engine/merge"
	"github.com/heddle/heddle/internal/mr/task"
)

func sinkOf[K, V, OutK, OutV any](output Output[OutK, OutV], reduce func(*Task, *groups[K, V], func(OutK, OutV)) error) Sink[K, V] {
	return Sink[K, V]{
		invalid: output.check(),
		run: func(t *Task, groups *groups[K, V]) error {
			return output.write(t, task.ReduceOutputRecords, func(emit func(OutK, OutV)) error { return reduce(t, groups, emit) })
		},
	}
}

func (j *typedJob[K, V]) reduce(t *Task) error {
	a := t.attempt
	t.reducing, a.SpellKey = true, j.spellKey
	records, err := a.Gather(j.order(a), j.grouping(a))
	if err != nil {
		return err
	}
	if j.SortValues && j.Group == nil {
		records.ByPrefix(sortedKeyLength)
	} else if j.sortsSides && j.Group == nil {
		records.ByPrefix(lengthWithoutSide)
	}
	if j.sortsSides {
		records.CountPacked()
	}
	return j.Sink.run(t, &groups[K, V]{
		attempt: a, records: records, keys: j.keys.private(), values: j.values.private(), sorted: j.SortValues, packed: j.sortsSides,
	})
}

// spellKey is given a key that may be cut short, which its codec may not survive.
func (j *typedJob[K, V]) spellKey(key []byte) []byte {
	text := key
	_ = task.Guard(func() error {
		text = textAppender[K](" ")(nil, j.keys.mustDecode(key))
		return nil
	})
	return text
}

// groups decodes sorted records. Its loops end early if the attempt stops.
type groups[K, V any] struct {
	attempt *task.Attempt
	records *merge.Groups
	keys    *coder[K]
	values  *coder[V]
	// sorted says that each value lies within its record's key.
	sorted bool
	// packed says that a record may have several values. Those of pack have been read up to unpacked.
	packed   bool
	pack     []byte
	unpacked int
	// started says that all has been called, and spent that the current group
	// has no more values.
	started, spent bool
}

// going passes on whether there is more, unless the attempt has stopped. A
// failure to read stops it at once, before the job's code can take the short
// input for a fault of its own.
func (g *groups[K, V]) going(more bool) bool {
	if !more {
		if err := g.records.Err(); err != nil {
			g.attempt.Fail(err)
		}
		return false
	}
	g.attempt.Progress()
	return !g.attempt.Stopped()
}

func (g *groups[K, V]) all(yield func(K, iter.Seq[V]) bool) {
	if g.started {
		panic("a task's groups can be ranged over only once")
	}
	g.started = true
	values := g.eachValue
	if g.packed {
		values = g.eachPackedValue
	}
	for key, more := g.records.NextGroup(); g.going(more); key, more = g.records.NextGroup() {
		g.spent, g.unpacked = false, len(g.pack)
		if !yield(g.keys.mustDecode(key), values) {
			return
		}
	}
}

const valuesSpent = "a key's values can be ranged over only once: collect them to read them again"

func (g *groups[K, V]) eachValue(yield func(V) bool) {
	if g.spent {
		panic(valuesSpent)
	}
	for {
		key, encoded, more := g.records.Next()
		// This is going, without its call for each record.
		if (!more || g.attempt.Stopped()) && !g.going(more) {
			break
		}
		g.attempt.Progress()
		var value V
		g.values.decodeInto(&value, g.encodedValue(key, encoded))
		if !yield(value) {
			return
		}
	}
	g.spent = true
}

func (g *groups[K, V]) encodedValue(key, value []byte) []byte {
	if g.sorted {
		return key[sortedKeyLength(key):]
	}
	return value
}

// copy emits every pair, each with its own key.
func (g *groups[K, V]) copy(emit func(K, V)) {
	for _, more := g.records.NextGroup(); g.going(more); _, more = g.records.NextGroup() {
		for key, value, more := g.records.Next(); more; key, value, more = g.records.Next() {
			var k K
			var v V
			g.keys.decodeInto(&k, key)
			if !g.values.empty {
				g.values.decodeInto(&v, g.encodedValue(key, value))
			}
			emit(k, v)
		}
	}
}

func (g *groups[K, V]) fold(combine func(a, b V) V, emit func(K, V)) {
	for key, more := g.records.NextGroup(); g.going(more); key, more = g.records.NextGroup() {
		emit(g.keys.mustDecode(key), g.foldValues(combine))
	}
}

// foldValues folds the values of a group that has just begun.
func (g *groups[K, V]) foldValues(combine func(a, b V) V) V {
	_, first, _ := g.records.Next()
	sum := g.ownValue(first)
	for _, value, more := g.records.Next(); more; _, value, more = g.records.Next() {
		sum = combine(sum, g.ownValue(value))
	}
	return sum
}

// ownValue decodes a value that outlives the record.
func (g *groups[K, V]) ownValue(encoded []byte) V {
	if !g.values.flat {
		encoded = bytes.Clone(encoded)
	}
	return g.values.mustDecode(encoded)
}
