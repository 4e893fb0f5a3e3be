package sorter

import (
	"context"
	"fmt"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"reflect"
	"sync/atomic"
	"unsafe"
)

// Folding says how a Table combines values, which must hold no pointers.
type Folding[V any] struct {
	// Fold combines two values of a key, the earlier one first. It must be
	// associative.
	Fold func(a, b V) V
	// Append encodes a value.
	Append func(dst []byte, value V) []byte
	// Partition places a key. It is called once for each key and flush.
	Partition func(key []byte) int
	// An [Adder] sets Advanced for each record, and reports to Fail.
	Advanced *atomic.Bool
	Fail     func(error)
}

// maxBatchBytes makes the batches of large values shorter, since they wait on the heap.
const maxBatchBytes = 256 << 10

type row[V any] struct {
	key   tableKey
	value V
}

// A Table is a Sorter that folds the values of bytewise equal keys in a hash
// table before it sorts. When the table is full it is flushed to the sorter, so
// a key can still occur several times in the output; if it filled up without
// folding much, the task's remaining records bypass it.
type Table[V any] struct {
	keySet
	// bypassed sends records straight to the sorter, which may have failed or finished.
	bypassed bool
	rows     []row[V]
	// valued is the last row whose value is set.
	valued uint32
	// added and keyBytes count the records since the last flush.
	added, keyBytes int64

	folding Folding[V]
	sorter  *Sorter
	encoded []byte
	values  []V // of the batch, and as long as a full one
	// direct are the values that an Adder may set: not the last, which ends the batch, and none if bypassed.
	direct []V
}

// NewTable returns an empty Table. Close must follow.
func NewTable[V any](ctx context.Context, cfg Config, folding Folding[V]) (*Table[V], error) {
	if HasPointers(reflect.TypeFor[V]()) {
		return nil, fmt.Errorf("a table cannot bound the memory of a %s", reflect.TypeFor[V]())
	}
	s, err := New(ctx, cfg)
	if err != nil {
		return nil, err
	}
	memory := s.cfg.Memory
	part := len(memory) / 8 &^ (cacheLine - 1)
	buffer, table, longKeys := memory[:3*part], memory[3*part:6*part], memory[6*part:]
	s.buffer.reset(buffer)

	t := &Table[V]{folding: folding, sorter: s}
	t.rowSize, t.longKeys = unsafe.Sizeof(row[V]{}), longKeys[:0]
	t.seed, t.longSeed = tableKey{rand.Uint64(), rand.Uint64()}, maphash.MakeSeed()
	t.values = make([]V, min(tableBatch, max(1, maxBatchBytes/t.rowSize)))
	t.direct = t.values[:len(t.values)-1]
	minRows := 3*len(t.values)/2 + 2
	n := len(table) / (int(t.rowSize) + cellsPerRow*int(unsafe.Sizeof(t.index[0])))
	if n >= minRows {
		t.rows, t.index = view[row[V]](table)[:n], view[uint32](table[n*int(t.rowSize):])[:0]
	} else {
		t.rows, t.index = make([]row[V], minRows), make([]uint32, 0, cellsPerRow*minRows)
	}
	t.rows[0].key = tableKey{}
	t.firstRow, t.rowMask = unsafe.Pointer(&t.rows[0]), 1<<bits.Len(uint(len(t.rows)))-1
	t.grow()
	return t, nil
}

// Adder returns [Table.Add] as a map's emit. A record takes a few nanoseconds, so the
// usual one is added with no further call.
//
// It is not inlined, since the compiler would then inline nothing into its result.
//
//go:noinline
func Adder[K string | []byte, V any](t *Table[V]) func(K, V) {
	return func(key K, value V) {
		i, start, n := uint(t.waiting), *(*unsafe.Pointer)(unsafe.Pointer(&key)), len(key)
		if values := t.direct; t.folding.Advanced.Load() && i < uint(len(values)) && uint(n-1) < maxShortKey && inOnePage(start) {
			t.waiting++
			t.keyBytes += int64(n)
			values[i] = value
			t.keys[i%tableBatch] = loadShortKey(start, n)
			return
		}
		t.addOrFail(start, n, value)
	}
}

//go:noinline
func (t *Table[V]) addOrFail(key unsafe.Pointer, n int, value V) {
	if !t.folding.Advanced.Load() {
		t.folding.Advanced.Store(true)
	}
	if err := t.Add(unsafe.Slice((*byte)(key), n), value); err != nil {
		t.folding.Fail(err)
	}
}

// Add folds a record into the table; it copies the key and the value. A failure may surface
// only in a later Add or in Finish.
func (t *Table[V]) Add(key []byte, value V) error {
	if len(key) > maxShortKey && len(key) > t.longKeyRoom() && !t.bypassed {
		t.foldBatch()
		t.flushFull()
	}
	if t.bypassed || len(key) > max(maxShortKey, t.longKeyRoom()) {
		return t.emit(key, value)
	}
	if len(key) <= maxShortKey {
		t.keys[t.waiting] = copyShortKey(key)
	} else {
		t.keys[t.waiting] = longKey(maphash.Bytes(t.longSeed, key), len(t.longKeys), len(key))
		t.longKeys = append(t.longKeys, key...)
	}
	t.values[t.waiting] = value
	t.keyBytes += int64(len(key))
	t.waiting++
	if t.waiting < len(t.values) {
		return nil
	}
	t.foldBatch()
	if t.count+len(t.values) >= len(t.rows) {
		t.flushFull()
	} else {
		t.grow()
	}
	return t.sorter.err
}

func (t *Table[V]) longKeyRoom() int {
	return min(maxLongKey, cap(t.longKeys)-len(t.longKeys))
}

func (t *Table[V]) foldBatch() {
	t.valued = uint32(t.count)
	t.lookUp()
	// Whatever the loop holds in a variable is saved and restored around each call.
	for i := 0; i < t.waiting; i++ { //nolint:intrange // A range would hold its bound in one.
		n := t.found[uint(i)%tableBatch]
		if r := (*row[V])(unsafe.Add(t.firstRow, uintptr(n)*unsafe.Sizeof(row[V]{}))); n <= t.valued {
			r.value = t.folding.Fold(r.value, t.values[i])
		} else {
			r.value, t.valued = t.values[i], n
		}
	}
	t.added += int64(t.waiting)
	t.waiting = 0
}

func (t *Table[V]) bypass() { t.bypassed, t.direct = true, nil }

// Finish writes the output to a new file at path, as Sorter.Finish does.
func (t *Table[V]) Finish(path string) (Output, error) {
	if !t.bypassed {
		t.foldBatch()
		t.flush()
	}
	t.bypass()
	return t.sorter.Finish(path)
}

// Close removes the spills. It may follow Finish.
func (t *Table[V]) Close() {
	t.bypass()
	t.sorter.Close()
}
