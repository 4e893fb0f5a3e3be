package scheduler

import (
	"fmt"

	"github.com/heddle/heddle/resourcemanager/internal/resource"
)

// admit finds a node for an ApplicationMaster, or sets its shape aside.
//
// ApplicationMasters stay until their tasks are done, so enough of them could
// leave no room for any task, for ever. One is admitted only if that leaves room
// for its own largest task and for that of the oldest admitted application.
func (s *Scheduler) admit(w *want) *node {
	switch k := w.kind; {
	case s.room.first(k.task) == nil:
		s.queue.awaitRoom(w.shape, k.task)
	case s.room.first(k.size) == nil:
		s.queue.awaitRoom(w.shape, k.size)
	case s.mastersAtLimit(k) || s.masterNode(&s.room, w) == nil:
		s.queue.awaitRoom(w.shape, resource.Amount{})
	default:
		if n := s.masterNode(&s.free, w); n != nil {
			return n
		}
		s.queue.awaitFree(w.shape)
		s.queue.awaitRoom(w.shape, resource.Amount{})
	}
	return nil
}

// mastersAtLimit keeps half of the cluster for tasks, once two applications run:
// a second must get in, or a short job would wait for the whole of a long one.
func (s *Scheduler) mastersAtLimit(k kind) bool {
	return !k.task.IsZero() && s.admitted.Len() >= 2 && !s.byMasters.Plus(k.size).Times(2).Fits(s.total)
}

// masterNode returns a node in among that can take w's ApplicationMaster. Only
// the one node that a task depends on is passed over, so the search is short.
func (s *Scheduler) masterNode(among *index[*node], w *want) *node {
	var lastResort *node
	for e := range among.covering(w.kind.size) {
		switch {
		case !leavesRoom(&s.room, e.value, w.kind.size, w.kind.task) || s.hindersOldest(e.value, w.kind):
		case e.value.Name == w.app.FailedOn:
			lastResort = e.value
		default:
			return e.value
		}
	}
	return lastResort
}

// hindersOldest reports whether a master on n would take the oldest application's
// last room or, if it has none, the node on which it will next have some.
func (s *Scheduler) hindersOldest(n *node, k kind) bool {
	oldest, ok := s.admitted.Min()
	switch {
	case !ok || k.task.IsZero():
		return false
	case s.room.first(oldest.task()) != nil:
		return !leavesRoom(&s.room, n, k.size, oldest.task())
	default:
		return s.capacity.first(oldest.task()) == &n.inCapacity
	}
}

// leavesRoom reports whether some node in rooms holds task once n has taken master.
func leavesRoom(rooms *index[*node], n *node, master, task resource.Amount) bool {
	for e := range rooms.covering(task) {
		if e.value != n || task.Fits(e.amount.Minus(master)) {
			return true
		}
	}
	return false
}

// holds reports whether the nodes, if empty, could run an application.
func holds(capacities *index[*node], master, task resource.Amount) bool {
	if capacities.first(task) == nil {
		return false
	}
	for e := range capacities.covering(master) {
		if leavesRoom(capacities, e.value, master, task) {
			return true
		}
	}
	return false
}

// Impossible says why an application could not run even with every known node up
// and empty. It is empty if it could, or if no node is known.
func (s *Scheduler) Impossible(master, task resource.Amount) string {
	if len(s.nodes) == 0 {
		return ""
	}
	return misfit(&s.known, master, task)
}

func misfit(capacities *index[*node], master, task resource.Amount) string {
	switch {
	case capacities.first(task) == nil:
		return fmt.Sprintf("no node can hold a container of %s: %s", task, nearest(capacities, task))
	case capacities.first(master) == nil:
		return fmt.Sprintf("no node can hold an ApplicationMaster of %s: %s", master, nearest(capacities, master))
	case !holds(capacities, master, task):
		only := capacities.first(task)
		return fmt.Sprintf("a container of %s does not fit beside its ApplicationMaster of %s: %s, the only node that can hold either, has %s",
			task, master, only.value.Name, only.amount)
	default:
		return ""
	}
}

// nearest describes the node that comes closest to holding size.
func nearest(capacities *index[*node], size resource.Amount) string {
	e := capacities.first(resource.Amount{CPU: size.CPU})
	if e == nil {
		e = capacities.first(resource.Amount{CPU: capacities.root.mostCPU})
	}
	return fmt.Sprintf("the largest, %s, has %s", e.value.Name, e.amount)
}

// Deadlocked returns the application whose ApplicationMaster should go back to
// the queue, if ApplicationMasters are all that keeps every admitted application
// from placing a task. That happens when nodes are lost.
func (s *Scheduler) Deadlocked() (youngest uint64, ok bool) {
	s.admitted.Ascend(func(app *application) bool {
		if s.room.first(app.task()) != nil {
			ok = false
			return false
		}
		ok = ok || app.wanted() > 0 && holds(&s.capacity, app.Master, app.task())
		return true
	})
	if !ok {
		return 0, false
	}
	app, _ := s.admitted.Max()
	return app.Number, true
}

func (app *application) wanted() (count int) {
	for _, w := range app.wants {
		count += w.count
	}
	return count
}
