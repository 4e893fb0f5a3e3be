// Package lockfile keeps a second process out of a folder that one process uses.
package lockfile

import (
	"context"
	"errors"
	"time"

	"github.com/gofrs/flock"
)

const (
	timeout = 5 * time.Second
	pause   = 10 * time.Millisecond
)

// ErrHeld means that another process has the lock, and kept it for as long as [Take] waits.
var ErrHeld = errors.New("the lock is held")

// Take locks a file, and makes it if need be. It waits a few seconds for a holder, because a
// lock can outlast a killed process: a child that it had just forked shares the lock until exec.
func Take(path string) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	lock := flock.New(path)
	if _, err := lock.TryLockContext(ctx, pause); errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrHeld
	} else if err != nil {
		return nil, err
	}
	return lock, nil
}
