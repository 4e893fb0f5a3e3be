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
)

// greetingPatience bounds the wait for a shim that is frozen.
const greetingPatience = 20 * time.Second

// A Starter starts shims. It keeps one in reserve, so that a container does not
// wait for a process to boot.
type Starter struct {
	label   string
	spare   chan *child
	booting sync.WaitGroup
	// stocking is held while the spare is being replaced.
	stocking sync.Mutex
}

// NewStarter returns a starter whose shims show label in their command line.
func NewStarter(label string) *Starter {
	s := &Starter{label: label, spare: make(chan *child, 1)}
	s.restock()
	return s
}

// Close ends the spare shim. No Start may be under way.
func (s *Starter) Close() {
	s.booting.Wait()
	select {
	case spare := <-s.spare:
		spare.discard()
	default:
	}
}

// Start hands spec to a shim. Whether its program can start shows in the outcome.
func (s *Starter) Start(spec Spec) (*Shim, error) {
	defer s.restock()
	select {
	case spare := <-s.spare:
		// A spare that was killed while it waited takes nothing on.
		if shim, err := spare.assign(spec); !errors.Is(err, errSilent) {
			return shim, err
		}
	default:
	}
	fresh, err := s.boot()
	if err != nil {
		return nil, fmt.Errorf("start a shim: %w", err)
	}
	return fresh.assign(spec)
}

func (s *Starter) restock() {
	s.booting.Go(func() {
		s.stocking.Lock()
		defer s.stocking.Unlock()
		if len(s.spare) > 0 {
			return
		}
		// After an error the next Start meets the same one, and reports it.
		if fresh, err := s.boot(); err == nil {
			s.spare <- fresh
		}
	})
}

// A child is a shim that this process started.
type child struct {
	command *exec.Cmd
	stdin   io.WriteCloser
	stdout  io.ReadCloser
}

func (s *Starter) boot() (*child, error) {
	path, err := ownBinary()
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

func (c *child) assign(spec Spec) (*Shim, error) {
	watchdog := time.AfterFunc(greetingPatience, func() { _ = c.command.Process.Kill() })
	defer watchdog.Stop()
	var answer greeting
	if json.NewEncoder(c.stdin).Encode(spec) != nil || json.NewDecoder(c.stdout).Decode(&answer) != nil {
		c.discard()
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
