package containers

import (
	"fmt"
	"slices"

	"github.com/heddle/heddle/nodemanager/internal/gpu"
	"github.com/heddle/heddle/nodemanager/internal/state"
)

// takeGPUs gives a container devices of its own, which it holds until its exit is published.
func (m *Manager) takeGPUs(c *container) ([]string, error) {
	count := c.resources.GetGpus()
	if count == 0 {
		return nil, nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, other := range m.containers {
		if other.gpusUnknown && other.exit == nil {
			return nil, fmt.Errorf("it cannot tell which GPUs are free until container %d has ended, "+
				"whose record is unreadable or is from before the node's gpus were named differently", other.id)
		}
	}
	names, ok := m.gpus.Take(c.id, count)
	if !ok {
		return nil, fmt.Errorf("it has %d GPUs, and fewer than %d of them are free", len(m.config.GPUs.Names), count)
	}
	return names, nil
}

// restoreGPUs notes the devices of a container that an earlier Manager started.
func (m *Manager) restoreGPUs(c *container, record state.Container) {
	m.gpus.Restore(c.id, record.GPUs)
	// A device that is held may now be offered under another name, such as its UUID for its number.
	offered := m.config.GPUs.Names
	renamed := func(held string) bool {
		return !slices.Contains(offered, held) &&
			slices.ContainsFunc(offered, func(name string) bool { return gpu.MayOverlap(name, held) })
	}
	c.gpusUnknown = record.Unreadable != nil || slices.ContainsFunc(record.GPUs, renamed)
}
