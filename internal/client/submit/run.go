package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
)

// Run submits a job and follows it to its end, as a command does. The first
// SIGINT or SIGTERM, or the end of ctx, kills the job; another signal stops the
// wait for its cleanup. The error carries the command's exit code.
func Run(ctx context.Context, request Request, submit func(context.Context, Request) (*Handle, error)) error {
	request.setDefaults()
	interrupted, abandoned, stop := interruptions(ctx)
	defer stop()
	// Otherwise a reader of stderr that goes away, as head does, would end the process.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	defer signal.Stop(brokenPipes)

	handle, err := submit(interrupted, request)
	if err != nil {
		if errors.Is(err, context.Canceled) && !errors.Is(err, errMaybeSubmitted) {
			return errors.New("interrupted before the job was submitted")
		}
		return err
	}
	request.Result.id = handle.ID()
	if !request.Options.Detach || interrupted.Err() != nil {
		request.Result.last, err = handle.follow(interrupted, abandoned)
	} else if !request.Result.Wanted {
		_, err = fmt.Fprintln(request.Stdout, handle.ID())
	}
	// What is left of the job's scratch files does not change its outcome.
	if err := handle.Close(); err != nil {
		request.Display.Warn(fmt.Sprintf("could not clean up: %v", err))
	}
	return err
}

func (h *Handle) follow(interrupted, abandoned context.Context) (*heddlev1.Application, error) {
	ctx, cancel := context.WithCancelCause(abandoned)
	var killer sync.WaitGroup
	killer.Go(func() {
		select {
		case <-interrupted.Done():
		case <-ctx.Done():
			return
		}
		h.display.Note("Interrupted: killing " + h.id)
		if err := h.Kill(ctx); errors.Is(err, api.ErrNoLeader) {
			cancel(fmt.Errorf("it could not be killed: %w", err))
		} else if err != nil && ctx.Err() == nil {
			h.display.Warn(err.Error())
		}
	})
	app, err := h.Wait(ctx)
	cancel(nil)
	killer.Wait()
	return app, err
}
