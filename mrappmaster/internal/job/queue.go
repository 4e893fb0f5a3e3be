package job

import (
	"slices"
	"strings"
	"time"
)

// A queue holds a stage's tasks that wait for a worker.
type queue struct {
	// retries go first, and anywhere, so that a doomed job ends soon.
	retries []*task
	// resting tasks become retries when their time has come.
	resting []*task
	homes   []*home
	open    []*home // those with tasks
	size    int     // not counting the resting
}

// A home gathers the tasks whose data is on the same hosts, if any.
type home struct {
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

// findHomes groups tasks, and gives each group a request id from next upwards.
func (q *queue) findHomes(tasks []*task, next uint32) uint32 {
	byHosts := map[string]*home{}
	for _, t := range tasks {
		hosts := slices.Sorted(slices.Values(t.split().GetHosts()))
		key := strings.Join(hosts, " ")
		if byHosts[key] == nil {
			byHosts[key] = &home{request: next, hosts: hosts, racks: t.split().GetRacks()}
			q.homes = append(q.homes, byHosts[key])
			next++
		}
		t.home = byHosts[key]
	}
	return next
}

func (q *queue) push(t *task) {
	if len(t.home.tasks) == 0 {
		q.open = append(q.open, t.home)
	}
	t.home.tasks = append(t.home.tasks, t)
	t.queued = true
	q.size++
}

func (q *queue) pushRetry(t *task, now time.Duration) {
	t.queued = true
	q.resting = append(q.resting, t)
	q.wake(now)
}

func (q *queue) wake(now time.Duration) {
	q.resting = slices.DeleteFunc(q.resting, func(t *task) bool {
		if t.notBefore > now {
			return false
		}
		q.retries = append(q.retries, t)
		q.size++
		return true
	})
}

func (q *queue) pop(h *home) *task {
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

// nearest returns the home with tasks that is closest to n. Unless the caller is
// impatient, it passes over those that a worker beside their data will get to.
func (q *queue) nearest(n *node, impatient bool) (best *home) {
	for _, h := range q.open {
		switch distance := h.distance(n); {
		case distance == nodeLocal:
			return h
		case best != nil && distance >= best.distance(n):
		case impatient || !h.served():
			best = h
		}
	}
	return best
}

func (h *home) distance(n *node) locality {
	switch {
	case slices.Contains(h.nodes, n):
		return nodeLocal
	case slices.Contains(h.racks, n.ref.GetRack()):
		return rackLocal
	default:
		return remote
	}
}

func (h *home) served() bool {
	return slices.ContainsFunc(h.nodes, func(n *node) bool { return len(n.workers) > 0 })
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
