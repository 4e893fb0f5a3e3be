package job

import (
	"cmp"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
)

const (
	// maxNodeFailures failures in a row make the job avoid a node.
	maxNodeFailures = 3
	// avoidFor grows each time. Avoidance must lapse, or the job could wait for
	// ever for nodes that others have filled.
	avoidFor = 30 * time.Second
)

// A node is what the job knows of one name, across its incarnations.
type node struct {
	ref     *heddlev1.NodeRef
	lost    bool
	workers []*worker // in order of grant

	failures     int
	timesAvoided int
	avoidedUntil time.Duration

	// Failures to fetch its files.
	unreachable fetchFailures
}

// A nodeSet is the nodes that the job has heard of, and which of them it avoids.
type nodeSet struct {
	all         []*node // in order of discovery
	clusterSize int
}

func (s *nodeSet) named(name string) *node {
	if i := slices.IndexFunc(s.all, func(n *node) bool { return n.ref.GetName() == name }); i >= 0 {
		return s.all[i]
	}
	return nil
}

func (s *nodeSet) live(name string, incarnation uint64) *node {
	if n := s.named(name); n != nil && !n.lost && n.ref.GetIncarnation() == incarnation {
		return n
	}
	return nil
}

func (n *node) avoided(now time.Duration) bool { return n.avoidedUntil > now }

func (s *nodeSet) avoidedNames(now time.Duration) (names []string) {
	for _, n := range s.all {
		if n.avoided(now) {
			names = append(names, n.ref.GetName())
		}
	}
	return names
}

// countFailure counts a failure that the node may or may not have caused. Such failures never
// make the job avoid more than half the cluster.
func (s *nodeSet) countFailure(n *node, now time.Duration) {
	n.failures++
	if n.failures >= maxNodeFailures {
		s.avoidAtMost(n, s.clusterSize/2, now)
	}
}

// avoid moves the job's work off a node, as tasks end.
func (s *nodeSet) avoid(n *node, now time.Duration) { s.avoidAtMost(n, s.clusterSize-1, now) }

// avoidAtMost stops avoiding another node if limit are avoided already.
func (s *nodeSet) avoidAtMost(n *node, limit int, now time.Duration) {
	if limit < 1 {
		return
	}
	for _, w := range n.workers {
		w.draining = true
	}
	if n.avoided(now) {
		return
	}
	others := slices.DeleteFunc(slices.Clone(s.all), func(other *node) bool { return !other.avoided(now) })
	if len(others) >= limit {
		slices.MinFunc(others, func(a, b *node) int { return cmp.Compare(a.avoidedUntil, b.avoidedUntil) }).avoidedUntil = 0
	}
	n.failures = 0
	n.timesAvoided++
	n.avoidedUntil = now + time.Duration(n.timesAvoided)*avoidFor
}

// locate finds the data that a new node holds, by its name or its address.
func (g stageGraph) locate(n *node) {
	address, _, _ := net.SplitHostPort(n.ref.GetAddress()) // Without one, the name must do.
	isNode := func(host string) bool {
		return strings.EqualFold(host, n.ref.GetName()) || strings.EqualFold(host, address)
	}
	for _, s := range g {
		for _, h := range s.queue.groups {
			if slices.ContainsFunc(h.hosts, isNode) {
				h.nodes = append(h.nodes, n)
			}
		}
	}
}
