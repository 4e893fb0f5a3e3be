// Package process finds, measures and signals the processes of a container.
package process

import (
	"os"
	"slices"
	"syscall"
	"time"
)

// ID names one process for good, as its number alone does not.
type ID struct {
	PID int `json:"pid"`
	// Birth differs between processes that have had the same number.
	Birth string `json:"birth"`
}

// Signal does nothing if the process has ended, whoever has its number now.
func (id ID) Signal(signal syscall.Signal) {
	if id.PID <= 0 {
		return
	}
	// On Linux the handle pins the process, so the check cannot go stale.
	handle, err := os.FindProcess(id.PID)
	if err != nil {
		return
	}
	defer handle.Release() //nolint:errcheck // It cannot fail on Unix.
	if Identify(id.PID) == id {
		_ = handle.Signal(signal) // It may have ended just now.
	}
}

// KillTimeout bounds the wait for a killed process that is stuck in the kernel.
const KillTimeout = 10 * time.Second

// KillOrphans ends the processes of containers that nobody watches any more: those
// known, those with a marked entry in their environment, and their descendants. It
// reports whether there were any.
func KillOrphans(marked func(variable string) bool, known ...ID) (killed bool) {
	for deadline := time.Now().Add(KillTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		orphans := family(all(), func(p entry) bool {
			return slices.Contains(known, p.ID) || slices.ContainsFunc(environment(p.PID), marked)
		})
		if len(orphans) == 0 {
			break
		}
		killed = true
		for _, orphan := range orphans {
			orphan.Signal(syscall.SIGKILL)
		}
	}
	return killed
}

type entry struct {
	ID
	parent, group int
	zombie        bool
}

// family returns the live processes among the roots, their descendants, and the
// members of any group that one of these leads.
func family(table []entry, root func(entry) bool) []ID {
	var queue []entry
	followers := map[int][]entry{}
	for _, p := range table {
		followers[p.parent] = append(followers[p.parent], p)
		followers[p.group] = append(followers[p.group], p)
		if root(p) {
			queue = append(queue, p)
		}
	}
	var members []ID
	seen := map[int]bool{os.Getpid(): true}
	for ; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		if seen[p.PID] {
			continue
		}
		seen[p.PID] = true
		queue = append(queue, followers[p.PID]...)
		if !p.zombie {
			members = append(members, p.ID)
		}
	}
	return members
}
