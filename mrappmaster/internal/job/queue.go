package job

import (
	"slices"
	"strings"
	"time"
)

// A queue holds a stage's tasks that wait for a worker.
type queue struct {
	// retries go first, and anywhere, so that a job that will fail ends soon.
	retries []*task
	// delayed tasks become retries at their notBefore.
	delayed []*task
	groups  []*hostGroup
	open    []*hostGroup // those with tasks
	size    int          // not counting the delayed
}

// A hostGroup gathers the tasks whose data is on the same hosts, if any.
type hostGroup struct {
	request      uint32
	hosts, racks []string
	nodes        []*node // the known nodes among hosts
	tasks        []*task
}

// A locality is how far a task is from its data.
type locality int

const (
	nodeLocal locality = iota
	rackLocal
	remote
	localities
)

// groupByHosts groups tasks, and gives each group a request id from next upwards.
func (q *queue) groupByHosts(tasks []*task, next uint32) uint32 {
	byHosts := map[string]*hostGroup{}
	for _, t := range tasks {
		hosts := slices.Sorted(slices.Values(t.split().GetHosts()))
		key := strings.Join(hosts, " ")
		if byHosts[key] == nil {
			byHosts[key] = &hostGroup{request: next, hosts: hosts, racks: t.split().GetRacks()}
			q.groups = append(q.groups, byHosts[key])
			next++
		}
		t.group = byHosts[key]
	}
	return next
}

func (q *queue) push(t *task) {
	if len(t.group.tasks) == 0 {
		q.open = append(q.open, t.group)
	}
	t.group.tasks = append(t.group.tasks, t)
	t.queued = true
	q.size++
}

func (q *queue) pushRetry(t *task, now time.Duration) {
	t.queued = true
	q.delayed = append(q.delayed, t)
	q.wake(now)
}

func (q *queue) wake(now time.Duration) {
	q.delayed = slices.DeleteFunc(q.delayed, func(t *task) bool {
		if t.notBefore > now {
			return false
		}
		q.retries = append(q.retries, t)
		q.size++
		return true
	})
}

func (q *queue) pop(h *hostGroup) *task {
	t := h.tasks[0]
	h.tasks = h.tasks[1:]
	if len(h.tasks) == 0 {
		q.open = without(q.open, h)
	}
	t.queued = false
	q.size--
	return t
}

func (q *queue) popRetry(t *task) {
	q.retries = without(q.retries, t)
	t.queued = false
	q.size--
}

// nearest returns the hostGroup with tasks that is closest to n. Unless anyLocality is set,
// it passes over those that a worker beside their data will get to.
func (q *queue) nearest(n *node, anyLocality bool) (best *hostGroup) {
	for _, h := range q.open {
		switch distance := h.distance(n); {
		case distance == nodeLocal:
			return h
		case best != nil && distance >= best.distance(n):
		case anyLocality || !h.served():
			best = h
		}
	}
	return best
}

func (h *hostGroup) distance(n *node) locality {
	switch {
	case slices.Contains(h.nodes, n):
		return nodeLocal
	case slices.Contains(h.racks, n.ref.GetRack()):
		return rackLocal
	default:
		return remote
	}
}

func (h *hostGroup) served() bool {
	return slices.ContainsFunc(h.nodes, func(n *node) bool { return len(n.workers) > 0 })
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
