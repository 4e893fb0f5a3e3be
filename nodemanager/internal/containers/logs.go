package containers

import (
	"context"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/logformat"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/nodemanager/internal/logdir"
	"github.com/heddle/heddle/nodemanager/internal/rotatinglog"
	"github.com/heddle/heddle/nodemanager/internal/shim"
)

const (
	uploadTimeout = time.Minute
	// stderrTail is how much of a file an exit's diagnostics take.
	stderrTail = 3 << 10
)

// withLogs opens the last limit bytes of a container's streams, and if asked of the
// files in its log folder, and passes on those that are not empty.
func (m *Manager) withLogs(c *container, files bool, limit int64, from logformat.Positions, use func([]logformat.Tail) error) error {
	var logs []logformat.Tail
	for i, name := range []string{shim.Stdout, shim.Stderr} {
		id := logformat.ID{Container: c.id, Stream: heddlev1.LogStream_LOG_STREAM_STDOUT + heddlev1.LogStream(i)}
		content, err := rotatinglog.Open(filepath.Join(m.config.State.ContainerDir(c.id), name), limit, from[id].GetOffset())
		if err != nil {
			return err
		}
		defer content.Close()
		if !content.Empty() {
			logs = append(logs, logformat.Tail{ID: id, Node: m.config.Node.Name, Start: content.Start, Kept: content})
		}
	}
	if !files {
		return use(logs)
	}
	// The folder goes only after its files are kept, so in this order none is missed.
	live := m.openLogFolder(c)
	defer live.Close()
	kept, err := logdir.OpenKept(m.keptLogs(c))
	if err != nil {
		return err
	}
	defer kept.Close()
	if len(kept) > 0 {
		live = kept
	}
	for _, file := range live {
		log := logformat.Tail{ID: logformat.ID{Container: c.id, File: file.Name}, Node: m.config.Node.Name}
		log.Start, log.Kept = file.Tail(limit, from[log.ID].GetOffset())
		if position := from[log.ID]; position.GetOffset() > file.End() {
			position.Offset = 0
		}
		logs = append(logs, log)
	}
	return use(logs)
}

func (m *Manager) keptLogs(c *container) string {
	return filepath.Join(m.config.State.ContainerDir(c.id), "files")
}

// openLogFolder gives nothing for a container that has no folder yet, or none any more.
func (m *Manager) openLogFolder(c *container) logdir.Files {
	select {
	case <-c.recorded: // From now on its WorkDir does not change.
	default:
		return nil
	}
	if c.record.WorkDir == "" {
		return nil
	}
	folder, err := c.record.WorkDir.OpenLogs(c.application.id, c.id)
	if err != nil {
		return nil
	}
	defer folder.Close()
	return logdir.Open(folder, m.config.LogLimit)
}

// keepLogFolder saves an ended container's log files from the removal of its directory.
// It returns the end of the one that stands for stderr, if there is one.
func (m *Manager) keepLogFolder(c *container) (stderr []byte) {
	files := m.openLogFolder(c)
	defer files.Close()
	if err := files.Keep(m.keptLogs(c)); err != nil {
		m.config.Log.Warn("cannot keep all of a container's log folder", "container", c.id, "application", c.application.id, "error", err)
	}
	for _, file := range files {
		if strings.HasSuffix(file.Name, "stderr") || strings.HasSuffix(file.Name, ".err") {
			_, end := file.Tail(stderrTail, 0)
			stderr, _ = io.ReadAll(end) // What could be read will do.
			break
		}
	}
	return stderr
}

// ReadLogs sends what the node has of the logs that a request asks for, in order of container.
func (m *Manager) ReadLogs(request *heddlev1.ReadLogsRequest, send func(*heddlev1.LogChunk) error) error {
	application, only, from, limit := request.GetApplicationId(), request.GetContainerId(), logformat.PositionsOf(request), m.config.LogLimit
	if tail := request.GetTailBytes(); tail > 0 {
		limit = min(limit, tail)
	}
	find := func(id uint64) *container {
		m.mu.Lock()
		defer m.mu.Unlock()
		if c := m.containers[id]; c != nil && c.application.id == application {
			return c
		}
		return nil
	}
	ids := []uint64{only}
	if only == 0 {
		m.mu.Lock()
		ids = slices.Sorted(maps.Keys(m.containers))
		m.mu.Unlock()
	}
	ids = slices.DeleteFunc(ids, func(id uint64) bool { return find(id) == nil })
	if request.GetAttached() {
		m.noteRead(ids, from)
	}
	for _, id := range ids {
		c := find(id)
		if c == nil {
			continue
		}
		err := m.withLogs(c, request.GetFiles(), limit, from, func(logs []logformat.Tail) error {
			if find(id) == nil {
				return nil // What was opened may be a part; the store has the whole.
			}
			for _, log := range logs {
				if err := log.Send(from[log.ID].GetOffset(), send); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// noteRead tells containers how far their attached reader has come.
func (m *Manager) noteRead(ids []uint64, read logformat.Positions) {
	for _, id := range ids {
		shim.Adopt(m.config.State.ContainerDir(id)).NoteRead(shim.Positions{
			read[logformat.ID{Container: id, Stream: heddlev1.LogStream_LOG_STREAM_STDOUT}].GetOffset(),
			read[logformat.ID{Container: id, Stream: heddlev1.LogStream_LOG_STREAM_STDERR}].GetOffset(),
		})
	}
}

// storeLogs reports whether an ended container's logs are in the cluster store.
func (m *Manager) storeLogs(c *container) bool {
	if c.record.LogsStored || c.application.id == "" {
		return true
	}
	ctx, cancel := context.WithTimeout(m.life, uploadTimeout)
	defer cancel()
	dir := m.config.Logs.Join(c.application.id)
	err := m.withLogs(c, true, m.config.LogLimit, nil, func(logs []logformat.Tail) (err error) {
		if len(logs) > 0 {
			err = storage.MkdirAll(ctx, m.config.Store, dir)
		}
		for _, log := range logs {
			if err == nil {
				err = storage.WriteFrom(ctx, m.config.Store, dir.Join(log.StoredName(log.Node)), log.Stored())
			}
		}
		return err
	})
	if err != nil && !errors.Is(err, context.Canceled) {
		m.metrics.failedUploads.Inc()
		m.config.Log.Warn("cannot store a container's logs", "container", c.id, "application", c.application.id, "error", err)
	}
	return err == nil
}
