package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"
	"time"

	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/nodemanager/internal/process"
)

const (
	// adoptedPoll is how often a shim that is not our child is looked for.
	adoptedPoll = 50 * time.Millisecond
	// orderTimeout is how long past its grace a shim has to carry out an order.
	orderTimeout = 3 * time.Second
)

// A Shim is the NodeManager's handle on a shim process.
type Shim struct {
	dir  string
	gone <-chan struct{} // Nil for an adopted one.
}

// Adopt returns the shim that an earlier process started in dir. It may have
// ended, or never have begun.
func Adopt(dir string) *Shim { return &Shim{dir: dir} }

// Wait passes orders on until all the container's processes have ended. If ctx
// ends first, it returns that error and leaves them running.
func (s *Shim) Wait(ctx context.Context, orders <-chan Order) (Outcome, error) {
	var poll, overdue <-chan time.Time
	if s.gone == nil {
		poll = time.Tick(adoptedPoll)
	}
	var first *Order
	for s.gone != nil || s.send(nil) {
		select {
		case <-poll:
		case <-s.gone:
			return s.conclude(first), nil
		case <-overdue:
			return s.conclude(first), nil
		case order := <-orders:
			if first == nil {
				first, overdue = &order, time.After(order.Grace+orderTimeout)
			}
			order.Reason = clip.Text(order.Reason, maxReason)
			line, _ := json.Marshal(order) // It has no field that can fail.
			s.send(append(line, '\n'))
		case <-ctx.Done():
			return Outcome{}, ctx.Err()
		}
	}
	return s.conclude(first), nil
}

// NoteRead tells the shim how far the attached reader has come. If the line is
// lost, the reader's next request repeats it.
func (s *Shim) NoteRead(read Positions) { s.send(fmt.Appendf(nil, readFormat, read[0], read[1])) }

// send writes to the FIFO, and reports whether the shim may be alive.
func (s *Shim) send(line []byte) bool {
	fd, err := syscall.Open(filepath.Join(s.dir, controlFile), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return !errors.Is(err, syscall.ENXIO) && !errors.Is(err, syscall.ENOENT)
	}
	defer syscall.Close(fd)
	if stat := new(syscall.Stat_t); syscall.Fstat(fd, stat) == nil && stat.Mode&syscall.S_IFMT != syscall.S_IFIFO {
		return false
	}
	if len(line) > 0 {
		_, _ = syscall.Write(fd, line) // An order that is lost becomes overdue.
	}
	return true
}

// conclude reads the outcome. If the shim died or froze before it had one, its
// processes are killed here.
func (s *Shim) conclude(order *Order) Outcome {
	last, err := readStatus(s.dir)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return lost("the NodeManager stopped before it had started the container, or its folder in stateDir was removed")
	case err != nil:
		return lost("its outcome is unknown, so its work must be done again: %v", err)
	case last.Outcome != nil:
		return *last.Outcome
	}
	removeGroup(last.Cgroup)
	process.KillOrphans(func(variable string) bool { return variable == last.Mark }, last.Shim, last.Program)
	outcome := lost("its shim was killed, or the machine restarted")
	outcome.Code = 128 + int32(syscall.SIGKILL)
	if order != nil {
		outcome.Cause, outcome.Reason = order.Cause, order.Reason
	}
	return outcome
}
