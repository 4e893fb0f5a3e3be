package sorter

import (
	"math/bits"
	"unsafe"
)

const (
	// tableBatch is how many records are looked up together.
	tableBatch = 64
	// probeStride makes a prefetch cover a small slot and the key of the next.
	probeStride = 20
)

// A batch is the keys that wait for their slots to reach the cache. It is not
// generic, because the compiler inlines next to nothing into code that another
// package instantiates.
type batch struct {
	keys     [tableBatch]tableKey
	homes    [tableBatch]uint64
	waiting  int
	keyBytes int64 // of all records since the table's last flush

	// The table's present slots.
	slots     unsafe.Pointer
	slotCount int
	slotSize  uintptr
}

// addShort adds a key, unless that is not loadable or there are no slots.
func (b *batch) addShort(key []byte) bool {
	if !loadable(key) || b.slots == nil {
		return false
	}
	k := loadShortKey(key)
	b.keyBytes += int64(len(key))
	prefetch(b.add(k, k.shortHash()), probeStride)
	return true
}

// add returns the address of the key's first slot.
func (b *batch) add(k tableKey, hash uint64) unsafe.Pointer {
	i, at := uint(b.waiting)%tableBatch, home(hash, b.slotCount)
	b.keys[i], b.homes[i] = k, at
	b.waiting++
	return unsafe.Add(b.slots, uintptr(at)*b.slotSize)
}

// home is where the search for a hash starts among n slots.
func home(hash uint64, n int) uint64 {
	i, _ := bits.Mul64(hash, uint64(n))
	return i
}
