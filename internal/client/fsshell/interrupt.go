package fsshell

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// cleanupTime is how long an interrupted command has to remove a partial file.
const cleanupTime = 2 * time.Second

// Interruptible returns a context that ends at SIGINT or SIGTERM. A command that
// is stuck in a call which takes no context is soon ended all the same.
func Interruptible(ctx context.Context) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	go func() {
		select {
		case received := <-signals:
			cancel()
			time.Sleep(cleanupTime)
			os.Exit(128 + int(received.(syscall.Signal)))
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		cancel()
	}
}
