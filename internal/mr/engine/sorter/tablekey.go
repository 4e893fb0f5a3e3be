package sorter

import (
	"math/bits"
	"unsafe"
)

// A tableKey is a key in two words. A short key is all there: its bytes, padded
// with zeros, and in the last byte its length plus one. A long key is its hash
// in lo, and in hi a marker, its length and where its bytes are. No key's
// hi is zero.
//
// Short keys are handled as little-endian words, which is what every supported
// processor loads.
type tableKey struct {
	lo, hi uint64
}

const (
	maxShortKey = 15
	// maxLongKey is what the length field holds. Longer keys are not folded.
	maxLongKey = 1<<24 - 1
	longMarker = 0xff << 56
	pageSize   = 4 << 10 // the smallest there is

	hashMultiplier = 0x9e3779b97f4a7c15
)

// shortKeyMasks[n] keeps the first n bytes of two words.
var shortKeyMasks = [maxShortKey + 1]tableKey{
	{0, 0}, {1<<8 - 1, 0}, {1<<16 - 1, 0}, {1<<24 - 1, 0},
	{1<<32 - 1, 0}, {1<<40 - 1, 0}, {1<<48 - 1, 0}, {1<<56 - 1, 0},
	{1<<64 - 1, 0}, {1<<64 - 1, 1<<8 - 1}, {1<<64 - 1, 1<<16 - 1}, {1<<64 - 1, 1<<24 - 1},
	{1<<64 - 1, 1<<32 - 1}, {1<<64 - 1, 1<<40 - 1}, {1<<64 - 1, 1<<48 - 1}, {1<<64 - 1, 1<<56 - 1},
}

func inOnePage(start unsafe.Pointer) bool { return uintptr(start)%pageSize <= pageSize-16 }

// loadShortKey reads past the end of a key and masks the excess, as the runtime's own
// hash does, because the lengths of words are too random to branch on. That cannot
// fault if the 16 bytes are inOnePage.
//
//go:norace
//go:nocheckptr
func loadShortKey(start unsafe.Pointer, n int) tableKey {
	words, mask := (*tableKey)(start), &shortKeyMasks[n]
	return tableKey{words.lo & mask.lo, words.hi&mask.hi | uint64(n+1)<<56}
}

// copyShortKey packs any short key.
func copyShortKey(key []byte) tableKey {
	k := tableKey{hi: uint64(len(key)+1) << 56}
	copy(k.inline()[:], key)
	return k
}

func longKey(hash uint64, offset, length int) tableKey {
	return tableKey{hash, longMarker | uint64(length)<<32 | uint64(offset)}
}

func (k *tableKey) inline() *[16]byte { return (*[16]byte)(unsafe.Pointer(k)) }

func (k tableKey) long() bool { return k.hi >= longMarker }

// bytes returns the key, given the store of long keys.
func (k *tableKey) bytes(store []byte) []byte {
	if k.long() {
		return store[uint32(k.hi):][:k.hi>>32&maxLongKey]
	}
	return k.inline()[:k.hi>>56-1]
}

// hash leaves out the hi of a long key.
func (k tableKey) hash(seed tableKey) uint64 {
	hi, lo := bits.Mul64(k.lo^seed.lo, k.hi&^uint64(int64(k.hi)>>63)^seed.hi)
	return (hi ^ lo) * hashMultiplier
}
