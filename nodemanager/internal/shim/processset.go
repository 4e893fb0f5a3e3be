package shim

import (
	"fmt"
	"syscall"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/nodemanager/internal/cgroup"
	"github.com/heddle/heddle/nodemanager/internal/process"
)

// A processSet holds a container's processes: the shim's descendants, which may
// also be in a cgroup.
type processSet struct {
	*process.Tree
	group  cgroup.Group
	limits cgroup.Limits
}

func newProcessSet(spec Spec) (processSet, error) {
	tree, err := process.NewTree()
	if err == nil && spec.Cgroup != "" {
		err = spec.Cgroup.Create(spec.Limits, spec.Denied)
	}
	return processSet{Tree: tree, group: spec.Cgroup, limits: spec.Limits}, err
}

func (e processSet) memory() int64 {
	if e.group != "" {
		return min(e.group.Memory(), e.limits.Memory) // The kernel sees to the limit.
	}
	return e.Memory(e.limits.Memory)
}

// kill reports whether there was anything to kill.
func (e processSet) kill() bool {
	if e.group != "" {
		e.group.Kill()
	}
	return e.Signal(syscall.SIGKILL)
}

// amend adds what only the cgroup knows to the outcome of an empty set.
func (e processSet) amend(outcome *Outcome, ordered bool) {
	if e.group == "" {
		return
	}
	usage := e.group.Usage()
	outcome.CPUMillis = usage.CPU.Milliseconds()
	switch {
	case ordered:
	case usage.OutOfMemory:
		outcome.Cause, outcome.PeakMemory = heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY, e.limits.Memory
		outcome.Reason = memoryReason(outcome.PeakMemory, e.limits.Memory)
	case usage.OutOfProcesses && outcome.Code != 0:
		outcome.Reason += fmt.Sprintf(", after it reached its limit of %d processes and threads (the node's cgroup.maxProcesses)",
			e.limits.Processes)
	}
}

func removeGroup(group cgroup.Group) {
	if group != "" {
		_ = group.Remove() // A process stuck in the kernel keeps it, and does no harm.
	}
}
