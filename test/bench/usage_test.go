//go:build bench

package bench

import (
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/heddle/heddle/internal/base/units"
)

const (
	// tick is the unit of the CPU times in /proc.
	tick = 10 * time.Millisecond
	// forkedOnly is the kernel's PF_FORKNOEXEC. Such a process shows its parent's memory.
	forkedOnly = 0x40
)

// A usage is what some processes took together.
type usage struct {
	cpu time.Duration
	// peak is the greatest sum of resident memory among the samples. A page that
	// two processes share counts twice.
	peak units.Bytes
	// anonymous leaves out the pages of files, and is read once, at the end.
	anonymous units.Bytes
}

// measure returns the usage, during work, of the daemons, of the processes that
// work starts, and of the descendants of both.
func measure(t testing.TB, daemons []int, work func()) usage {
	// An orphan would otherwise take its CPU time to process 1.
	must(t, unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
	defer unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) //nolint:errcheck // It has just worked.

	team := team{daemons: daemons, belongs: map[int]bool{}}
	before := team.sample(t)
	team.started = true
	peak := before.peak
	done := make(chan struct{})
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for pause := tick; ; {
			select {
			case <-done:
				return
			case <-time.After(pause):
			}
			start := time.Now()
			peak = max(peak, team.sample(t).peak)
			// Sampling may take a fiftieth of a core.
			pause = min(max(tick, 50*time.Since(start)), 250*time.Millisecond)
		}
	})
	func() {
		defer sampler.Wait()
		defer close(done)
		work()
	}()
	after := team.sample(t)
	return usage{cpu: after.cpu - before.cpu, peak: max(peak, after.peak), anonymous: team.anonymous()}
}

// A team is the processes of one contender.
type team struct {
	daemons []int
	// Once started, any new child of this process belongs.
	started bool
	// belongs has the verdict on each live process, so that strangers are read only once.
	belongs map[int]bool
}

// sample returns the team's CPU time so far and its memory now. The time of a
// process that has ended is with whichever waited for it.
func (m *team) sample(t testing.TB) usage {
	var reaped syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &reaped) // It fails only for bad arguments.
	all, err := procfs.AllProcs()
	if err != nil {
		t.Error(err)
	}
	live, stats := map[int]bool{}, map[int]procfs.ProcStat{}
	for _, process := range all {
		live[process.PID] = true
		if belongs, known := m.belongs[process.PID]; belongs || !known {
			if stat, err := process.Stat(); err == nil { // Otherwise it has just ended.
				stats[process.PID] = stat
			}
		}
	}
	maps.DeleteFunc(m.belongs, func(pid int, _ bool) bool { return !live[pid] })

	total := usage{cpu: time.Duration(reaped.Utime.Nano() + reaped.Stime.Nano())}
	for pid, stat := range stats {
		if !m.includes(pid, stats) {
			continue
		}
		total.cpu += time.Duration(stat.UTime+stat.STime) * tick
		if pid != os.Getpid() { // whose children are in reaped
			total.cpu += time.Duration(stat.CUTime+stat.CSTime) * tick
		}
		if stat.Flags&forkedOnly == 0 {
			total.peak += units.Bytes(stat.ResidentMemory())
		}
	}
	return total
}

func (m *team) anonymous() (total units.Bytes) {
	for pid, belongs := range m.belongs {
		if process, err := procfs.NewProc(pid); belongs && err == nil {
			status, _ := process.NewStatus() // It is empty once the process has ended.
			total += units.Bytes(status.RssAnon)
		}
	}
	return total
}

func (m *team) includes(pid int, stats map[int]procfs.ProcStat) bool {
	belongs, known := m.belongs[pid]
	stat, read := stats[pid]
	if known || !read {
		return belongs
	}
	if stat.PPID == os.Getpid() {
		belongs = m.started
	} else {
		belongs = m.includes(stat.PPID, stats)
	}
	m.belongs[pid] = belongs || slices.Contains(m.daemons, pid)
	return m.belongs[pid]
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
