// Package retry sets up the back-off library the way Heddle uses it: with no
// jitter and no limit on the total time, unless the caller adds them.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Doubling returns pauses that double from first up to longest. It reads no clock.
func Doubling(first, longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: longest}
}

var errNotDone = errors.New("not done")

// Until calls done until it returns true, and reports whether it did. It gives up
// when ctx ends, or after maxTries calls unless that is zero.
func Until(ctx context.Context, pauses backoff.BackOff, maxTries uint, done func() bool) bool {
	_, err := backoff.Retry(ctx, func() (none struct{}, _ error) {
		if done() {
			return none, nil
		}
		return none, errNotDone
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(maxTries), backoff.WithMaxElapsedTime(0))
	return err == nil
}

// Sleep waits for d, or until ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
