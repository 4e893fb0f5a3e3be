package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/base/wake"
)

const (
	// spareShims are enough for an ApplicationMaster and its first worker.
	spareShims = 2
	// restockDelay keeps a new spare from competing with the start of the
	// container that took the old one.
	restockDelay = 200 * time.Millisecond
	// handshakeTimeout bounds the wait for a shim that is frozen.
	handshakeTimeout = 20 * time.Second
)

// A Starter starts shims. It keeps some in reserve, so that a container does not
// wait for a process to boot.
type Starter struct {
	label  string
	spares chan *child
	// Each Start signals taken, and also missed if it found no spare.
	taken, missed chan struct{}
	closing       chan struct{}
	stocking      sync.WaitGroup
}

// NewStarter returns a starter whose shims show label in their command line.
func NewStarter(label string) *Starter {
	s := &Starter{
		label: label, spares: make(chan *child, spareShims),
		taken: make(chan struct{}, 1), missed: make(chan struct{}, 1), closing: make(chan struct{}),
	}
	s.stocking.Go(s.keepSpares)
	return s
}

// Close ends the spare shims. No Start may be under way.
func (s *Starter) Close() {
	close(s.closing)
	s.stocking.Wait()
	for len(s.spares) > 0 {
		(<-s.spares).discard()
	}
}

// Start hands spec to a shim. Whether its program can start shows in the outcome.
func (s *Starter) Start(spec Spec) (*Shim, error) {
	defer wake.Up(s.taken)
	select {
	case spare := <-s.spares:
		// A spare that was killed while it waited takes nothing on.
		if shim, err := spare.assign(spec); !errors.Is(err, errSilent) {
			return shim, err
		}
	default:
	}
	defer wake.Up(s.missed)
	fresh, err := s.boot()
	if err != nil {
		return nil, fmt.Errorf("start a shim: %w", err)
	}
	return fresh.assign(spec)
}

func (s *Starter) keepSpares() {
	for {
		for len(s.spares) < spareShims {
			fresh, err := s.boot()
			if err != nil {
				break // The next Start meets the same error, and reports it.
			}
			s.spares <- fresh
		}
		select {
		case <-s.taken:
		case <-s.closing:
			return
		}
		select {
		case <-time.After(restockDelay):
		case <-s.missed:
		case <-s.closing:
			return
		}
	}
}

// A child is a shim that this process started.
type child struct {
	command *exec.Cmd
	stdin   io.WriteCloser
	stdout  io.ReadCloser
}

func (s *Starter) boot() (*child, error) {
	path, err := OwnBinary()
	if err != nil {
		return nil, err
	}
	c := &child{command: &exec.Cmd{
		Path: path,
		Args: []string{programName, s.label},
		Env:  []string{"GOMAXPROCS=2"},
		Dir:  "/",
		// Signals meant for the NodeManager's terminal or group must not reach it.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}}
	if c.stdin, err = c.command.StdinPipe(); err != nil {
		return nil, err
	}
	if c.stdout, err = c.command.StdoutPipe(); err != nil {
		return nil, errors.Join(err, c.stdin.Close())
	}
	return c, c.command.Start()
}

var errSilent = errors.New("the shim did not answer (a program that runs a NodeManager must first call nodemanager.Init)")

// An ExitError says that the program ended by itself before it became a shim.
type ExitError struct{ Status int }

func (e ExitError) Error() string { return fmt.Sprintf("%v: exit status %d", errSilent, e.Status) }
func (ExitError) Unwrap() error   { return errSilent }

func (c *child) assign(spec Spec) (*Shim, error) {
	watchdog := time.AfterFunc(handshakeTimeout, func() { _ = c.command.Process.Kill() })
	defer watchdog.Stop()
	var answer handshake
	if json.NewEncoder(c.stdin).Encode(spec) != nil || json.NewDecoder(c.stdout).Decode(&answer) != nil {
		c.discard()
		if state := c.command.ProcessState; state != nil && state.Exited() {
			return nil, ExitError{state.ExitCode()}
		}
		return nil, errSilent
	}
	if answer.Problem != "" {
		c.discard()
		return nil, errors.New(answer.Problem)
	}
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		_, _ = io.Copy(io.Discard, c.stdout) // Waiting here ties up no thread.
		_ = c.command.Wait()
	}()
	return &Shim{dir: spec.Dir, gone: gone}, nil
}

func (c *child) discard() {
	_ = c.command.Process.Kill()
	_ = c.command.Wait()
}
