package sorter

import (
	"context"
	"fmt"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"reflect"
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
	// added and keyBytes count the records since the last flush.
	added, keyBytes int64

	folding Folding[V]
	sorter  *Sorter
	encoded []byte
	values  []V // of the batch, and as long as a full one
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

// Add folds a record into the table; it copies the key and the value. A failure may surface
// only in a later Add or in Finish.
//
// It reads past the end of a short key and masks the excess, as the runtime's own
// hash does, because the lengths of words are too random to branch on. That cannot
// fault if the 16 bytes lie in one page.
//
//go:norace
//go:nocheckptr
func (t *Table[V]) Add(key []byte, value *V) error {
	i, start := t.waiting, unsafe.Pointer(unsafe.SliceData(key))
	if i >= len(t.values)-1 || uint(len(key)-1) >= maxShortKey || uintptr(start)%pageSize > pageSize-16 || t.bypassed {
		return t.addAny(key, *value)
	}
	words, mask := (*tableKey)(start), &shortKeyMasks[len(key)&maxShortKey]
	t.keys[uint(i)%tableBatch], t.values[i] = tableKey{words.lo & mask.lo, words.hi&mask.hi | uint64(len(key)+1)<<56}, *value
	t.keyBytes += int64(len(key))
	t.waiting++
	return nil
}

func (t *Table[V]) addAny(key []byte, value V) error {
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
	newest := uint32(t.count)
	t.lookUp()
	rows, fold := t.rows, t.folding.Fold
	for i, n := range t.found[:t.waiting] {
		if r := &rows[n]; n > newest {
			r.value, newest = t.values[i], n
		} else {
			r.value = fold(r.value, t.values[i])
		}
	}
	t.added += int64(t.waiting)
	t.waiting = 0
}

// Finish writes the output to a new file at path, as Sorter.Finish does.
func (t *Table[V]) Finish(path string) (Output, error) {
	if !t.bypassed {
		t.foldBatch()
		t.flush()
	}
	t.bypassed = true
	return t.sorter.Finish(path)
}

// Close removes the spills. It may follow Finish.
func (t *Table[V]) Close() {
	t.bypassed = true
	t.sorter.Close()
}
