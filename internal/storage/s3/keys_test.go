package s3

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestKeysAreRefreshedHalfwayAndOutlastAFailingSource(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var failure error
		fetches := 0
		cache := newKeyCache(Keys{}, func(context.Context) (Keys, error) {
			fetches++
			return Keys{Access: fmt.Sprint(fetches), Expires: time.Now().Add(time.Hour)}, failure
		})
		down := errors.New("the source is down")
		for _, step := range []struct {
			after   time.Duration
			failure error
			want    string
		}{{0, nil, "1"}, {29 * time.Minute, nil, "1"}, {time.Minute, nil, "2"}, {30 * time.Minute, down, "2"}, {15 * time.Minute, nil, "4"}} {
			time.Sleep(step.after)
			failure = step.failure
			if keys, err := cache.Get(t.Context()); keys.Access != step.want || (err == nil) != (step.failure == nil) {
				t.Fatalf("got key %s and %v, want %v", keys.Access, err, step)
			}
		}
	})
}
