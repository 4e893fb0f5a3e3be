package containers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/nodemanager/internal/cache"
	"github.com/heddle/heddle/nodemanager/internal/shim"
	"github.com/heddle/heddle/nodemanager/internal/state"
	"github.com/heddle/heddle/nodemanager/internal/workdir"
)

const (
	maxDiagnostics = 4 << 10
	unstarted      = "before it started, it was "
	// uploadHeadStart is how long an exit waits for its logs to reach the store.
	uploadHeadStart = 500 * time.Millisecond
)

// start runs a container in the background.
func (m *Manager) start(c *container, l launch) {
	ctx, interrupt := context.WithCancel(m.life)
	c.started, c.interrupt, c.ofFront = true, interrupt, l.GetFront() != ""
	if barred := c.application.barred; barred != nil && !c.master {
		m.stop(c, *barred)
	}
	c.record = state.Container{
		ID: c.id, Application: c.application.id,
		Memory: c.resources.GetMemoryBytes(), MilliCPUs: c.resources.GetMilliCpus(), FileKey: l.fileKey,
	}
	c.application.noteFileKey(c.id, l.fileKey)
	l.grant = c.grant
	reconciled, began := m.reconciled, time.Now()
	m.working.Go(func() {
		defer interrupt()
		err := m.allocate(ctx, c, reconciled)
		close(c.recorded)
		var running *shim.Shim
		var lease *cache.Lease
		if err == nil {
			running, lease, err = m.launch(ctx, c, l)
		}
		if err == nil {
			m.metrics.starts.Observe(time.Since(began).Seconds())
			m.config.Log.Debug("container started", "container", c.id, "application", c.application.id)
			m.supervise(c, running, lease)
		} else if m.life.Err() == nil {
			m.finish(c, m.failedLaunch(c, err), lease)
		}
	})
}

// allocate chooses a container's disk and GPUs, and puts them on record.
func (m *Manager) allocate(ctx context.Context, c *container, reconciled signal) (err error) {
	if err := await(ctx, reconciled, c.application.predecessor); err != nil {
		return err
	}
	if c.record.WorkDir, err = m.config.Health.Pick(); err != nil {
		return err
	}
	if c.record.GPUs, err = m.takeGPUs(c); err != nil {
		return err
	}
	return m.config.State.SaveContainer(c.record)
}

func (m *Manager) launch(ctx context.Context, c *container, l launch) (*shim.Shim, *cache.Lease, error) {
	spec, lease, err := m.prepare(ctx, c, l)
	if err != nil {
		return nil, lease, err
	}
	c.record.Cached = lease.Items()
	if len(c.record.Cached) > 0 {
		err = m.config.State.SaveContainer(c.record)
	}
	if err := errors.Join(err, ctx.Err()); err != nil {
		return nil, lease, err
	}
	running, err := m.config.Shims.Start(spec)
	return running, lease, err
}

func (m *Manager) failedLaunch(c *container, err error) shim.Outcome {
	select {
	case order := <-c.orders:
		return shim.Outcome{Cause: order.Cause, Reason: unstarted + order.Reason}
	default:
	}
	if _, bad := errors.AsType[badLaunchError](err); bad {
		return shim.Outcome{Cause: heddlev1.ExitCause_EXIT_CAUSE_BAD_LAUNCH, Reason: err.Error()}
	}
	// An embedded node's shims are the user's own program, which would end the same way again.
	if exit, exited := errors.AsType[shim.ExitError](err); exited && m.config.StopWithParent {
		return shim.Outcome{Cause: heddlev1.ExitCause_EXIT_CAUSE_BAD_LAUNCH, Reason: fmt.Sprintf(
			"the program exited with status %d before it called Main: in a container it has none of the client's arguments, "+
				"environment variables or working directory, so nothing before Main may need them", exit.Status)}
	}
	m.config.Health.CheckDisks() // So that the next container does not meet the same disk.
	return shim.Outcome{
		Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Reason: fmt.Sprintf("node %s could not start it: %v", m.config.Node.Name, err),
	}
}

