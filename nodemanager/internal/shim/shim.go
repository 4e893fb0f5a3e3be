// Package shim runs a container's program under a small process of its own,
// which keeps its logs, holds it to its memory, ends its whole tree and records
// how it ended. The shim needs no NodeManager, so containers outlive a restart.
//
// The two meet in one directory:
//
//	control   a FIFO that carries orders to stop, and how far the logs have been
//	          read. It is open for exactly as long as the shim lives, so no saved
//	          process number is ever trusted. Its removal ends the container.
//	status    the processes, and at last the outcome
//	stdout.N  the logs, as package rotatinglog keeps them
//	stderr.N
//
// A newer NodeManager may meet an older shim, so these files and [Order] are
// stored formats. A [Spec] is not: it goes to a copy of the same binary.
package shim

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/checksum"
	"github.com/heddle/heddle/nodemanager/internal/account"
	"github.com/heddle/heddle/nodemanager/internal/cgroup"
	"github.com/heddle/heddle/nodemanager/internal/process"
)

// The logs in a shim's directory.
const (
	Stdout = "stdout"
	Stderr = "stderr"
)

const (
	programName = "heddle-shim"
	controlFile = "control"
	statusFile  = "status"

	// statusSize is claimed at the start, so that a full disk cannot lose an outcome.
	statusSize = 8 << 10
)

// Spec says what a shim runs. Its JSON names must not change: on macOS, the shim
// is whichever release is on disk.
type Spec struct {
	// Dir is the shim's directory, which must exist.
	Dir     string
	WorkDir string
	// Program, if set, is the file to run, and Command's first word is only its name.
	Program     string
	Command     []string
	Environment []string
	// Account is the program's. The shim keeps the NodeManager's, out of its reach.
	Account *account.Account
	// Mark is an entry of Environment that no other container has.
	Mark string
	// Cgroup is the group to make for the container. Without one, only the
	// limit on memory holds.
	Cgroup cgroup.Group
	Limits cgroup.Limits
	// Denied are devices that the group's processes cannot open.
	Denied   []cgroup.Device
	LogLimit int64
	// ReaderTimeout is how long the logs wait for a reader that is silent, rather
	// than drop what it has not read. With zero they never wait.
	ReaderTimeout time.Duration
	// StopWithParent ends the container when the process that started it ends.
	StopWithParent bool `json:"Tethered"`
}

// An Order stops a container, and says what its outcome will be.
type Order struct {
	Cause  heddlev1.ExitCause `json:"cause"`
	Reason string             `json:"reason"`
	// Grace is the time from SIGTERM to SIGKILL. With none there is no SIGTERM.
	Grace time.Duration `json:"grace"`
}

// Outcome is how a container ended.
type Outcome struct {
	Cause  heddlev1.ExitCause `json:"cause"`
	Code   int32              `json:"code"`
	Reason string             `json:"reason"`
	// Stderr is the end of that stream.
	Stderr     []byte `json:"stderr"`
	PeakMemory int64  `json:"peakMemory"`
	CPUMillis  int64  `json:"cpuMillis"`
	// MemoryTime is the memory that it used, summed over its life, in MiB-milliseconds.
	MemoryTime int64 `json:"memoryTime,omitempty"`
}

type status struct {
	Mark    string       `json:"mark"`
	Cgroup  cgroup.Group `json:"cgroup,omitempty"`
	Shim    process.ID   `json:"shim"`
	Program process.ID   `json:"program"`
	Outcome *Outcome     `json:"outcome,omitempty"`
}

// write replaces the file's content in place, with one call.
func (s status) write(file *os.File) error {
	data, err := checksum.MarshalJSON(s)
	if err != nil {
		return err
	}
	_, err = file.WriteAt(append(data, bytes.Repeat([]byte(" "), max(statusSize-len(data), 0))...), 0)
	return err
}

func readStatus(dir string) (status, error) {
	var s status
	path := filepath.Join(dir, statusFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return status{}, err
	}
	if err := checksum.UnmarshalJSON(data, "mark", &s); err != nil {
		return status{}, fmt.Errorf("%s %w", path, err)
	}
	return s, nil
}

func lost(format string, args ...any) Outcome {
	return Outcome{Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Reason: fmt.Sprintf(format, args...)}
}
