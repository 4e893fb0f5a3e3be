package process

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Each thread has its own list of children, and a JVM has hundreds of threads. So to measure memory, the
// children of a process with more than manyThreads are remembered for perThread each, up to a second.
const (
	manyThreads = 32
	perThread   = 5 * time.Millisecond
)

// A Tree is all that descends from the calling process.
type Tree struct {
	// Some kernels are built without the lists of each thread's children.
	listsChildren bool
	remembered    map[int]listing
}

type listing struct {
	children []int
	until    time.Time
}

// NewTree makes the caller the parent of its orphaned descendants, so that none
// can leave the tree.
func NewTree() (*Tree, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("become a subreaper: %w", err)
	}
	_, err := os.Stat("/proc/thread-self/children")
	return &Tree{listsChildren: err == nil, remembered: map[int]listing{}}, nil
}

// Interval is how often the tree can be measured at little cost.
func (t *Tree) Interval() time.Duration {
	if t.listsChildren {
		return 50 * time.Millisecond
	}
	return 250 * time.Millisecond
}

// Signal signals every member, and reports whether there was any.
func (t *Tree) Signal(signal syscall.Signal) bool {
	clear(t.remembered)
	members := t.members()
	for _, pid := range members {
		Identify(pid).Signal(signal)
	}
	return len(members) > 0
}

// members lists parents before their children.
func (t *Tree) members() []int {
	maps.DeleteFunc(t.remembered, func(_ int, l listing) bool { return time.Now().After(l.until) })
	pids := []int{os.Getpid()}
	if t.listsChildren {
		for i := 0; i < len(pids); i++ {
			pids = append(pids, t.children(pids[i])...)
		}
	} else {
		for _, id := range family(all(), func(p entry) bool { return p.parent == pids[0] }) {
			pids = append(pids, id.PID)
		}
	}
	return pids[1:]
}

func (t *Tree) children(pid int) []int {
	if known, ok := t.remembered[pid]; ok {
		// A child may have ended, and its number gone to a stranger.
		return slices.DeleteFunc(slices.Clone(known.children), func(child int) bool { return int(field(readStatus(child), "PPid")) != pid })
	}
	var pids []int
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid)) // It may have ended.
	for _, thread := range threads {
		list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%s/children", pid, thread.Name()))
		for field := range strings.FieldsSeq(string(list)) {
			if child, err := strconv.Atoi(field); err == nil {
				pids = append(pids, child)
			}
		}
	}
	// The caller's own children include its orphans, which must never be missed.
	if len(threads) > manyThreads && pid != os.Getpid() {
		t.remembered[pid] = listing{pids, time.Now().Add(min(time.Duration(len(threads))*perThread, time.Second))}
	}
	return pids
}

func readStatus(pid int) []byte {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It may have ended.
	return status
}

// Memory is the members' resident memory, without the pages of files, which the
// kernel can take back. Up to limit, pages that members share may count more
// than once; beyond it they do not.
func (t *Tree) Memory(limit int64) int64 {
	resident := map[int]int64{}
	var total int64
	for _, pid := range t.members() {
		status := readStatus(pid)
		if parent := int(field(status, "PPid")); resident[parent] == 0 || !shareMemory(parent, pid) {
			resident[pid] = (field(status, "RssAnon") + field(status, "RssShmem")) << 10
			total += resident[pid]
		}
	}
	if total <= limit || len(resident) == 1 {
		return total
	}
	// The kernel walks the page tables for this, so it is asked only when it matters.
	for pid, whole := range resident {
		rollup, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", pid))
		if field(rollup, "Pss") > 0 {
			total += min((field(rollup, "Pss")-field(rollup, "Pss_File"))<<10-whole, 0)
		}
	}
	return total
}

// field reads the number in a line such as "RssAnon:  12 kB", or else zero.
func field(text []byte, name string) int64 {
	_, rest, _ := bytes.Cut(text, []byte("\n"+name+":"))
	line, _, _ := bytes.Cut(rest, []byte("\n"))
	number, _ := strconv.ParseInt(strings.Trim(string(line), " \tkB"), 10, 64)
	return number
}

// shareMemory is true of a child between vfork and exec, which shows all its
// parent's memory as its own.
func shareMemory(a, b int) bool {
	const kcmpVM = 1
	order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(a), uintptr(b), kcmpVM, 0, 0, 0)
	return errno == 0 && order == 0
}

// Follow adds a process group to the tree. Here a descendant's is in it already.
func (*Tree) Follow(int) {}
