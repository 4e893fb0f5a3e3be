package submit

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/runmaster"
)

// A Command asks for copies of any program to be run.
type Command struct {
	Plan    runmaster.Plan
	Options Options
	// Files appear in the working directory of every copy.
	Files []File
	// Stdout and Stderr get the copies' output.
	Stdout, Stderr io.Writer
	// StatusFile, if set, is emptied, and gets the command's exit status if the run ends with one.
	StatusFile string
	// Result is as in [Request]. If it is to be printed, Stderr gets all of the copies' output.
	Result *Result
}

// How long copies wait for a client that has fallen silent: by default, and at
// least, since a client that is well is silent between its readings.
const readerPatience, leastReaderPatience = time.Minute, 5 * time.Second

// RunCommand is [Run] for a command, whose output it prints as it comes. The
// command is killed if its output has nowhere to go.
func RunCommand(ctx context.Context, command Command) error {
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
	if c.Result != nil && c.Result.wanted {
		c.Stdout = c.Stderr
	}
	// It is never live: a block that is redrawn would wipe out the command's output.
	display := &console{w: c.Stderr, quiet: c.Options.Quiet, shown: map[string]bool{}}
	output := &outputDisplay{Display: display, kill: kill, printer: newPrinter(c, display)}
	request := Request{Options: c.Options, Display: display, Stdout: c.Stdout, Result: c.Result}
	err := run(ctx, request, func(ctx context.Context, request Request) (*Handle, error) {
		handle, err := c.submit(ctx, request)
		if err == nil && handle.earlier != nil {
			return handle, output.printer.printKept(ctx, c.Options.WorkDir, handle.id)
		}
		if err == nil {
			output.cursor, output.patience, handle.display = handle.client.LogCursor(handle.id), handle.patience, output
			output.cursor.Attach()
		}
		return handle, err
	})
	return errors.Join(err, output.err)
}

func (c Command) submit(ctx context.Context, request Request) (*Handle, error) {
	if err := request.Options.check(); err != nil {
		return nil, err
	}
	clientFile, err := request.clientFile()
	if err != nil {
		return nil, err
	}
	executable, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program's file: %w", err)
	}
	s := &submission{Request: request, files: append([]File{{Name: mrpb.BinaryFile, Path: executable, Executable: true}}, c.Files...)}
	if err := s.digestCommand(c); err != nil {
		return nil, err
	}
	if clientFile == "" {
		return s.withLocalKey(ctx, func(ctx context.Context) (*Handle, error) {
			// No run resumes another: the same command may rightly be given twice.
			run, err := s.openRun(ctx, sha256.Sum256([]byte(rand.Text())))
			if err != nil {
				return nil, err
			}
			id, err := s.startCluster(ctx, run, c.sender(s))
			return s.handleOf(run, id, err)
		})
	}
	client, err := cli.Dial(clientFile)
	if err != nil {
		return nil, err
	}
	id, err := s.approach(ctx, client, clientFile)
	if id == "" && err == nil {
		id, err = s.sendToCluster(ctx, client, c.sender(s))
	}
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return Attach(client, id, s.Display, s.Options.Patience), nil
}

func (c Command) sender(s *submission) sender {
	return func(ctx context.Context, client *api.Client, nodes []*heddlev1.Node, ship shipper) (string, error) {
		shipping, shipped := s.whileLed(ctx, client)
		files, err := s.shipFiles(shipping, ship, len(fmt.Sprint(c.Plan)))
		if err = cmp.Or(shipped(), err); err != nil {
			return "", err
		}
		o := &c.Options
		size := containerSize(units.Resources(o.Memory, o.CPUs), o.masterMemory(), o.eligible(nodes))
		if !o.Detach {
			c.Plan.ReaderPatience = max(cmp.Or(o.Patience, readerPatience), leastReaderPatience)
		}
		spec, err := c.Plan.Spec(cmp.Or(o.Name, path.Base(c.Plan.Command[0])), size, files)
		if err != nil {
			return "", err
		}
		return s.submit(ctx, client, spec)
	}
}
