// Package runjob submits "heddle run", and prints the output of its copies as it comes.
package runjob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/logs"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/internal/runmaster"
)

// A Command asks for copies of any program to be run.
type Command struct {
	Plan    runmaster.Plan
	Options submit.Options
	// Files appear in the working directory of every copy.
	Files []submit.File
	// Stdout and Stderr get the copies' output.
	Stdout, Stderr io.Writer
	// StatusFile, if set, is emptied, and gets the command's exit status if the run ends with one.
	StatusFile string
	// Result is as in [submit.Request]. If it is to be printed, Stderr gets all of the copies' output.
	Result *submit.Result
}

// How long copies wait for a client that has stopped reading: by default, and at
// least, since a client that is well is silent between its readings.
const readerTimeout, minReaderTimeout = time.Minute, 5 * time.Second

// Run is [submit.Run] for a command, whose output it prints as it comes. The
// command is killed if its output has nowhere to go.
func Run(ctx context.Context, command Command) error {
	if err := command.Plan.Check(); err != nil {
		return cli.WithCode(cli.ExitUsage, err)
	}
	if command.StatusFile == "" {
		return command.run(ctx)
	}
	if command.Options.Detach {
		return cli.Usagef("--status-file needs the run's end, which --detach does not wait for")
	}
	file, err := os.Create(command.StatusFile)
	if err != nil {
		return fmt.Errorf("--status-file: %w", err)
	}
	err = command.run(ctx)
	return errors.Join(err, writeStatus(file, err), file.Close())
}

func (c Command) run(ctx context.Context) error {
	ctx, kill := context.WithCancel(ctx)
	defer kill()
	if c.Result != nil && c.Result.Wanted {
		c.Stdout = c.Stderr
	}
	console := display.NewPlain(c.Stderr, c.Options.Quiet)
	if _, given := c.Plan.Environment[resource.GPUVariable]; given {
		console.Warn("--env " + resource.GPUVariable + " is ignored: each copy is told the GPUs that it was granted; ask for some with --gpus")
	}
	printer, follower := logs.NewPrinter(c.Stdout, c.Stderr, console, c.Plan.Containers), new(logs.Follower)
	request := submit.Request{Options: c.Options, Files: c.Files, Display: console, Stdout: c.Stdout, Result: c.Result}
	err := submit.Run(ctx, request, func(ctx context.Context, request submit.Request) (*submit.Handle, error) {
		handle, err := c.start(ctx, request)
		if err != nil {
			return nil, err
		}
		if handle.Client() == nil {
			return handle, printer.PrintKept(ctx, c.Options.Embedded.WorkDir, handle.ID())
		}
		follower = printer.Follow(handle.Client().LogCursor(handle.ID()), c.Options.LeaderTimeout, kill)
		handle.SetDisplay(follower)
		return handle, nil
	})
	return errors.Join(err, follower.Err())
}

func (c Command) start(ctx context.Context, request submit.Request) (*submit.Handle, error) {
	s, err := submit.New(request)
	if err != nil {
		return nil, err
	}
	if err := s.SetDigest(fmt.Sprintf("%q %q %d", c.Plan.Command, c.Plan.Environment, c.Plan.Containers)); err != nil {
		return nil, err
	}
	return s.Submit(ctx, c)
}

// Spec implements [submit.Application].
func (c Command) Spec(ctx context.Context, target submit.Target) (*heddlev1.ApplicationSpec, error) {
	files, err := target.ShipFiles(ctx, len(fmt.Sprint(c.Plan)))
	if err != nil {
		return nil, err
	}
	o := &c.Options
	if !o.Detach {
		c.Plan.ReaderTimeout = max(cmp.Or(o.LeaderTimeout, readerTimeout), minReaderTimeout)
	}
	return c.Plan.Spec(cmp.Or(o.Name, path.Base(c.Plan.Command[0])), target.ContainerSize(o.Size(nil)), files)
}

// writeStatus stores the status of a run's command, if the run ended with one.
func writeStatus(file *os.File, outcome error) error {
	status, known := 0, outcome == nil
	if ended, ok := errors.AsType[*submit.EndedError](outcome); ok {
		status, known = runmaster.FailedStatus(ended.Application)
	}
	if !known {
		return nil
	}
	_, err := fmt.Fprintln(file, status)
	return err
}
