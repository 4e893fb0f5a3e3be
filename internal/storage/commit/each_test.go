package commit

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFailureStartsNoRequestAndAbandonsNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure, fails := errors.New("failure"), make([]bool, 3*parallelRequests)
		fails[0] = true
		var answered atomic.Int32
		err := each(t.Context(), fails, func(ctx context.Context, fail bool) error {
			time.Sleep(time.Second)
			if fail {
				return failure
			}
			time.Sleep(time.Second)
			if ctx.Err() == nil {
				answered.Add(1)
			}
			return nil
		})
		if !errors.Is(err, failure) || answered.Load() != parallelRequests-1 {
			t.Errorf("got %v after %d answers, want the failure after %d", err, answered.Load(), parallelRequests-1)
		}
	})
}
