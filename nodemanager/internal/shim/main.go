package shim

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/nodemanager/internal/process"
)

const (
	maxReason = 900
	// controlPoll is how often a shim checks that orders can still reach it.
	controlPoll = 500 * time.Millisecond
)

// Init turns the process into a shim, never to return, if it was started as one.
func Init() {
	if len(os.Args) == 0 || os.Args[0] != programName {
		return
	}
	nameProcess()
	serve()
	syscall.Exit(0) // Unlike os.Exit, this does not linger under the race detector.
}

// handshake is the shim's one answer to its starter.
type handshake struct{ Problem string }

func serve() {
	signals, children := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	signal.Notify(children, syscall.SIGCHLD)
	specs, orders := make(chan Spec), make(chan Order)
	go readStarter(specs, orders)
	var spec Spec
	select {
	case spec = <-specs:
	case <-signals:
	}
	if spec.Dir == "" {
		return
	}

	current := status{Mark: spec.Mark, Cgroup: spec.Cgroup, Shim: process.Identify(os.Getpid())}
	output := newOutput(spec)
	file, err := claim(spec.Dir, current, orders, output.setPosition)
	if err != nil {
		_ = json.NewEncoder(os.Stdout).Encode(handshake{Problem: err.Error()})
		return
	}
	// If this goes through, the starter was still alive when the FIFO got its
	// reader, so no successor can have taken the container for dead.
	if json.NewEncoder(os.Stdout).Encode(handshake{}) != nil {
		return
	}
	go func() {
		received := <-signals
		orders <- Order{Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Reason: "its shim was told to stop by a signal (" + received.String() + ")"}
	}()

	outcome := run(spec, output, orders, children, func(program process.ID) {
		current.Program = program
		_ = current.write(file) // Without it, the program is still found by its mark.
	})
	outcome.Reason = clip.Text(outcome.Reason, maxReason)
	current.Outcome = &outcome
	_ = current.write(file) // Nobody is left to tell; the container counts as lost.
}

// readStarter passes on the spec, which is empty if the starter needs no shim
// after all, and then the starter's end.
func readStarter(specs chan<- Spec, orders chan<- Order) {
	var spec Spec
	if json.NewDecoder(os.Stdin).Decode(&spec) != nil {
		spec = Spec{}
	}
	specs <- spec
	if spec.StopWithParent {
		_, _ = io.Copy(io.Discard, os.Stdin)
		orders <- Order{Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Reason: "the process that ran its node ended"}
	}
}

// claim makes the shim's files, and returns the one for its status.
func claim(dir string, first status, orders chan<- Order, setPosition func(Positions)) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, statusFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := first.write(file); err != nil {
		return nil, err
	}
	path := filepath.Join(dir, controlFile)
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, &os.PathError{Op: "mkfifo", Path: path, Err: err}
	}
	// Being a writer too, the shim never sees the FIFO end.
	control, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	held, err := control.Stat()
	if err != nil {
		return nil, err
	}
	go func() {
		awaitRemoval(path, held)
		orders <- Order{Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Reason: "its folder in stateDir was removed"}
	}()
	go func() {
		for lines := bufio.NewScanner(control); lines.Scan(); {
			var order Order
			var read Positions
			if _, err := fmt.Sscanf(lines.Text(), readFormat, &read[0], &read[1]); err == nil {
				setPosition(read)
			} else if json.Unmarshal(lines.Bytes(), &order) == nil {
				orders <- order
			}
		}
	}()
	return file, nil
}

// awaitRemoval returns once path no longer names the file that is held.
func awaitRemoval(path string, held fs.FileInfo) {
	for range time.Tick(controlPoll) {
		named, err := os.Stat(path)
		if errors.Is(err, fs.ErrNotExist) || err == nil && !os.SameFile(held, named) {
			return
		}
	}
}
