package harness

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Result is how a command ended. The code is -1 after a fatal signal.
type Result struct {
	Code           int
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("exit %d\n--- stdout\n%s\n--- stderr\n%s", r.Code, tail(r.Stdout), tail(r.Stderr))
}

func tail(text string) string { return text[max(0, len(text)-8000):] }

// A Command is a program that runs in the background. It is killed when its test ends.
type Command struct {
	sandbox        *Sandbox
	command        *exec.Cmd
	stdout, stderr transcript
	ended          chan struct{}
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// Start runs the sandbox's binary in the background.
func (s *Sandbox) Start(args ...string) *Command {
	s.T.Helper()
	c := &Command{sandbox: s, command: exec.Command(s.Binary, args...), ended: make(chan struct{})}
	c.command.Dir, c.command.Env = s.Dir, s.Env
	c.command.Stdout, c.command.Stderr = &c.stdout, &c.stderr
	c.command.WaitDelay = time.Second // A child that outlives it may hold its output open.
	s.must(c.command.Start())
	go func() {
		_ = c.command.Wait() // The process's state says it all.
		close(c.ended)
	}()
	s.T.Cleanup(func() {
		c.Signal(syscall.SIGKILL)
		<-c.ended
	})
	return c
}

// Run runs the sandbox's binary to its end.
func (s *Sandbox) Run(args ...string) Result {
	s.T.Helper()
	return s.Start(args...).Wait()
}

// MustRun is Run for a command that has to succeed.
func (s *Sandbox) MustRun(args ...string) Result {
	s.T.Helper()
	return s.Start(args...).MustSucceed()
}

// Detach runs a submitting command with --detach, and returns the job's id.
func (s *Sandbox) Detach(args ...string) string {
	s.T.Helper()
	return strings.TrimSuffix(s.MustRun(append(slices.Clip(args), "--detach")...).Stdout, "\n")
}

// JSON runs a command with --json and decodes what it prints.
func JSON[T any](s *Sandbox, args ...string) (value T) {
	s.T.Helper()
	s.must(json.Unmarshal([]byte(s.MustRun(append(slices.Clip(args), "--json")...).Stdout), &value))
	return value
}

// Pid is the command's process id.
func (c *Command) Pid() int { return c.command.Process.Pid }

// Signal signals the command, unless it has ended.
func (c *Command) Signal(signal syscall.Signal) { _ = c.command.Process.Signal(signal) }

// Stderr is what the command has printed there so far.
func (c *Command) Stderr() string { return c.stderr.String() }

// Stdout is what the command has written there so far.
func (c *Command) Stdout() string { return c.stdout.String() }

// Ended reports whether the command is over.
func (c *Command) Ended() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

// Await waits for a condition, and ends the test if the command ends first.
func (c *Command) Await(what string, holds func() bool) {
	c.sandbox.T.Helper()
	met := false
	eventually(Patience, func() bool {
		ended := c.Ended()
		met = holds()
		return met || ended
	})
	if !met {
		c.sandbox.T.Fatalf("waited in vain for %s from %s\n%s", what, c.command, tail(c.Stderr()))
	}
}

// AwaitStderr waits until the command has printed text there.
func (c *Command) AwaitStderr(text string) {
	c.sandbox.T.Helper()
	c.Await(fmt.Sprintf("%q", text), func() bool { return strings.Contains(c.Stderr(), text) })
}

// Wait waits for the command's end.
func (c *Command) Wait() Result {
	c.sandbox.T.Helper()
	select {
	case <-c.ended:
	case <-time.After(Patience):
		c.sandbox.T.Fatalf("%s has not ended after %v\n%s", c.command, Patience, tail(c.Stderr()))
	}
	return Result{c.command.ProcessState.ExitCode(), c.stdout.String(), c.Stderr()}
}

// MustSucceed is Wait for a command that has to succeed.
func (c *Command) MustSucceed() Result {
	c.sandbox.T.Helper()
	result := c.Wait()
	if result.Code != 0 {
		c.sandbox.T.Fatalf("%s: %v", c.command, result)
	}
	return result
}
