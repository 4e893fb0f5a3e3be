package fitindex

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddle/heddle/internal/cluster/resource"
)

func TestIndexAgreesWithAScan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	amount := func() resource.Amount {
		return resource.Amount{Memory: random.Int64N(20) - 5, CPU: random.Int64N(20) - 5, GPUs: random.Int64N(4) - 1}
	}
	var x Index[int]
	entries := make([]*Entry[int], 60)
	for i := range entries {
		entries[i] = new(Entry[int])
	}
	for step := range 5000 {
		if e := entries[random.IntN(len(entries))]; random.IntN(4) == 0 {
			e.Leave()
		} else if a := amount(); e.in == nil || e.amount != a {
			e.Value = step
			x.Put(e, a)
		}
		need := amount()
		want := slices.DeleteFunc(slices.Clone(entries), func(e *Entry[int]) bool { return e.in == nil || !need.Fits(e.amount) })
		slices.SortFunc(want, func(a, b *Entry[int]) int {
			return cmp.Or(cmp.Compare(a.amount.GPUs, b.amount.GPUs), cmp.Compare(b.amount.Memory, a.amount.Memory),
				cmp.Compare(b.amount.CPU, a.amount.CPU), cmp.Compare(a.Value, b.Value))
		})
		if got := slices.Collect(x.Covering(need)); !slices.Equal(got, want) {
			t.Fatalf("%d entries cover %+v, but the index gave %d or another order", len(want), need, len(got))
		}
	}
}
