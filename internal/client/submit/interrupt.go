package submit

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// duplicateWindow is how soon the same signal again is not meant as a second one.
// timeout(1), for one, signals both its child and the child's group.
const duplicateWindow = 250 * time.Millisecond

// interruptions returns a context that ends with the first signal, or with ctx,
// and one that ends with the next.
func interruptions(ctx context.Context) (first, second context.Context, stop func()) {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	first, second, end := countSignals(ctx, signals)
	return first, second, func() {
		signal.Stop(signals)
		end()
	}
}

func countSignals(ctx context.Context, signals <-chan os.Signal) (first, second context.Context, stop func()) {
	first, endFirst := context.WithCancel(ctx)
	second, endSecond := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		var earlier os.Signal
		select {
		case earlier = <-signals:
			endFirst()
		case <-first.Done():
		}
		for at := time.Now(); second.Err() == nil; {
			select {
			case next := <-signals:
				// A caller that ends ctx at a signal may be ahead of that very signal.
				earlier = cmp.Or(earlier, next)
				if next != earlier || time.Since(at) >= duplicateWindow {
					endSecond(errors.New("interrupted again"))
				}
			case <-second.Done():
			}
		}
	}()
	return first, second, func() {
		endFirst()
		endSecond(nil)
	}
}
