// Package cgroup limits containers with cgroup v2, inside a delegated group:
//
//	DELEGATED/nodemanager/              the NodeManager and its shims
//	DELEGATED/heddle-NODE/container-ID/ one container's processes
//
// It writes the kernel's files itself, because the common libraries also change
// a group's ancestors.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A Group is the path of a group's directory.
type Group string

// Limits are one container's.
type Limits struct {
	Memory    int64
	MilliCPUs int64
	// CapCPU holds it to its CPUs even when others are idle.
	CapCPU bool
	// Processes counts threads too.
	Processes int
}

// A Device is a character device.
type Device struct{ Major, Minor uint32 }

// Usage is what has happened in a group.
type Usage struct {
	CPU time.Duration
	// OutOfMemory is for the group's own limit, not for a shortage on the machine.
	OutOfMemory    bool
	OutOfProcesses bool
}

// Child names a group inside g.
func (g Group) Child(name string) Group { return Group(g.file(name)) }

// Create makes the group, with its limits and the devices that it is denied.
func (g Group) Create(limits Limits, denied []Device) error {
	if err := g.make(); err != nil {
		return err
	}
	for _, setting := range limits.settings() {
		// A kernel built without swap has no file for it.
		if err := g.write(setting.file, setting.value); err != nil && (setting.file != swapLimit || !errors.Is(err, fs.ErrNotExist)) {
			return errors.Join(err, g.Remove())
		}
	}
	if err := g.Deny(denied); err != nil {
		return errors.Join(err, g.Remove())
	}
	return nil
}

// CheckDeny reports whether [Group.Deny] works on groups inside g, by trying it on an empty one.
func (g Group) CheckDeny(devices []Device) error {
	if len(devices) == 0 {
		return nil
	}
	trial := g.Child("device-check")
	if err := trial.make(); err != nil {
		return err
	}
	return errors.Join(trial.Deny(devices), trial.Remove())
}

const swapLimit = "memory.swap.max"

type setting struct{ file, value string }

func (l Limits) settings() []setting {
	const (
		period    = 100_000 // Microseconds, as is the quota.
		minQuota  = 1000
		maxWeight = 10_000
	)
	// A container that claims no CPU, as an ApplicationMaster may, must still run.
	if l.MilliCPUs == 0 {
		l.MilliCPUs = 1000
	}
	quota := "max"
	if l.CapCPU {
		quota = fmt.Sprint(max(l.MilliCPUs*period/1000, minQuota))
	}
	return []setting{
		{"memory.max", fmt.Sprint(l.Memory)},
		{swapLimit, "0"},
		{"memory.oom.group", "1"},
		{"cpu.weight", fmt.Sprint(min(max(l.MilliCPUs/10, 1), maxWeight))},
		{"cpu.max", fmt.Sprint(quota, " ", period)},
		{"pids.max", fmt.Sprint(l.Processes)},
	}
}

// Memory is what the group holds now, without the page cache that it is also charged for.
func (g Group) Memory() int64 {
	stat := g.words("memory.stat")
	return number(stat, "anon") + number(stat, "shmem")
}

// Usage reads the group's counters.
func (g Group) Usage() Usage {
	memory := g.words("memory.events")
	return Usage{
		CPU:            time.Duration(number(g.words("cpu.stat"), "usage_usec")) * time.Microsecond,
		OutOfMemory:    number(memory, "oom") > 0 && number(memory, "oom_kill") > 0,
		OutOfProcesses: number(g.words("pids.events"), "max") > 0,
	}
}

// Kill kills every process in the group at once, so that none can fork away.
func (g Group) Kill() {
	_ = g.write("cgroup.kill", "1") // It fails only if the group is gone.
}

// Remove kills what is in the group and removes it, with any that a task made inside it.
func (g Group) Remove() error {
	const timeout = 5 * time.Second
	for deadline := time.Now().Add(timeout); ; time.Sleep(5 * time.Millisecond) {
		err := syscall.Rmdir(string(g))
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if !errors.Is(err, syscall.EBUSY) || time.Now().After(deadline) {
			return &fs.PathError{Op: "remove", Path: string(g), Err: err}
		}
		g.Kill()
		entries, _ := os.ReadDir(string(g)) // Whatever stays shows in the next try.
		for _, entry := range entries {
			if entry.IsDir() {
				_ = g.Child(entry.Name()).Remove()
			}
		}
	}
}

func (g Group) file(name string) string { return filepath.Join(string(g), name) }

func (g Group) make() error {
	if err := os.Mkdir(string(g), 0o755); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

func (g Group) write(name, value string) error {
	file, err := os.OpenFile(g.file(name), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(value)
	return errors.Join(err, file.Close())
}

// words returns those in one of the group's files, or none if it is missing.
func (g Group) words(name string) []string {
	data, _ := os.ReadFile(g.file(name))
	return strings.Fields(string(data))
}

// number returns the one that follows key, or else zero.
func number(words []string, key string) int64 {
	if i := slices.Index(words, key); i >= 0 {
		return positive(words, i+1)
	}
	return 0
}