// adopt adds a container of an earlier Manager, and returns what remains to do for it.
func (m *Manager) adopt(record state.Container) func() {
	size := &heddlev1.Resources{MemoryBytes: record.Memory, MilliCpus: record.MilliCPUs, Gpus: int64(len(record.GPUs))}
	c := m.add(record.ID, record.Application, size)
	c.started, c.record = true, record
	c.application.noteFileKey(c.id, record.FileKey)
	close(c.recorded)
	if record.Exit != nil {
		m.publish(c, exitOf(record))
		return func() { m.cleanUp(c, m.storeLogs(c)) }
	}
	m.restoreGPUs(c, record)
	if record.Unreadable != nil {
		m.config.Log.Error("a container's record cannot be read, so it is stopped; check the disk of stateDir", "error", record.Unreadable)
		m.stop(c, shim.Order{Cause: heddlev1.ExitCause_EXIT_CAUSE_LOST, Reason: fmt.Sprint("stopped, since ", record.Unreadable)})
	}
	lease := m.config.Cache.Inherit(record.Cached)
	return func() { m.supervise(c, shim.Adopt(m.config.State.ContainerDir(c.id)), lease) }
}

func (m *Manager) supervise(c *container, running *shim.Shim, lease *cache.Lease) {
	outcome, err := running.Wait(m.life, c.orders)
	if err != nil {
		return
	}
	// The shim's files, which name its processes, may be what was lost.
	if outcome.Cause == heddlev1.ExitCause_EXIT_CAUSE_LOST {
		m.killOrphans(func(id uint64) bool { return id == c.id })
	}
	m.blameDisk(c, &outcome)
	m.finish(c, outcome, lease)
}

func (m *Manager) finish(c *container, outcome shim.Outcome, lease *cache.Lease) {
	lease.Release()
	if stderr := m.keepLogFolder(c); len(outcome.Stderr) == 0 {
		outcome.Stderr = stderr
	}
	c.record.Cached = nil
	c.record.Exit = &state.Exit{
		Cause: outcome.Cause, Code: outcome.Code, Diagnostics: diagnostics(outcome),
		PeakMemory: outcome.PeakMemory, CPUMillis: outcome.CPUMillis, MemoryTime: outcome.MemoryTime,
	}
	m.save(c)
	m.metrics.ended(outcome)
	m.logExit(c, outcome)

	stored := make(chan bool, 1)
	go func() { stored <- m.storeLogs(c) }()
	select {
	case done := <-stored:
		stored <- done
	case <-time.After(uploadHeadStart):
	}
	m.mu.Lock()
	m.publish(c, exitOf(c.record))
	m.mu.Unlock()
	m.cleanUp(c, <-stored)
}

func (m *Manager) logExit(c *container, outcome shim.Outcome) {
	log := m.config.Log.Info
	ordered := outcome.Cause == heddlev1.ExitCause_EXIT_CAUSE_REVOKED || outcome.Cause == heddlev1.ExitCause_EXIT_CAUSE_STOPPED
	if ordered || outcome.Cause == heddlev1.ExitCause_EXIT_CAUSE_EXITED && outcome.Code == 0 {
		log = m.config.Log.Debug
	}
	log("container ended", "container", c.id, "application", c.application.id, "reason", outcome.Reason)
}

// cleanUp removes what only a running container needs.
func (m *Manager) cleanUp(c *container, logsStored bool) {
	defer close(c.cleanedUp)
	if c.record.WorkDir != "" {
		m.remove(c.record.WorkDir.Container(c.application.id, c.id))
	}
	if logsStored && !c.record.LogsStored {
		c.record.LogsStored = true
		m.save(c)
	}
}

func (m *Manager) save(c *container) {
	if err := m.config.State.SaveContainer(c.record); err != nil {
		m.config.Log.Warn("cannot record a container's end", "container", c.id, "error", err)
	}
}

func (m *Manager) remove(path string) {
	if err := workdir.Remove(path); err != nil {
		m.config.Log.Warn("cannot remove files that are no longer needed", "error", err)
	}
}

func diagnostics(outcome shim.Outcome) string {
	text := outcome.Reason
	if stderr := strings.TrimSpace(string(outcome.Stderr)); stderr != "" {
		text += "; its stderr ends:\n" + stderr
	}
	return clip.Text(text, maxDiagnostics)
}

func exitOf(record state.Container) *heddlev1.Exit {
	return &heddlev1.Exit{
		ContainerId: record.ID, Cause: record.Exit.Cause, Code: record.Exit.Code, Diagnostics: record.Exit.Diagnostics,
		PeakMemoryBytes: record.Exit.PeakMemory, CpuMillis: record.Exit.CPUMillis, MemoryMebibyteMillis: record.Exit.MemoryTime,
	}
}
