package scheduler

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

func TestIndexAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	amount := func() resource.Amount {
		return resource.Amount{Memory: random.Int64N(20) - 5, CPU: random.Int64N(20) - 5}
	}
	var x index[int]
	entries := make([]*entry[int], 60)
	for i := range entries {
		entries[i] = &entry[int]{serial: uint64(i)}
	}
	for range 5000 {
		if e := entries[random.IntN(len(entries))]; random.IntN(4) == 0 {
			e.leave()
		} else {
			x.put(e, amount())
		}
		need := amount()
		want := slices.DeleteFunc(slices.Clone(entries), func(e *entry[int]) bool { return e.in == nil || !need.Fits(e.amount) })
		slices.SortStableFunc(want, func(a, b *entry[int]) int { return int(b.amount.Memory - a.amount.Memory) })
		if got := slices.Collect(x.covering(need)); !slices.Equal(got, want) {
			t.Fatalf("%d entries cover %+v, but the index gave %d or another order", len(want), need, len(got))
		}
	}
}
