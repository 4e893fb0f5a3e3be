package localcluster

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

const stopTimeout = 10 * time.Second

// A process is one service of a development cluster.
type process struct {
	dir     string
	command *exec.Cmd
	ended   chan struct{}
}

// startProcess runs the service that is configured in dir, and describes its end on exits.
func startProcess(service, dir string, exits chan<- error) (*process, error) {
	executable, err := os.Executable()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(filepath.Join(dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{dir: dir, command: exec.Command(executable, service, "--config", filepath.Join(dir, configFile)), ended: make(chan struct{})}
	p.command.Stdout, p.command.Stderr = log, log
	// In a group of its own it does not get the terminal's Ctrl-C, and stopped in order.
	p.command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	tieToParent(p.command.SysProcAttr)

	started := make(chan error)
	go func() {
		runtime.LockOSThread() // The signal follows the death of the thread that forks.
		defer runtime.UnlockOSThread()
		err := p.command.Start()
		started <- err
		if err != nil {
			return
		}
		_ = p.command.Wait() // The process's state has the outcome.
		exits <- p.describeExit(log.Name())
		close(p.ended)
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", filepath.Base(dir), err)
	}
	if err := os.WriteFile(p.pidFile(), []byte(strconv.Itoa(p.command.Process.Pid)+"\n"), 0o600); err != nil {
		p.stop()
		return nil, err
	}
	return p, nil
}

func (p *process) pidFile() string { return filepath.Join(p.dir, "pid") }

func (p *process) describeExit(logFile string) error {
	state, name := p.command.ProcessState, filepath.Base(p.dir)
	if state.ExitCode() <= 0 {
		return fmt.Errorf("%s has ended (%v)", name, state)
	}
	log, _ := os.ReadFile(logFile) // The message does without.
	log = bytes.TrimSpace(log)
	return fmt.Errorf("%s has ended (%v), and the last line of %s is: %s", name, state, logFile, log[bytes.LastIndexByte(log, '\n')+1:])
}

func (p *process) stop() {
	// Signals fail only if it has ended already. SIGCONT is for one frozen by hand.
	_ = p.command.Process.Signal(syscall.SIGTERM)
	_ = p.command.Process.Signal(syscall.SIGCONT)
	defer time.AfterFunc(stopTimeout, func() { _ = p.command.Process.Kill() }).Stop()
	<-p.ended
	_ = os.Remove(p.pidFile())
}
