package process

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	psutil "github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// Identify returns the ID of a process, or the zero ID if there is none.
func Identify(pid int) ID {
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return ID{}
	}
	return entryOf(info).ID
}

func entryOf(info *unix.KinfoProc) entry {
	const zombieState = 5 // SZOMB in sys/proc.h
	return entry{
		ID:     ID{PID: int(info.Proc.P_pid), Birth: fmt.Sprint(info.Proc.P_starttime.Nano())},
		parent: int(info.Eproc.Ppid),
		group:  int(info.Eproc.Pgid),
		zombie: info.Proc.P_stat == zombieState,
	}
}

func all() []entry {
	infos, _ := unix.SysctlKinfoProcSlice("kern.proc.all") // The next look may succeed.
	table := make([]entry, len(infos))
	for i := range infos {
		table[i] = entryOf(&infos[i])
	}
	return table
}

// Other processes' environments are not read on macOS.
func environment(int) []string { return nil }

// A Tree is all that descends from the calling process. macOS gives orphans to
// launchd, so the tree remembers its members and their groups from look to look.
type Tree struct {
	known  []ID
	groups []int
}

// NewTree returns the caller's tree.
func NewTree() (*Tree, error) { return &Tree{}, nil }

// Follow adds a process group to the tree.
func (t *Tree) Follow(group int) { t.groups = append(t.groups, group) }

// Interval is how often the tree can be measured at little cost.
func (*Tree) Interval() time.Duration { return 250 * time.Millisecond }

// Signal signals every member, and reports whether there was any.
func (t *Tree) Signal(signal syscall.Signal) bool {
	members := t.members()
	for _, id := range members {
		id.Signal(signal)
	}
	return len(members) > 0
}

func (t *Tree) members() []ID {
	table := all()
	// The number of a group that has emptied may be given out again.
	t.groups = slices.DeleteFunc(t.groups, func(group int) bool {
		return !slices.ContainsFunc(table, func(p entry) bool { return p.group == group })
	})
	t.known = family(table, func(p entry) bool {
		return p.parent == os.Getpid() || slices.Contains(t.groups, p.group) || slices.Contains(t.known, p.ID)
	})
	return t.known
}

// Memory is the sum of the members' resident memory.
func (t *Tree) Memory(int64) int64 {
	var total int64
	for _, id := range t.members() {
		if memory, err := (&psutil.Process{Pid: int32(id.PID)}).MemoryInfo(); err == nil {
			total += int64(memory.RSS)
		}
	}
	return total
}
