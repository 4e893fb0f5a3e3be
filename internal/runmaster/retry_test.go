package runmaster

import (
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestWhatFollowsEachEnd(t *testing.T) {
	exits := map[rune]*heddlev1.Exit{
		'0': {Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED},
		'1': {Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED, Code: 1},
		'M': {Cause: heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY},
		'B': {Cause: heddlev1.ExitCause_EXIT_CAUSE_BAD_LAUNCH},
		'L': {Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST},
		'R': {Cause: heddlev1.ExitCause_EXIT_CAUSE_REVOKED},
	}
	for _, c := range []struct {
		plan Plan
		ends string
		last decision
	}{
		{Plan{}, "0", done},
		{Plan{}, "1", giveUp},
		{Plan{}, "M", giveUp},
		{Plan{}, "RRRRRLLL0", done},
		{Plan{}, "LLLL", giveUp},
		{Plan{Retries: 2}, "1LM0", done},
		{Plan{Retries: 2}, "1RB1", giveUp},
		{Plan{Restart: true}, "B", giveUp},
		{Plan{Restart: true}, "LLLLL01MB0", again},
	} {
		var past history
		for i, end := range c.ends {
			want := again
			if i == len(c.ends)-1 {
				want = c.last
			}
			if got := past.decide(c.plan, exits[end], 0); got != want {
				t.Errorf("%+v after %s: the decision is %d, not %d", c.plan, c.ends[:i+1], got, want)
			}
		}
	}
}

func TestThePauseGrowsUntilATryLasts(t *testing.T) {
	var past history
	crash := &heddlev1.Exit{Cause: heddlev1.ExitCause_EXIT_CAUSE_EXITED, Code: 1}
	for range 100 {
		before := past.pause
		past.decide(Plan{Restart: true}, crash, time.Second)
		if past.pause <= before && past.pause != longestPause {
			t.Fatalf("the pause went from %v to %v", before, past.pause)
		}
	}
	past.decide(Plan{Restart: true}, crash, time.Hour)
	if past.pause != 0 {
		t.Errorf("after an hour's work the pause is %v", past.pause)
	}
}
