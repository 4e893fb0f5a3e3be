package scheduler

import (
	"fmt"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// Waiting says what keeps an application from its ApplicationMaster or from its
// first container. It is empty if nothing does.
func (s *Scheduler) Waiting(number uint64) string {
	app := s.applications[number]
	switch {
	case app == nil || app.wanted() == 0:
		return ""
	case len(s.nodes) == 0:
		return "no node has joined the cluster"
	case s.usable == 0:
		return "no node can take containers" + s.downNodes()
	case app.Phase == Queued:
		return s.masterWaiting(app.wants[0])
	}
	for _, w := range app.wants {
		if reason := s.taskWaiting(w); reason != "" {
			return reason
		}
	}
	return ""
}

func (s *Scheduler) masterWaiting(w *want) string {
	k := w.kind
	if reason := misfit(&s.capacity, k.size, k.task); reason != "" {
		return reason + s.downNodes()
	}
	switch {
	case s.mastersAtLimit(k):
		return fmt.Sprintf("ApplicationMasters may hold half of the cluster's %s, and %d running applications have %s of it",
			s.total, s.admitted.Len(), s.byMasters)
	case s.masterNode(&s.room, w) == nil:
		return fmt.Sprintf("another ApplicationMaster of %s would leave no room for tasks: those running hold %s of the cluster's %s",
			k.size, s.byMasters, s.total)
	case s.masterNode(&s.free, w) == nil:
		return s.noRoom("its ApplicationMaster", k.size)
	default:
		return ""
	}
}

func (s *Scheduler) taskWaiting(w *want) string {
	switch size := w.kind.size; {
	case w.count == 0:
		return ""
	case s.capacity.first(size) == nil:
		return misfit(&s.capacity, resource.Amount{}, size) + s.downNodes()
	case w.app.Containers > 0:
		return ""
	case s.room.first(size) == nil:
		return fmt.Sprintf("ApplicationMasters hold %s of the cluster's %s, which leaves no node room for a container of %s", s.byMasters, s.total, size)
	case !s.withinLimit(w):
		return "it has given its containers to applications that had none"
	case s.free.first(size) == nil:
		return s.noRoom("a container", size)
	case w.parkedAt != nil && w.alarm == 0:
		return fmt.Sprintf("only nodes that it avoids (%d) have %s free", len(w.app.avoid), size)
	default:
		return ""
	}
}

func (s *Scheduler) noRoom(what string, size resource.Amount) string {
	if s.free.root == nil {
		return "every node is out of touch with the ResourceManager"
	}
	return fmt.Sprintf("no node has room for %s of %s: %s of the cluster's %s are in use", what, size, s.used, s.total) + s.downNodes()
}

// downNodes gives the problem of the largest node that is down, if any is.
func (s *Scheduler) downNodes() string {
	e := s.down.first(resource.Amount{})
	switch down := len(s.nodes) - s.usable; down {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("; %s %s", e.value.Name, e.value.Problem)
	default:
		return fmt.Sprintf("; of %d nodes that are down, %s %s", down, e.value.Name, e.value.Problem)
	}
}
