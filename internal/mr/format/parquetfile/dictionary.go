package parquetfile

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
)

var dictionarySeed = maphash.MakeSeed()

// A dictionary numbers the distinct values of a column's chunk, in the order in which they
// first appear. Its data is its page, in the plain encoding.
type dictionary struct {
	values
	count int
	// slots is a hash table with linear probing. Each has an index plus one, or else zero.
	slots []int32
}

// newDictionary takes the width of the values, or zero if that varies.
func newDictionary(width int) *dictionary {
	d := &dictionary{values: values{width: width}, slots: make([]int32, 64)}
	if width == 0 {
		d.offsets, d.prefix = []uint32{0}, 4
	}
	return d
}

func (d *dictionary) memory() int { return cap(d.data) + 4*cap(d.offsets) + 4*len(d.slots) }

// index finds the indexes of a page's values, and adds those that are new. If that would take
// it past most values or mostBytes, it forgets the page, and can then only be written.
func (d *dictionary) index(indexes []int32, page *values, most, mostBytes int) (ok bool) {
	count, size := d.count, len(d.data)
	var previous []byte
	for i := range indexes {
		value := page.bytes(i)
		// Rows come grouped by key, so values often repeat, and a lookup is likely to miss the cache.
		if i > 0 && bytes.Equal(value, previous) {
			indexes[i] = indexes[i-1]
			continue
		}
		previous = value
		slot := d.find(value)
		if *slot != 0 {
			indexes[i] = *slot - 1
			continue
		}
		if d.count >= most || len(d.data)+len(value) > mostBytes {
			d.count, d.data, d.offsets, d.slots = count, bytes.Clone(d.data[:size]), nil, nil
			return false
		}
		indexes[i] = int32(d.count)
		d.add(slot, value)
	}
	return true
}

// find returns the value's slot, or the free one that it would take.
func (d *dictionary) find(value []byte) *int32 {
	mask := uint64(len(d.slots) - 1)
	for at := maphash.Bytes(dictionarySeed, value); ; at++ {
		if slot := &d.slots[at&mask]; *slot == 0 || bytes.Equal(d.bytes(int(*slot-1)), value) {
			return slot
		}
	}
}

func (d *dictionary) add(slot *int32, value []byte) {
	if d.width > 0 {
		d.data = append(d.data, value...)
	} else {
		d.data = append(binary.LittleEndian.AppendUint32(d.data, uint32(len(value))), value...)
		d.offsets = append(d.offsets, uint32(len(d.data)))
	}
	d.count++
	*slot = int32(d.count)
	if 4*d.count > len(d.slots) {
		d.slots = make([]int32, 2*len(d.slots))
		for i := range d.count {
			*d.find(d.bytes(i)) = int32(i + 1)
		}
	}
}
