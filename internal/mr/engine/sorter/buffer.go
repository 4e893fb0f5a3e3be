package sorter

import (
	"context"
	"slices"
	"unsafe"

	"github.com/heddle/heddle/internal/mr/engine/prefetch"
	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// An entry stands for a record while it is sorted.
type entry struct {
	prefix runs.Prefix
	offset uint32 // of the record in the buffer; it rises in the order of arrival
	// bucket is the partition at first, and then the digit of the latest pass of the sort.
	bucket uint32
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
	// unpacked numbers, from 1, the latest record that had no room in the one before it.
	unpacked int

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

// add enters the record that is about to be put at used.
func (b *buffer) add(partition int, prefix runs.Prefix) {
	b.count++
	b.slots[len(b.slots)-b.count] = entry{prefix, uint32(b.used), uint32(partition)}
	b.bounds[partition+1]++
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

	order := ordering{ctx: ctx, progress: progress, records: b.records(), compare: compare}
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
		b.sorted[next[e.bucket]] = e
		next[e.bucket]++
	}
}

// partition iterates over one partition of the sorted buffer. It ends the
// iterator that it returned before.
func (b *buffer) partition(p int) runs.Iterator {
	b.cursor = cursor{records: b.records(), entries: b.sorted[b.bounds[p]:b.bounds[p+1]]}
	return &b.cursor
}

// write copies one partition of the sorted buffer to w.
func (b *buffer) write(w *runs.Writer, p int) (err error) {
	records, entries := b.records(), b.sorted[b.bounds[p]:b.bounds[p+1]]
	for i := 0; i < len(entries) && err == nil; i++ {
		records.lookAhead(entries, i)
		rest := records.memory[entries[i].offset:]
		if _, end := runs.ShortRecord(rest); end > 0 {
			err = w.AddShort(rest[:end])
		} else {
			key, value, _ := runs.ParseRecord(rest)
			err = w.Add(key, value)
		}
	}
	return err
}

type cursor struct {
	records records
	entries []entry
	next    int
}

func (c *cursor) Next() (key, value []byte, ok bool) {
	if c.next == len(c.entries) {
		return nil, nil, false
	}
	c.records.lookAhead(c.entries, c.next)
	key, value, _ = runs.ParseRecord(c.records.memory[c.entries[c.next].offset:])
	c.next++
	return key, value, true
}

func (c *cursor) Err() error { return nil }

const (
	// lookAheadBy is about how many cache misses a core can wait for at once.
	lookAheadBy = 16
	// A prefetch covers from 16 to about a hundred bytes of a record. The processor
	// follows a longer one by itself.
	minStride, maxStride = 8, 52
)

// records are those of a buffer, to be read in no order.
type records struct {
	memory []byte
	stride uintptr // half a usual record
}

func (b *buffer) records() records {
	return records{b.memory, uintptr(min(maxStride, max(minStride, b.used/max(1, b.count)/2)))}
}

func (r *records) prefetch(e entry) { prefetch.Lines(unsafe.Pointer(&r.memory[e.offset]), r.stride) }

// lookAhead prefetches a record that a loop, now at entries[i], will soon need.
func (r *records) lookAhead(entries []entry, i int) {
	if i+lookAheadBy < len(entries) {
		prefetch.Lines(unsafe.Pointer(&r.memory[entries[i+lookAheadBy].offset]), r.stride)
	}
}
