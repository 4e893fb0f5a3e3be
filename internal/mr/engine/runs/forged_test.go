package runs

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/klauspost/compress/s2"
)

func TestNewerFormatIsRefused(t *testing.T) {
	entry := Segment{}.appendEntry(nil, 7)
	entry[0]++
	binary.LittleEndian.PutUint32(entry[44:], entryChecksum(entry[:44], 0, 7))
	if _, err := ParseEntry(entry, 0, 7); !errors.Is(err, ErrVersion) {
		t.Errorf("got %v", err)
	}
}

// FuzzReader forges the checksums, or the fuzzer would never get past them.
func FuzzReader(f *testing.F) {
	records := bytes.Repeat([]byte("\x01\x02kvv"), 20)
	f.Add(records, uint16(len(records)), uint8(20))
	f.Add(s2.Encode(nil, records), uint16(len(records)), uint8(20))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x01"), uint16(11), uint8(1))
	f.Fuzz(func(t *testing.T, payload []byte, raw uint16, count uint8) {
		le := binary.LittleEndian
		block := append(le.AppendUint32(le.AppendUint32(make([]byte, 4), uint32(len(payload))), uint32(raw)), payload...)
		le.PutUint32(block, checksum(0, block[4:]))
		s := Segment{
			Size: int64(len(block)), Records: int64(count),
			largestBlock: uint32(len(payload)), inflated: raw, checksum: le.Uint32(block),
		}
		for _, r := range []*Reader{
			NewReader(t.Context(), bytes.NewReader(block), s, nil),
			NewMemoryReader(t.Context(), block, s, nil),
			NewMemoryReader(t.Context(), payload, s, nil),
		} {
			n := 0
			for _, _, ok := r.Next(); ok; _, _, ok = r.Next() {
				n++
			}
			if err := r.Err(); err == nil && n != int(count) || err != nil && !errors.Is(err, ErrCorrupt) {
				t.Fatalf("%d of %d records: %v", n, count, err)
			}
		}
	})
}
