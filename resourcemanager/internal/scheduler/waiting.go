package scheduler

import (
	"cmp"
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
		if reason := s.taskWaiting(w); reason != "" && !s.isOnlyShort(w) {
			return reason
		}
	}
	return ""
}

// Shortfall says why an application that is at work has no more containers. It is
// empty if it wants none, or if [Scheduler.Waiting] has the reason.
func (s *Scheduler) Shortfall(number uint64) string {
	app := s.applications[number]
	if app == nil || app.Phase == Queued || s.usable == 0 {
		return ""
	}
	for _, w := range app.wants {
		if reason := s.taskWaiting(w); reason != "" && s.isOnlyShort(w) {
			return fmt.Sprintf("it has %d of the %d containers it asks for; %s", app.Containers, app.Containers+app.wanted(), reason)
		}
	}
	return ""
}

// isOnlyShort reports whether w is for more of what its application can go on without.
func (s *Scheduler) isOnlyShort(w *want) bool {
	return w.app.Containers > 0 && w.kind.count == 1 && hasSlots(&s.poolOf(w.kind.label).capacity, w.kind.need)
}

func (s *Scheduler) masterWaiting(w *want) string {
	k := w.kind
	if reason := s.misfit(usableNodes, k.size, k.task); reason != "" {
		return reason + s.downNodes()
	}
	switch barred, capped := s.barredBy(w), s.cappedBy(w); {
	case barred != nil:
		return s.atLimit(barred, k)
	case s.mastersAtLimit(w, s.byMasters, s.total):
		return fmt.Sprintf("ApplicationMasters may hold half of the cluster's %s, and %d running applications have %s of it",
			s.total, s.admitted.Len(), s.byMasters)
	case s.masterNode(&s.all.room, w) == nil:
		return fmt.Sprintf("another ApplicationMaster of %s would leave no room for tasks: those running hold %s of the cluster's %s",
			k.size, s.byMasters, s.total)
	case capped != nil && w.app.reservations == 0:
		return s.atCeiling(capped, k)
	case s.masterNode(&s.all.free, w) == nil:
		return s.noRoom(w, "its ApplicationMaster of "+k.size.String())
	default:
		return ""
	}
}

func (s *Scheduler) atLimit(a *account, k kind) string {
	if a.isFull() {
		return fmt.Sprintf("%s is at its limit of running applications, which is %d", a, a.maxRunning)
	}
	return cmp.Or(overCeiling(a, s.total, k.size, k.task),
		fmt.Sprintf("%s may hold %s, and another ApplicationMaster would leave too little of that for tasks: its %d running have %s",
			a, s.total.Part(a.ceiling), a.running, a.byMasters))
}

func (s *Scheduler) atCeiling(a *account, k kind) string {
	return fmt.Sprintf("%s may hold %s and has %s, so %s more must wait", a, s.total.Part(a.ceiling), a.used.Plus(a.reserved), k.total())
}

func (s *Scheduler) taskWaiting(w *want) string {
	p, k := s.poolOf(w.kind.label), w.kind
	switch capped := s.cappedBy(w); {
	case w.count == 0:
		return ""
	case !hasSlots(&p.capacity, k.need):
		return s.misfit(usableNodes, resource.Amount{}, k.need) + s.downNodes()
	case !hasSlots(&p.room, k.need):
		return fmt.Sprintf("ApplicationMasters hold %s of the cluster's %s, which leaves no node room for %s", s.byMasters, s.total, k.need)
	case !s.withinLimit(w) && w.app.Containers > 0:
		return fmt.Sprintf("it is held to %s for the sake of applications that are ahead of it", w.app.limit)
	case !s.withinLimit(w):
		return "it has given its containers to applications that are ahead of it"
	case capped != nil && w.app.reservations == 0:
		return s.atCeiling(capped, k)
	case capped != nil || !hasSlots(&p.free, k.need):
		return s.noRoom(w, k.String())
	case w.parkedAt != nil && w.alarm == 0:
		return fmt.Sprintf("only nodes that it avoids (%d) have %s free", len(w.app.avoid), k.size)
	default:
		return ""
	}
}

func (n need) String() string {
	if n.count > 1 {
		return fmt.Sprintf("a gang of %d containers of %s", n.count, n.size)
	}
	return "a container of " + n.size.String()
}

func labelled(n need) string {
	if n.label == "" {
		return ""
	}
	return " labelled " + n.label
}

func (s *Scheduler) noRoom(w *want, what string) string {
	if s.all.free.root == nil {
		return "every node is out of touch with the ResourceManager"
	}
	lack := "no node" + labelled(w.kind.need) + " has room"
	if w.kind.count > 1 {
		lack = "the nodes" + labelled(w.kind.need) + " lack room"
	}
	reason := fmt.Sprintf("%s for %s: %s of the cluster's %s are in use", lack, what, s.used, s.total)
	if leaf := w.app.account.leaf; len(s.leaves) > 1 {
		reason += fmt.Sprintf("; %s has %s and is guaranteed %s", leaf, leaf.used, percent(leaf.spec.GetGuarantee()))
		if leaf.spec.GetGuarantee() > 0 && !(&paper{Scheduler: s}).isShort(leaf, w.kind.total()) {
			reason += fmt.Sprintf(", or %s; %s more would pass that, so nothing is preempted for it", s.guaranteeOf(leaf), w.kind.total())
		}
	}
	if w.app.reservations > 0 {
		reason += "; room is being kept for it as it comes free"
	} else if len(s.reservations) > 0 {
		reason += fmt.Sprintf("; %s are being kept for others", s.root.reserved)
	}
	return reason + s.downNodes()
}

// downNodes gives the problem of the largest node that is down, if any is.
func (s *Scheduler) downNodes() string {
	e := s.all.down.first(resource.Amount{})
	switch down := len(s.nodes) - s.usable; down {
	case 0:
		return ""
	case 1:
		return fmt.Sprintf("; %s %s", e.value.Name, e.value.Problem)
	default:
		return fmt.Sprintf("; of %d nodes that are out of service, %s %s", down, e.value.Name, e.value.Problem)
	}
}
