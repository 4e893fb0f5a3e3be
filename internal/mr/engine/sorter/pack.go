package sorter

import (
	"bytes"
	"math"

	"github.com/heddle/heddle/internal/mr/engine/runs"
)

// maxPacked is how many values share the first record of a run of equal keys. The rest of
// the run is not packed, so that a heavy key still shows in a segment's count of records.
const maxPacked = 8

// Pack lets short records that are added one after another under one key become one, which
// has their values end to end. That is for values whose first byte is 1: in the packed
// record, that byte counts them. Every value must then start with 0 or 1.
func (s *Sorter) Pack() { s.packs = true }

// Unpacked converts a count of packed records, given that stored of them hold so many values.
// It is exact if each was counted equally often.
func Unpacked(count, stored, values int64) int64 {
	if stored == 0 || values <= stored {
		return count
	}
	return int64(math.Round(float64(count) / float64(stored) * float64(values)))
}

func (b *buffer) last() *entry { return &b.slots[len(b.slots)-b.count] }

// pack reports whether it has added a value, for which the buffer has room, to the last record.
func (b *buffer) pack(key, value []byte) bool {
	last := b.memory[b.last().offset:b.used]
	mid, end := runs.ShortRecord(last)
	if end == 0 || value[0] == 0 || last[mid] == 0 || b.last().prefix.Partial() && !bytes.Equal(last[2:mid], key) {
		return false
	}
	if last[mid] == maxPacked || end-mid+len(value) > runs.MaxShortSize || b.unpacked == b.count {
		b.unpacked = b.count + 1
		return false
	}
	last[1] += byte(len(value))
	last[mid]++
	b.used += copy(b.memory[b.used:], value)
	return true
}
