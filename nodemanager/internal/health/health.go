// Package health decides whether a node can take containers, and on which disks.
package health

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/base/retry"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

const (
	// roundTimeout is how long one slow disk may delay the results of the others.
	roundTimeout = time.Second
	maxProblem   = 4 << 10
)

// Config says what to check.
type Config struct {
	StateDir string
	// RepairState is called before each check of StateDir.
	RepairState  func() error
	WorkDirs     []workdir.Dir
	MinFree      int64
	DiskInterval time.Duration
	// Script may be empty.
	Script                        string
	ScriptInterval, ScriptTimeout time.Duration
	// Claim makes a work directory ready for use, before each check of it.
	Claim func(workdir.Dir) error
	// Full is called after each check that finds a work directory full.
	Full func()
	Log  *slog.Logger
}

// A Monitor is safe for concurrent use.
type Monitor struct {
	config Config
	state  *disk
	work   []*disk

	mu     sync.Mutex
	script string
	logged map[string]string
	turn   int
}

// New checks the disks once. A node with a script is unhealthy until it has run.
func New(config Config) *Monitor {
	unchecked := func(dir string, minFree int64, prepare func() error) *disk {
		return &disk{dir: dir, minFree: minFree, prepare: prepare, last: reading{problem: dir + " has not answered yet"}}
	}
	m := &Monitor{config: config, logged: map[string]string{}}
	m.state = unchecked(config.StateDir, 0, config.RepairState)
	for _, dir := range config.WorkDirs {
		m.work = append(m.work, unchecked(string(dir), config.MinFree, func() error { return config.Claim(dir) }))
	}
	if config.Script != "" {
		m.script = "the health script has not finished its first run"
	}
	m.CheckDisks()
	return m
}

// Run repeats the checks until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var script sync.WaitGroup
	defer script.Wait()
	if m.config.Script != "" {
		script.Go(func() {
			for m.checkScript(ctx); retry.Sleep(ctx, m.config.ScriptInterval) == nil; {
				m.checkScript(ctx)
			}
		})
	}
	for retry.Sleep(ctx, m.config.DiskInterval) == nil {
		m.CheckDisks()
		if slices.ContainsFunc(m.work, func(d *disk) bool { return d.reading().full }) {
			m.config.Full()
		}
	}
}

func (m *Monitor) checkScript(ctx context.Context) {
	problem := runScript(ctx, m.config.Script, m.config.ScriptTimeout)
	if ctx.Err() != nil {
		return
	}
	m.note(m.config.Script, problem)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.script = problem
}

// CheckDisks checks the directories now.
func (m *Monitor) CheckDisks() {
	ctx, cancel := context.WithTimeout(context.Background(), roundTimeout)
	defer cancel()
	var round sync.WaitGroup
	for _, d := range append([]*disk{m.state}, m.work...) {
		round.Go(func() {
			select {
			case <-d.check():
			case <-ctx.Done():
			}
			m.note(d.dir, d.reading().problem)
		})
	}
	round.Wait()
}

// note logs a check that has begun or ceased to fail.
func (m *Monitor) note(check, problem string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch before := m.logged[check]; {
	case before == "" && problem != "":
		m.config.Log.Warn("a health check fails", "problem", problem)
	case before != "" && problem == "":
		m.config.Log.Info("a health check passes again", "check", check)
	}
	m.logged[check] = problem
}

// Health is the node's state as of the last checks.
func (m *Monitor) Health() *heddlev1.NodeHealth {
	usable, free, problems := m.survey()
	if len(usable) > 0 {
		problems = nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	problems = slices.DeleteFunc(append(problems, m.state.reading().problem, m.script), func(p string) bool { return p == "" })
	return &heddlev1.NodeHealth{Problem: clip.Text(strings.Join(problems, "; "), maxProblem), ScratchFreeBytes: free}
}

// Usable lists the work directories that are not set aside.
func (m *Monitor) Usable() []workdir.Dir {
	usable, _, _ := m.survey()
	return usable
}

// Pick returns the usable work directories in turn.
func (m *Monitor) Pick() (workdir.Dir, error) {
	usable, _, problems := m.survey()
	if len(usable) == 0 {
		return "", errors.New(strings.Join(problems, "; "))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	dir := usable[m.turn%len(usable)]
	m.turn++
	return dir, nil
}

// survey counts the free space of directories on one device once.
func (m *Monitor) survey() (usable []workdir.Dir, free int64, problems []string) {
	counted := map[uint64]bool{}
	for _, d := range m.work {
		r := d.reading()
		if r.problem != "" {
			problems = append(problems, r.problem)
			continue
		}
		usable = append(usable, workdir.Dir(d.dir))
		if !counted[r.device] {
			counted[r.device] = true
			free += r.free
		}
	}
	return usable, free, problems
}

// Unfit says which work directories are not the node's to use, and why.
func (m *Monitor) Unfit() error {
	var all []error
	for _, d := range m.work {
		all = append(all, d.reading().unfit)
	}
	return errors.Join(all...)
}

// Reachable lists the work directories that can be used without hanging, be they
// full or faulty.
func (m *Monitor) Reachable() []workdir.Dir {
	var dirs []workdir.Dir
	for _, d := range m.work {
		if r := d.reading(); !r.hung && r.unfit == nil {
			dirs = append(dirs, workdir.Dir(d.dir))
		}
	}
	return dirs
}
