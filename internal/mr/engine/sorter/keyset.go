package sorter

import (
	"bytes"
	"hash/maphash"
	"math/bits"
	"unsafe"

	"github.com/heddle/heddle/internal/mr/engine/prefetch"
)

const (
	// tableBatch is the most records that are looked up together. It is a multiple of 64.
	tableBatch = 256
	// minIndex is small enough to cost a tiny task nothing.
	minIndex = 4 * tableBatch
	// cachedRows are so few that they need no prefetching.
	cachedRows = 4 << 10
	// The index has at least cellsPerRow cells for a row, and while it can grow, sparseCellsPerRow.
	cellsPerRow, sparseCellsPerRow = 2, 3
)

// A keySet numbers the distinct keys of a Table from 1, in their order of arrival.
// Each number is that of a row, which starts with the key. Frequent keys tend to
// come early, so their rows lie together in the cache.
//
// It is not generic, because the compiler inlines next to nothing into code that
// another package instantiates.
type keySet struct {
	// keys are the batch that waits to be looked up, and found their rows afterwards.
	// missed has a bit for each key that its first cell does not lead to.
	keys    [tableBatch]tableKey
	found   [tableBatch]uint32
	missed  [tableBatch / 64]uint64
	waiting int

	// index is a hash table with linear probing. A cell is 0 if it is empty. Otherwise it
	// has a row's number under rowMask, and bits of that key's hash above.
	index   []uint32
	rowMask uint32
	// The seeds are random, so that no input can make keys collide. A rerun still gives
	// the same output, since hashes decide neither the order of rows nor when they are flushed.
	seed     tableKey
	longSeed maphash.Seed

	// Row 0 has no key, and so matches none.
	firstRow unsafe.Pointer
	rowSize  uintptr
	count    int

	// longKeys has the bytes of the rows' long keys up to kept, and then those of the batch.
	longKeys []byte
	kept     int
}

func (s *keySet) key(row uint32) *tableKey {
	return (*tableKey)(unsafe.Add(s.firstRow, uintptr(row)*s.rowSize))
}

// home is where the search for a hash starts among n cells.
func home(hash uint64, n int) uint64 {
	i, _ := bits.Mul64(hash, uint64(n))
	return i
}

// lookUp finds or adds the row of each key of the batch. Most keys are found through
// their first cell, which takes no branch that could be mispredicted.
func (s *keySet) lookUp() {
	s.guessRows()
	for word, set := range s.missed {
		for set = bits.Reverse64(set); set != 0; set &= set - 1 {
			i := 64*word + bits.TrailingZeros64(set)
			s.found[i] = s.probe(s.keys[i])
		}
	}
	s.longKeys = s.longKeys[:s.kept]
}

// guessRowsPortably sets found to the row in each key's first cell, and marks in missed
// the keys that are not plainly that row's. Before each step the whole batch is
// prefetched, so that the processor waits for many cache misses at once.
func (s *keySet) guessRowsPortably() {
	n, index, rowMask, seed := min(s.waiting, tableBatch), s.index, s.rowMask, s.seed
	found, cached := s.found[:n], s.count <= cachedRows
	for i := range found {
		found[i] = uint32(home(s.keys[i].hash(seed), len(index)))
	}
	if !cached {
		prefetch.Each(unsafe.Pointer(&index[0]), found, unsafe.Sizeof(index[0]))
	}
	for i, at := range found {
		found[i] = index[at] & rowMask
	}
	if !cached {
		// A row may start in one cache line and end in the next.
		prefetch.Each(s.firstRow, found, s.rowSize)
		prefetch.Each(unsafe.Add(s.firstRow, s.rowSize-1), found, s.rowSize)
	}
	clear(s.missed[:])
	for start := 0; start < n; start += 64 {
		s.missed[start/64] = s.mismatches(s.keys[start:min(n, start+64)], s.found[start:])
	}
}

// mismatches has a bit, from the highest down, for each key that is not that of its row.
func (s *keySet) mismatches(keys []tableKey, rows []uint32) (set uint64) {
	rows = rows[:len(keys)]
	for i, key := range keys {
		held := s.key(rows[i])
		differing := (held.lo ^ key.lo) | (held.hi ^ key.hi)
		set = set<<1 | (differing|-differing)>>63
	}
	return set << ((64 - len(keys)) & 63)
}

func (s *keySet) probe(key tableKey) (row uint32) {
	hash := key.hash(s.seed)
	tag := uint32(hash) &^ s.rowMask
	at := home(hash, len(s.index))
	for ; s.index[at] != 0; at = s.after(at) {
		if row := s.index[at] ^ tag; row <= s.rowMask {
			if held := s.key(row); *held == key || held.lo == key.lo && s.sameLongKey(*held, key) {
				return row
			}
		}
	}
	if key.long() {
		// It moves up to join the kept bytes, over those of the batch that were found.
		n := copy(s.longKeys[s.kept:], key.bytes(s.longKeys))
		key = longKey(key.lo, s.kept, n)
		s.kept += n
	}
	s.count++
	row = uint32(s.count)
	*s.key(row), s.index[at] = key, tag|row
	return row
}

func (s *keySet) after(at uint64) uint64 {
	if at+1 == uint64(len(s.index)) {
		return 0
	}
	return at + 1
}

func (s *keySet) sameLongKey(a, b tableKey) bool {
	return a.long() && b.long() && bytes.Equal(a.bytes(s.longKeys), b.bytes(s.longKeys))
}

// grow makes room in the index for another batch, as far as its capacity allows. Earlier
// keys are put in first, which leaves the frequent ones in their first cells.
func (s *keySet) grow() {
	if (s.count+tableBatch)*sparseCellsPerRow <= len(s.index) || len(s.index) == cap(s.index) {
		return
	}
	s.index = s.index[:min(max(2*len(s.index), minIndex), cap(s.index))]
	clear(s.index)
	for row := uint32(1); row <= uint32(s.count); row++ {
		if ahead := row + lookAheadBy; ahead <= uint32(s.count) {
			prefetch.Lines(unsafe.Pointer(&s.index[home(s.key(ahead).hash(s.seed), len(s.index))]), 0)
		}
		hash := s.key(row).hash(s.seed)
		at := home(hash, len(s.index))
		for s.index[at] != 0 {
			at = s.after(at)
		}
		s.index[at] = uint32(hash)&^s.rowMask | row
	}
}

func (s *keySet) reset() {
	clear(s.index)
	s.longKeys, s.kept, s.count = s.longKeys[:0], 0, 0
}
