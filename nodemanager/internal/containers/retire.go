package containers

import (
	"time"

	"github.com/heddle/heddle/internal/base/retry"
)

// longestUploadPause bounds the pauses, which double from a second, between
// offers of an ended application's logs to a store that refuses them.
const longestUploadPause = 5 * time.Minute

func (m *Manager) retireIfIdle(app *application) {
	if app.ended && app.live == 0 && m.applications[app.id] == app {
		m.retire(app)
	}
}

// retire removes an application once its containers have ended, and returns the
// end of its files in the work directories. Its logs may stay a little longer.
func (m *Manager) retire(app *application) signal {
	gone := make(signal)
	delete(m.applications, app.id)
	m.retiring[app.id] = gone
	before := []signal{app.predecessor}
	for _, c := range app.containers {
		before = append(before, c.ended)
	}
	m.working.Go(func() {
		if !m.await(before...) {
			return
		}
		m.removeFiles(app, gone)
		for _, c := range app.containers {
			if m.await(c.cleanedUp) {
				m.forget(c)
			}
		}
	})
	return gone
}

func (m *Manager) removeFiles(app *application, gone signal) {
	// A damaged record names no application.
	if app.id != "" {
		for _, dir := range m.config.Health.Reachable() {
			m.remove(dir.Application(app.id))
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	close(gone)
	if m.retiring[app.id] == gone {
		delete(m.retiring, app.id)
	}
}

func (m *Manager) forget(c *container) {
	if c.record.ID != 0 && !c.record.LogsStored {
		m.working.Go(func() {
			if retry.Until(m.life, retry.Doubling(time.Second, longestUploadPause), 0, func() bool { return m.storeLogs(c) }) {
				m.erase(c)
			}
		})
		return
	}
	m.erase(c)
}

func (m *Manager) erase(c *container) {
	m.mu.Lock()
	delete(m.containers, c.id)
	m.mu.Unlock()
	if err := m.config.State.RemoveContainer(c.id); err != nil {
		m.config.Log.Warn("cannot remove a container's record", "container", c.id, "error", err)
	}
}
