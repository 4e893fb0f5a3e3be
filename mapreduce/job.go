package mapreduce

import (
	"iter"
)

// A Job maps records to pairs of a key K and a value V, sorts the pairs by key,
// and reduces the values of each key. Only Map, or Source, is required.
type Job[K, V any] struct {
	// Name appears in listings, and tells the jobs of one executable apart.
	Name string

	// Map is called for each record of Input, which by default is [Lines].
	Map   func(t *Task, record []byte, emit func(K, V)) error
	Input Input[[]byte]
	// Source takes the place of Map and Input. See [MapFrom], [MapStage], [Union]
	// and [Join].
	Source Source[K, V]

	// Combine folds two values of a key into one, so that less is sorted and
	// sent. It is applied any number of times and in any order, so it must be
	// associative and commutative. It may change and return a.
	Combine func(a, b V) V

	// Reduce is called for each key, in order. It can range over the values once;
	// they need not fit in memory, and only SortValues gives them an order.
	// Without Reduce, Combine folds each key's values to one. Without either, the
	// sorted pairs are the output.
	Reduce func(t *Task, key K, values iter.Seq[V], emit func(K, V)) error
	Output Output[K, V]
	// Sink takes the place of Reduce and Output. See [ReduceTo].
	Sink Sink[K, V]

	// MapOnly sends the pairs straight to Output, unsorted, in a part for each map.
	MapOnly bool
	// Reducers fixes the number of reduce tasks, and so of parts. With zero, it
	// is up to the user, or else to the size of the input and the cluster.
	Reducers int

	// Partition chooses a key's reducer, from 0 to reducers-1. By default a hash
	// of the key does.
	Partition func(key K, reducers int) int
	// TotalOrder gives each reducer a range of keys instead, so that the parts
	// in name order are one sorted whole. To choose the ranges, the
	// ApplicationMaster first maps a sample of the input. A [Stage] cannot be
	// sampled before it has run, so a job that reads one gets a single reducer.
	TotalOrder bool

	// Order sorts the keys, as [cmp.Compare] does. By default they sort by their
	// encoding, which is much faster, and that also settles Order's ties.
	Order func(a, b K) int
	// Group is a coarser order. Neighbouring keys that it finds equal form one
	// group, which is reduced under the first of them. It needs TotalOrder, a
	// single reducer, or a Partition that keeps each group together.
	Group func(a, b K) int
	// SortValues is a secondary sort: each key's values come in the order of
	// their [Codec], however many they are.
	SortValues bool

	// KeyCodec and ValueCodec are needed for types that have no built-in [Codec].
	KeyCodec   Codec[K]
	ValueCodec Codec[V]
}

// A Sink is a job's reducer together with its output.
type Sink[K, V any] struct {
	invalid error
	run     func(t *Task, groups *groups[K, V]) error
}

// ReduceTo reduces to pairs of any types. The reducer is called once for each
// task, with each of its keys and that key's values, so what it does before and
// after its loop is the task's setup and cleanup.
func ReduceTo[K, V, OutK, OutV any](
	output Output[OutK, OutV],
	reducer func(t *Task, groups iter.Seq2[K, iter.Seq[V]], emit func(OutK, OutV)) error,
) Sink[K, V] {
	return sinkOf(output, func(t *Task, groups *groups[K, V], emit func(OutK, OutV)) error {
		return reducer(t, groups.all, emit)
	})
}

// A Number is what [Sum] adds.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~float32 | ~float64
}

// Sum is a Combine that adds.
func Sum[N Number](a, b N) N { return a + b }
