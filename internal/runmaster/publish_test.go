package runmaster

import (
	"context"
	"slices"
	"testing"

	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/internal/base/checksum/damagetest"
)

type oneRecord []byte

func (r oneRecord) Record(context.Context, string) ([]byte, error) { return r, nil }

func TestADamagedRecordSkipsNoRank(t *testing.T) {
	stored := checksum.Line.Add([]byte{0b1, 0b101})
	if finished, damaged, err := readRecords(t.Context(), oneRecord(stored), 2); err != nil ||
		damaged != nil || finished.Int64() != 0b1_0000_0101 {
		t.Fatalf("the whole record gives %b, %v, %v", finished, damaged, err)
	}
	for how, record := range damagetest.Copies(stored) {
		finished, damaged, err := readRecords(t.Context(), oneRecord(record), 2)
		if err != nil || finished.Sign() != 0 || !slices.Equal(damaged, []string{"finished-1"}) {
			t.Fatalf("%s: got %b, %v, %v", how, finished, damaged, err)
		}
	}
}
