package containers

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/logformat"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/nodemanager/internal/rotatinglog"
	"github.com/heddle/heddle/nodemanager/internal/shim"
)

const uploadTimeout = time.Minute

// A namedLog is one stream of one container.
type namedLog struct {
	logformat.Tail
	name string
}

// withLogs opens the last limit bytes of both of a container's logs, and passes on
// those that are not empty.
func (m *Manager) withLogs(id uint64, limit int64, from logformat.Positions, use func([]namedLog) error) error {
	var logs []namedLog
	for _, log := range []namedLog{
		{logformat.Tail{ID: logformat.ID{Container: id, Stream: heddlev1.LogStream_LOG_STREAM_STDOUT}}, shim.Stdout},
		{logformat.Tail{ID: logformat.ID{Container: id, Stream: heddlev1.LogStream_LOG_STREAM_STDERR}}, shim.Stderr},
	} {
		content, err := rotatinglog.Open(filepath.Join(m.config.State.ContainerDir(id), log.name), limit, from[log.ID].GetOffset())
		if err != nil {
			return err
		}
		defer content.Close()
		log.Node, log.Start, log.Kept = m.config.Node.Name, content.Start, content
		if !content.Empty() {
			logs = append(logs, log)
		}
	}
	return use(logs)
}

// ReadLogs sends what the node has of the logs that a request asks for, in order of container.
func (m *Manager) ReadLogs(request *heddlev1.ReadLogsRequest, send func(*heddlev1.LogChunk) error) error {
	application, only, from, limit := request.GetApplicationId(), request.GetContainerId(), logformat.PositionsOf(request), m.config.LogLimit
	if tail := request.GetTailBytes(); tail > 0 {
		limit = min(limit, tail)
	}
	has := func(id uint64) bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		c := m.containers[id]
		return c != nil && c.application.id == application
	}
	ids := []uint64{only}
	if only == 0 {
		m.mu.Lock()
		ids = slices.Sorted(maps.Keys(m.containers))
		m.mu.Unlock()
	}
	ids = slices.DeleteFunc(ids, func(id uint64) bool { return !has(id) })
	if request.GetAttached() {
		m.noteRead(ids, from)
	}
	for _, id := range ids {
		err := m.withLogs(id, limit, from, func(logs []namedLog) error {
			if !has(id) {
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
	err := m.withLogs(c.id, m.config.LogLimit, nil, func(logs []namedLog) (err error) {
		if len(logs) > 0 {
			err = storage.MkdirAll(ctx, m.config.Store, dir)
		}
		for _, log := range logs {
			if err == nil {
				err = storage.WriteFrom(ctx, m.config.Store, dir.Join(fmt.Sprintf("%d_%s.%s", c.id, m.config.Node.Name, log.name)), log.Stored())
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
