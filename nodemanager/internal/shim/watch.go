package shim

import (
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/nodemanager/internal/cgroup"
	"github.com/heddle/heddle/nodemanager/internal/process"
)

const (
	// firstLook comes early, so that a short program has a peak too.
	firstLook = 10 * time.Millisecond
	// secondLook confirms an excess, which may be a passing double count.
	secondLook = 20 * time.Millisecond
	// lookShare keeps costly measuring to a small part of a CPU.
	lookShare = 20
)

// A watcher follows one program from its start to the end of its tree.
type watcher struct {
	tree     processSet
	program  int
	children <-chan os.Signal

	ended  bool
	status syscall.WaitStatus
	order  *Order // The first, which decides the outcome.
	peak   int64
	over   bool
	// memoryTime, in MiB-milliseconds, takes each look to hold since the one before.
	memoryTime float64
	lastLook   time.Time
}

func run(spec Spec, output *output, orders <-chan Order, children <-chan os.Signal, started func(process.ID)) Outcome {
	tree, err := newProcessSet(spec)
	if err != nil {
		return lost("track its processes: %v", err)
	}
	defer removeGroup(spec.Cgroup)
	pipes, err := output.openPipes(spec)
	if err != nil {
		return lost("capture its output: %v", err)
	}
	pid, err := startProgram(spec, pipes)
	if err != nil {
		return failedStart(spec, err)
	}
	output.start()
	tree.Follow(pid)
	started(process.Identify(pid))

	w := &watcher{tree: tree, program: pid, children: children, lastLook: time.Now()}
	w.awaitProgram(orders)
	w.killTree()
	outcome := w.outcome()
	outcome.Stderr = output.finish(w.order != nil, orders)
	return outcome
}

// awaitProgram returns when the program has ended, or is due to be killed.
func (w *watcher) awaitProgram(orders <-chan Order) {
	look := time.NewTimer(firstLook)
	var graceOver <-chan time.Time
	for !w.ended {
		select {
		case <-w.children:
			w.reap()
		case <-graceOver:
			return
		case order := <-orders:
			w.reap()
			if w.ended {
				return
			}
			if w.order == nil {
				w.order = &order
			}
			if order.Grace == 0 {
				return
			}
			if graceOver == nil {
				w.tree.Signal(syscall.SIGTERM)
				graceOver = time.After(order.Grace)
			}
		case <-look.C:
			next, exceeded := w.measure()
			if exceeded {
				if w.order == nil {
					w.order = &Order{Cause: heddlev1.ExitCause_EXIT_CAUSE_OUT_OF_MEMORY, Reason: memoryReason(w.peak, w.tree.limits.Memory)}
				}
				return
			}
			look.Reset(next)
		}
	}
}

func memoryReason(peak, limit int64) string {
	return fmt.Sprintf("killed for memory: it reached %s, and its limit is %s", units.Bytes(peak), units.Bytes(limit))
}

// measure looks at the tree's memory, and says when to look again.
func (w *watcher) measure() (next time.Duration, exceeded bool) {
	before := cpuTime(syscall.RUSAGE_SELF)
	memory := w.tree.memory()
	now := time.Now()
	w.memoryTime += float64(memory) / float64(units.MiB) * float64(now.Sub(w.lastLook)) / float64(time.Millisecond)
	w.lastLook = now
	wasOver := w.over
	w.over = memory > w.tree.limits.Memory
	if w.over && !wasOver {
		return secondLook, false
	}
	w.peak = max(w.peak, memory)
	return max(w.tree.Interval(), min(lookShare*(cpuTime(syscall.RUSAGE_SELF)-before), time.Second)), w.over
}

// reap collects the children that have ended, and reports whether any remain.
func (w *watcher) reap() bool {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			return err == nil
		case pid == w.program && !w.ended:
			w.ended, w.status = true, status
		}
	}
}

func (w *watcher) killTree() {
	giveUp := time.After(process.KillTimeout)
	for {
		// Orphans come to a subreaper, so one with no children has no descendants.
		if remain := w.reap(); !remain && adoptsOrphans {
			return
		} else if !w.tree.kill() && !remain {
			return
		}
		select {
		case <-w.children:
		case <-time.After(10 * time.Millisecond):
		case <-giveUp:
			return
		}
	}
}

func (w *watcher) outcome() Outcome {
	outcome := Outcome{
		Cause:      heddlev1.ExitCause_EXIT_CAUSE_EXITED,
		Code:       int32(w.status.ExitStatus()),
		Reason:     fmt.Sprintf("exited with status %d", w.status.ExitStatus()),
		PeakMemory: w.peak,
		MemoryTime: int64(w.memoryTime),
		CPUMillis:  cpuTime(syscall.RUSAGE_CHILDREN).Milliseconds(),
	}
	if !w.ended || w.status.Signaled() {
		signal := syscall.SIGKILL
		if w.ended {
			signal = w.status.Signal()
		}
		outcome.Code, outcome.Reason = 128+int32(signal), fmt.Sprintf("ended by signal %d %s", signal, unix.SignalName(signal))
		if signal == syscall.SIGKILL || signal == syscall.SIGTERM {
			outcome.Cause = heddlev1.ExitCause_EXIT_CAUSE_LOST
			outcome.Reason += ", which Heddle did not send"
		}
	}
	if w.order != nil {
		outcome.Cause, outcome.Reason = w.order.Cause, w.order.Reason
	}
	w.tree.amend(&outcome, w.order != nil)
	return outcome
}

func cpuTime(who int) time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(who, &usage) // It fails only for an unknown who.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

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
