package sorter

import (
	"bytes"
	"context"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/zeebo/xxh3"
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

type slot[V any] struct {
	key   tableKey
	value V
}

// A Table is a Sorter that folds the values of bytewise equal keys in a hash
// table before it sorts. When the table is full it is flushed to the sorter, so
// a key can still occur several times in the output; if it filled up without
// folding much, the task's remaining records bypass it.
type Table[V any] struct {
	batch
	values [tableBatch]V // of the batch
	// bypassed sends records straight to the sorter, which may have failed or finished.
	bypassed bool

	slots []slot[V] // open addressing with linear probing
	count int
	space slotSpace[V]

	longKeys []byte
	kept     int   // bytes of longKeys that belong to slots
	added    int64 // records since the last flush

	folding Folding[V]
	sorter  *Sorter
	encoded []byte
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
	buffer, slots, longKeys := memory[:3*part], memory[3*part:6*part], memory[6*part:]
	s.buffer.reset(buffer)
	t := &Table[V]{folding: folding, sorter: s, longKeys: longKeys[:0], space: newSlotSpace[V](slots, buffer)}
	t.use(t.space.next())
	return t, nil
}

// use moves to other slots, or with none has records bypass the table.
func (t *Table[V]) use(slots []slot[V]) {
	t.slots, t.bypassed = slots, slots == nil
	t.batch.slots, t.slotCount, t.slotSize = unsafe.Pointer(unsafe.SliceData(slots)), len(slots), unsafe.Sizeof(slot[V]{})
}

// Add folds a record into the table; it copies the key. A failure may surface
// only in a later Add or in Finish.
func (t *Table[V]) Add(key []byte, value V) error {
	t.values[uint(t.waiting)%tableBatch] = value
	if !t.addShort(key) {
		return t.addSlowly(key, value)
	}
	if t.waiting == tableBatch {
		return t.drain()
	}
	return nil
}

func (t *Table[V]) addSlowly(key []byte, value V) error {
	if len(key) > maxShortKey && len(key) > t.longKeyRoom() && !t.bypassed {
		t.foldBatch()
		t.flushFull()
	}
	if t.bypassed || len(key) > max(maxShortKey, t.longKeyRoom()) {
		return t.emit(key, value)
	}
	var k tableKey
	if len(key) <= maxShortKey {
		k = copyShortKey(key)
	} else {
		k = longKey(xxh3.Hash(key), len(t.longKeys), len(key))
		t.longKeys = append(t.longKeys, key...)
	}
	t.keyBytes += int64(len(key))
	t.values[t.waiting] = value
	prefetch(t.add(k, k.hash()), probeStride)
	if t.waiting == tableBatch {
		return t.drain()
	}
	return nil
}

func (t *Table[V]) longKeyRoom() int {
	return min(maxLongKey, cap(t.longKeys)-len(t.longKeys))
}

// drain folds the batch in and makes room for another.
func (t *Table[V]) drain() error {
	t.foldBatch()
	for t.count+tableBatch > t.space.capacity() && !t.bypassed {
		if t.space.exhausted() {
			t.flushFull()
			break
		}
		t.grow()
	}
	return t.sorter.err
}

func (t *Table[V]) foldBatch() {
	slots, fold, kept := t.slots, t.folding.Fold, t.kept
	for i, key := range t.keys[:t.waiting] {
		at := t.homes[i]
		s := &slots[at]
		for s.key != key && s.key.hi != 0 && (s.key.lo != key.lo || !t.sameLongKey(s.key, key)) {
			at++
			if at == uint64(len(slots)) {
				at = 0
			}
			s = &slots[at]
		}
		if s.key.hi == 0 {
			kept = t.insert(s, slot[V]{key, t.values[i]}, kept)
		} else {
			s.value = fold(s.value, t.values[i])
		}
	}
	t.longKeys, t.kept = t.longKeys[:kept], kept
	t.added += int64(t.waiting)
	t.waiting = 0
}

func (t *Table[V]) sameLongKey(a, b tableKey) bool {
	return a.long() && b.long() && bytes.Equal(a.bytes(t.longKeys), b.bytes(t.longKeys))
}

// insert fills an empty slot. The long keys of a batch wait behind the kept
// bytes of the store; a new one moves up to join those, and the rest are dropped.
func (t *Table[V]) insert(s *slot[V], record slot[V], kept int) int {
	*s = record
	t.count++
	if !s.key.long() {
		return kept
	}
	n := copy(t.longKeys[kept:], s.key.bytes(t.longKeys))
	s.key = longKey(s.key.lo, kept, n)
	return kept + n
}

func (t *Table[V]) grow() {
	slots := t.space.next()
	for i := range t.slots {
		if s := &t.slots[i]; s.key.hi != 0 {
			at := home(s.key.hash(), len(slots))
			for slots[at].key.hi != 0 {
				at++
				if at == uint64(len(slots)) {
					at = 0
				}
			}
			slots[at] = *s
		}
	}
	t.use(slots)
}

// Finish writes the output to a new file at path, as Sorter.Finish does.
func (t *Table[V]) Finish(path string) (Output, error) {
	if !t.bypassed {
		t.foldBatch()
		t.flush()
	}
	t.use(nil)
	return t.sorter.Finish(path)
}

// Close removes the spills. It may follow Finish.
func (t *Table[V]) Close() {
	t.use(nil)
	t.sorter.Close()
}
