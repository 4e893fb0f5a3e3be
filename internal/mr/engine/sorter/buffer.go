package sorter

import (
	"context"
	"slices"
	"unsafe"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// An entry stands for a record while it is sorted.
type entry struct {
	prefix    runs.Prefix
	offset    uint32 // of the record in the buffer; it rises in the order of arrival
	partition uint32
}

const entrySize = int(unsafe.Sizeof(entry{}))

// A buffer holds encoded records from the front of its memory and their entries
// from the back. Between them it keeps room for a second copy of the entries,
// which the sort needs.
type buffer struct {
	memory []byte
	slots  []entry // all of memory, seen as entries
	used   int     // bytes of records
	count  int

	// bounds[p+1] counts the records of partition p. After sort, the partition's
	// entries are sorted[bounds[p]:bounds[p+1]].
	bounds []int
	sorted []entry
	cursor cursor
}

func (b *buffer) reset(memory []byte) {
	clear(b.bounds)
	*b = buffer{memory: memory, slots: view[entry](memory), bounds: b.bounds}
}

// extend moves to memory, which starts with the buffer's present memory.
func (b *buffer) extend(memory []byte) {
	entries := b.slots[len(b.slots)-b.count:]
	b.memory, b.slots = memory, view[entry](memory)
	copy(b.slots[len(b.slots)-b.count:], entries)
}

func (b *buffer) fits(size int) bool {
	return b.used+size+runs.MaxRecordOverhead+2*entrySize*(b.count+1) <= len(b.memory)
}

func (b *buffer) add(partition int, key, value []byte) {
	b.count++
	b.slots[len(b.slots)-b.count] = entry{runs.PrefixOf(key), uint32(b.used), uint32(partition)}
	b.bounds[partition+1]++
	b.used += runs.PutRecord(b.memory[b.used:], key, value)
}

// unused is the memory that neither the records nor their sorting need.
func (b *buffer) unused() []byte {
	return b.memory[b.used : len(b.memory)-2*entrySize*b.count]
}

// sort orders the entries by partition, key and arrival.
func (b *buffer) sort(ctx context.Context, compare runs.Compare, progress func()) error {
	end := len(b.slots)
	arrived := b.slots[end-b.count:]
	b.sorted = b.slots[end-2*b.count : end-b.count]
	b.distribute(arrived)

	order := ordering{ctx: ctx, progress: progress, records: b.memory, compare: compare}
	for p := range len(b.bounds) - 1 {
		entries := b.sorted[b.bounds[p]:b.bounds[p+1]]
		order.sort(entries, arrived[:len(entries)])
	}
	return context.Cause(ctx)
}

// distribute moves entries, which lie newest first, to their partitions.
func (b *buffer) distribute(arrived []entry) {
	next := b.bounds[1:]
	start := 0
	for p, n := range next {
		next[p] = start
		start += n
	}
	for _, e := range slices.Backward(arrived) {
		b.sorted[next[e.partition]] = e
		next[e.partition]++
	}
}

// partition iterates over one partition of the sorted buffer. It ends the
// iterator that it returned before.
func (b *buffer) partition(p int) runs.Iterator {
	b.cursor = cursor{records: b.memory, entries: b.sorted[b.bounds[p]:b.bounds[p+1]]}
	return &b.cursor
}

type cursor struct {
	records []byte
	entries []entry
	next    int
}

func (c *cursor) Next() (key, value []byte, ok bool) {
	if c.next == len(c.entries) {
		return nil, nil, false
	}
	lookAhead(c.records, c.entries, c.next)
	key, value, _ = runs.ParseRecord(c.records[c.entries[c.next].offset:])
	c.next++
	return key, value, true
}

func (c *cursor) Err() error { return nil }

const (
	// lookAheadBy is about how many cache misses a core can wait for at once.
	lookAheadBy = 16
	// recordStride makes a prefetch cover a record's first hundred bytes or so.
	// The processor follows a longer one by itself.
	recordStride = 52
)

// lookAhead prefetches a record that a loop, now at entries[i], will soon need.
func lookAhead(records []byte, entries []entry, i int) {
	i += lookAheadBy
	if i < len(entries) {
		prefetch(unsafe.Pointer(&records[entries[i].offset]), recordStride)
	}
}
