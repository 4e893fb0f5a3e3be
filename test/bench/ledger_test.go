//go:build bench

package bench

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
)

// A ledger has what nodes and an ApplicationMaster were told of one application's containers, by id.
type ledger struct {
	mu                     sync.Mutex
	assigned, acknowledged []uint64
	granted, ended         []uint64
	// gaps has a range for each reconnection. A welcome lists only the live containers,
	// so the ApplicationMaster never hears of one that began and ended while it was away.
	gaps []gap
}

// A gap is between the last grant before a reconnection and the first after its welcome.
type gap struct{ after, before uint64 }

func (l *ledger) add(list *[]uint64, id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	*list = append(*list, id)
}

func (l *ledger) openGap(lastSeen uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.gaps = append(l.gaps, gap{lastSeen, math.MaxUint64})
}

func (l *ledger) closeGaps(granted uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := range l.gaps {
		l.gaps[i].before = min(l.gaps[i].before, granted)
	}
}

// check fails unless all four lists have each container once. Only one in a gap may be
// unknown to the ApplicationMaster, and for each gap no more than the demand that it can have had.
func (l *ledger) check(demand int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, list := range [][]uint64{l.assigned, l.acknowledged, l.granted, l.ended} {
		slices.Sort(list)
	}
	due := slices.DeleteFunc(slices.Compact(slices.Clone(l.assigned)), func(id uint64) bool {
		_, known := slices.BinarySearch(l.granted, id)
		return !known && slices.ContainsFunc(l.gaps, func(g gap) bool { return g.after < id && id < g.before })
	})
	if !slices.Equal(l.assigned, l.acknowledged) || !slices.Equal(due, l.granted) || !slices.Equal(due, l.ended) ||
		len(l.assigned)-len(due) > demand*len(l.gaps) {
		return fmt.Errorf("%d assignments, %d acknowledgements, %d grants and %d ends, over %d reconnections, are not of the same containers",
			len(l.assigned), len(l.acknowledged), len(l.granted), len(l.ended), len(l.gaps))
	}
	return nil
}

func TestLedgerExcusesOnlyWhatAReconnectionHides(t *testing.T) {
	for name, test := range map[string]struct {
		granted, ended []uint64
		gaps           []gap
		wantError      bool
	}{
		"all heard of":       {granted: []uint64{1, 2, 3}, ended: []uint64{3, 1, 2}},
		"unheard in a gap":   {granted: []uint64{1, 3}, ended: []uint64{1, 3}, gaps: []gap{{1, 3}}},
		"unheard before one": {granted: []uint64{2, 3}, ended: []uint64{2, 3}, gaps: []gap{{2, 3}}, wantError: true},
		"past the demand":    {granted: []uint64{1}, ended: []uint64{1}, gaps: []gap{{1, math.MaxUint64}}, wantError: true},
		"no end":             {granted: []uint64{1, 2, 3}, ended: []uint64{1, 3}, gaps: []gap{{1, 3}}, wantError: true},
		"granted twice":      {granted: []uint64{1, 2, 2, 3}, ended: []uint64{1, 2, 2, 3}, wantError: true},
		"never assigned":     {granted: []uint64{1, 2, 3, 4}, ended: []uint64{1, 2, 3, 4}, wantError: true},
	} {
		l := ledger{assigned: []uint64{2, 1, 3}, acknowledged: []uint64{1, 3, 2}, granted: test.granted, ended: test.ended, gaps: test.gaps}
		if err := l.check(1); (err != nil) != test.wantError {
			t.Errorf("%s: %v", name, err)
		}
	}
}
