package containers

import (
	"slices"
	"testing"
)

func TestOffenders(t *testing.T) {
	const limit = 100
	master := func(size int64) holder { return holder{id: 1, size: size, master: true} }
	for name, c := range map[string]struct {
		served, before int64
		live           []holder
		want           []uint64
	}{
		"at the limit":                 {served: 40, live: []holder{master(10), {id: 2, size: 50}}},
		"one container is enough":      {served: 40, live: []holder{master(1), {id: 2, size: 20}, {id: 3, size: 50}}, want: []uint64{3}},
		"two are needed":               {served: 70, live: []holder{master(1), {id: 2, size: 40}, {id: 3, size: 50}}, want: []uint64{3, 2}},
		"the master is the one":        {live: []holder{master(200), {id: 2, size: 1}}, want: []uint64{1}},
		"served files are too much":    {served: 150, before: 120, live: []holder{master(1), {id: 2}, {id: 3}}, want: []uint64{2, 3}},
		"the master is left to finish": {served: 150, before: 150, live: []holder{master(1)}},
		"a worker just wrote them":     {served: 150, before: 90, live: []holder{master(1)}},
		"the master keeps writing":     {served: 150, before: 120, live: []holder{master(1)}, want: []uint64{1}},
		"nothing runs":                 {served: 150},
	} {
		var got []uint64
		for _, h := range toStop(limit, c.served, c.before, c.live) {
			got = append(got, h.id)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
