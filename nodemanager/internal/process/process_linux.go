package process

import (
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/prometheus/procfs"
)

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Some sandboxes have none.
	return strings.TrimSpace(string(id))
})

// Identify returns the ID of a process, or the zero ID if there is none.
func Identify(pid int) ID {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return ID{}
	}
	found, _ := describe(proc)
	return found.ID
}

func describe(proc procfs.Proc) (entry, bool) {
	stat, err := proc.Stat()
	if err != nil {
		return entry{}, false
	}
	return entry{
		ID:     ID{PID: proc.PID, Birth: fmt.Sprintf("%s/%d", bootID(), stat.Starttime)},
		parent: stat.PPID,
		group:  stat.PGRP,
		// A process whose first thread has ended shows as a zombie while the rest run.
		zombie: stat.State == "Z" && stat.NumThreads <= 1,
	}, true
}

func all() []entry {
	procs, _ := procfs.AllProcs() // Without /proc there is nothing to find.
	table := make([]entry, 0, len(procs))
	for _, proc := range procs {
		if p, ok := describe(proc); ok {
			table = append(table, p)
		}
	}
	return table
}

func environment(pid int) []string {
	data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid)) // It has ended, or is not ours.
	return strings.FieldsFunc(string(data), func(r rune) bool { return r == 0 })
}
