package submit

import (
	"context"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestADuplicateIsNotASecondSignal(t *testing.T) {
	for name, c := range map[string]struct {
		next     os.Signal
		after    time.Duration
		abandons bool
	}{
		"an echo":      {syscall.SIGTERM, time.Millisecond, false},
		"a repetition": {syscall.SIGTERM, time.Second, true},
		"another":      {syscall.SIGINT, time.Millisecond, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			signals := make(chan os.Signal)
			first, second, stop := countSignals(t.Context(), signals)
			defer stop()
			signals <- syscall.SIGTERM
			time.Sleep(c.after)
			signals <- c.next
			synctest.Wait()
			if first.Err() == nil || (second.Err() != nil) != c.abandons {
				t.Errorf("after %s, the first has %v and the second %v", name, first.Err(), second.Err())
			}
		})
	}
}

func TestASignalThatEndedTheContextCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals := make(chan os.Signal)
		ctx, cancel := context.WithCancel(t.Context())
		_, second, stop := countSignals(ctx, signals)
		defer stop()
		cancel()
		synctest.Wait()
		signals <- syscall.SIGINT
		synctest.Wait()
		if second.Err() != nil {
			t.Error("the job was abandoned before it could be killed")
		}
	})
}
