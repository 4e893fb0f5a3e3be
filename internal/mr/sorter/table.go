package sorter

import (
	"bytes"
	"context"
	"math/bits"
	"unsafe"

	"github.com/zeebo/xxh3"
)

// tableBatch is how many records are looked up together.
const tableBatch = 64

// probeStride makes a prefetch cover a small slot and the key of the next.
const probeStride = 20

// Folding says how a Table combines values.
//
// The table keeps a value from Add until a flush, so a V that holds pointers
// must own what they point at. Such values also keep the table on the Go heap,
// where it takes up to a sixteenth of Config.Memory in addition, and as much
// again for what Size reports.
type Folding[V any] struct {
	// Fold combines two values of a key, the earlier one first. It must be
	// associative.
	Fold func(a, b V) V
	// Append encodes a value.
	Append func(dst []byte, value V) []byte
	// Partition places a key. It is called once for each key and flush.
	Partition func(key []byte) int
	// Size, if set, is the heap memory that a value points at. Without it that
	// memory is not bounded.
	Size func(V) int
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
	// Records wait here so that the cache misses of their lookups overlap.
	batch   [tableBatch]slot[V]
	homes   [tableBatch]uint64
	waiting int
	// bypassed sends records straight to the sorter, which may have failed or finished.
	bypassed bool

	slots []slot[V] // open addressing with linear probing
	count int
	space slotSpace[V]

	longKeys []byte
	kept     int   // bytes of longKeys that belong to slots
	held     int   // by values, according to Size
	added    int64 // records since the last flush
	keyBytes int64 // in those records

	folding Folding[V]
	sorter  *Sorter
	encoded []byte
}

// NewTable returns an empty Table. Close must follow.
func NewTable[V any](ctx context.Context, cfg Config, folding Folding[V]) (*Table[V], error) {
	s, err := New(ctx, cfg)
	if err != nil {
		return nil, err
	}
	memory := s.cfg.Memory
	part := len(memory) / 8 &^ (cacheLine - 1)
	buffer, slots, longKeys := memory[:3*part], memory[3*part:6*part], memory[6*part:]
	s.buffer.reset(buffer)
	t := &Table[V]{folding: folding, sorter: s, longKeys: longKeys[:0], space: newSlotSpace[V](slots, buffer)}
	t.slots = t.space.next()
	return t, nil
}

// Add folds a record into the table; it copies the key. A failure may surface
// only in a later Add or in Finish.
func (t *Table[V]) Add(key []byte, value V) error {
	if !loadable(key) || t.bypassed {
		return t.addSlowly(key, value)
	}
	k := loadShortKey(key)
	t.keyBytes += int64(len(key))
	return t.enqueue(k, k.shortHash(), value)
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
	return t.enqueue(k, k.hash(), value)
}

// enqueue adds a record to the batch and starts loading its slot.
func (t *Table[V]) enqueue(k tableKey, hash uint64, value V) error {
	i, at := uint(t.waiting)%tableBatch, home(hash, len(t.slots))
	t.batch[i], t.homes[i] = slot[V]{k, value}, at
	prefetch(unsafe.Pointer(&t.slots[at]), probeStride)
	if t.waiting++; t.waiting == tableBatch {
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
	if t.held > t.space.heapLimit {
		t.flushFull()
	}
	for t.count+tableBatch > t.space.capacity() && !t.bypassed {
		if t.space.exhausted() {
			t.flushFull()
			break
		}
		t.grow()
	}
	return t.sorter.err
}

// home is where the search for a hash starts among n slots.
func home(hash uint64, n int) uint64 {
	i, _ := bits.Mul64(hash, uint64(n))
	return i
}

func (t *Table[V]) foldBatch() {
	slots, fold, sized := t.slots, t.folding.Fold, t.folding.Size != nil
	kept := t.kept
	for i := range t.batch[:t.waiting] {
		record := &t.batch[i]
		at := t.homes[i]
		s := &slots[at]
		for s.key != record.key && s.key.hi != 0 && !(s.key.lo == record.key.lo && t.sameLongKey(s.key, record.key)) {
			if at++; at == uint64(len(slots)) {
				at = 0
			}
			s = &slots[at]
		}
		switch {
		case s.key.hi == 0:
			kept = t.insert(s, record, kept)
		case sized:
			t.held -= t.folding.Size(s.value)
			s.value = fold(s.value, record.value)
			t.held += t.folding.Size(s.value)
		default:
			s.value = fold(s.value, record.value)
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
func (t *Table[V]) insert(s, record *slot[V], kept int) int {
	*s = *record
	t.count++
	if t.folding.Size != nil {
		t.held += t.folding.Size(s.value)
	}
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
				if at++; at == uint64(len(slots)) {
					at = 0
				}
			}
			slots[at] = *s
		}
	}
	t.slots = slots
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
