// Package pipe runs a streaming job's command: it feeds its stdin, drains its
// stdout, reads its reporter lines, and explains its failures.
package pipe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// leftoverGrace is how long the processes that a command leaves behind may hold
// its pipes open.
const leftoverGrace = 2 * time.Second

// A Reporter hears what a command reports, from several goroutines.
type Reporter interface {
	// Progress says that the command read or wrote something.
	Progress()
	Count(group, name string, amount int64)
	SetStatus(status string)
	Warn(message string)
}

// A Command is a mapper, combiner or reducer.
type Command struct {
	// Role names the command in errors.
	Role string
	Line string
	Env  []string
	// Dir is its working directory. If empty, that is our own.
	Dir string
	// TolerateExit accepts any exit status.
	TolerateExit bool
	// ReporterPrefix starts the stderr lines that go to Reporter. All other lines
	// go to Log.
	ReporterPrefix string
	Reporter       Reporter
	Log            io.Writer
}

// Run starts the command, and calls feed and drain at the same time. A command
// may stop reading early: feed's writes then fail, and feed is to return that
// error, which does not count against the command. When Run returns, both
// functions have, and no process is left in the command's group.
func (c Command) Run(ctx context.Context, feed func(io.Writer) error, drain func(io.Reader) error) error {
	p, err := c.start()
	if err != nil {
		return err
	}
	defer p.close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	stopWatching := context.AfterFunc(ctx, p.kill)

	var streams sync.WaitGroup
	stream := func(work func() error) {
		streams.Go(func() {
			if err := work(); err != nil && !errors.Is(err, errStoppedReading) {
				fail(err)
			}
		})
	}
	stderr := newStderr(c)
	stream(func() error {
		err := feed(p.stdin)
		if err == nil { // otherwise the command must not take what it got for the whole
			_ = p.stdin.file.Close()
		}
		return err
	})
	stream(func() error { return drain(p.stdout) })
	stream(func() error { return stderr.consume(p.stderr) })

	exit := p.cmd.Wait()
	p.stdin.cutOff()
	grace := time.AfterFunc(leftoverGrace, func() {
		if exit == nil && p.stdout.hasWriter() {
			fail(c.failure("left a process behind that held its stdout open, so its output may not be whole",
				"Have it wait for that process, or start that with >/dev/null."))
		}
		p.kill()
	})
	streams.Wait()
	grace.Stop()
	stopWatching()
	p.kill()
	return cmp.Or(context.Cause(ctx), c.judge(exit, p.path, stderr.tail()))
}

func (c Command) judge(exit error, path, stderr string) error {
	var status *exec.ExitError
	if !errors.As(exit, &status) {
		return exit
	}
	wait, _ := status.Sys().(syscall.WaitStatus)
	what, silence := fmt.Sprintf("exited with status %d", status.ExitCode()), ""
	switch {
	case wait.Signaled():
		what = fmt.Sprintf("was ended by signal %d (%v)", wait.Signal(), wait.Signal())
	case c.TolerateExit:
		return nil
	case stderr == "":
		silence = "It wrote nothing to stderr. If that status is normal, as when grep finds no match, " +
			"set -D stream.non.zero.exit.is.failure=false."
	}
	return c.failure(what, stderr, cmp.Or(c.scriptHint(path), ShellHint(c.Line), silence))
}

func (c Command) failure(what string, details ...string) error {
	details = slices.DeleteFunc(details, func(s string) bool { return s == "" })
	return errors.New(strings.Join(append([]string{fmt.Sprintf("the %s %q %s", c.Role, c.Line, what)}, details...), "\n"))
}

// A process is a running command, the leader of its own process group.
type process struct {
	cmd            *exec.Cmd
	path           string
	stdin          *stdinWriter
	stdout, stderr *outputReader
}

func (c Command) start() (*process, error) {
	words := Split(c.Line)
	if len(words) == 0 {
		return nil, c.failure("is empty")
	}
	path, err := c.locate(words[0])
	if err != nil {
		return nil, c.failure(fmt.Sprintf("cannot find %q: %v", words[0], err), ShellHint(c.Line))
	}
	p, err := c.spawn(path, words[1:])
	if errors.Is(err, syscall.ENOEXEC) && !c.isBinary(path) {
		// A script with no #! line is the shell's, as for execvp and for Java.
		p, err = c.spawn("/bin/sh", append([]string{path}, words[1:]...))
	}
	if err != nil {
		return nil, c.failure(fmt.Sprintf("cannot start: %v", err), c.scriptHint(path))
	}
	return p, nil
}

func (c Command) spawn(path string, args []string) (_ *process, err error) {
	var ours, theirs [3]*os.File
	defer func() {
		closeAll(theirs[:]...)
		if err != nil {
			closeAll(ours[:]...)
		}
	}()
	for i := range ours {
		if ours[i], theirs[i], err = os.Pipe(); err != nil {
			return nil, err
		}
	}
	ours[0], theirs[0] = theirs[0], ours[0]
	enlarge(ours[0])
	enlarge(ours[1])
	cmd := &exec.Cmd{
		Path: path, Args: append([]string{path}, args...), Env: c.Env, Dir: c.Dir,
		Stdin: theirs[0], Stdout: theirs[1], Stderr: theirs[2],
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	progress := c.Reporter.Progress
	return &process{cmd, path, &stdinWriter{ours[0], progress}, newOutputReader(ours[1], progress), newOutputReader(ours[2], progress)}, nil
}

// kill ends the group, and stops waiting for whatever has escaped it.
func (p *process) kill() {
	_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL) // usually none is left
	p.stdin.cutOff()
	p.stdout.cutOff()
	p.stderr.cutOff()
}

func (p *process) close() { closeAll(p.stdin.file, p.stdout.file, p.stderr.file) }

func closeAll(pipes ...*os.File) {
	for _, pipe := range pipes {
		_ = pipe.Close() // a pipe has nothing to flush
	}
}
