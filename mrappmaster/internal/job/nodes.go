package job

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
)

const (
	// maxStrikes failures in a row make the job avoid a node.
	maxStrikes = 3
	// avoidFor grows each time. Avoidance must lapse, or the job could wait for
	// ever for nodes that others have filled.
	avoidFor = 30 * time.Second
)

// A node is what the job knows of one name, across its incarnations.
type node struct {
	ref     *heddlev1.NodeRef
	lost    bool
	workers int

	strikes      int
	timesAvoided int
	avoidedUntil time.Duration

	// Complaints that its files are out of reach.
	unreachable complaints
}

// Observe takes in an event from the ResourceManager.
func (j *Job) Observe(event *heddlev1.MasterEvent) {
	switch e := event.GetEvent().(type) {
	case *heddlev1.MasterEvent_Granted:
		j.granted(e.Granted)
	case *heddlev1.MasterEvent_Ended:
		j.ended(e.Ended)
	case *heddlev1.MasterEvent_NodeLost:
		if n := j.living(e.NodeLost.GetName(), e.NodeLost.GetIncarnation()); n != nil {
			j.loseNode(n)
		}
	case *heddlev1.MasterEvent_NodeMoved:
		if n := j.living(e.NodeMoved.GetName(), e.NodeMoved.GetIncarnation()); n != nil {
			n.ref, n.unreachable = e.NodeMoved, complaints{}
			for t := range j.outputsOn(n) {
				t.announce(t.output.GetAttempt(), t.output)
			}
		}
	case *heddlev1.MasterEvent_Allowance:
		j.allowance = e.Allowance.GetLimit()
	}
}

func (j *Job) named(name string) *node {
	if i := slices.IndexFunc(j.nodes, func(n *node) bool { return n.ref.GetName() == name }); i >= 0 {
		return j.nodes[i]
	}
	return nil
}

func (j *Job) living(name string, incarnation uint64) *node {
	if n := j.named(name); n != nil && !n.lost && n.ref.GetIncarnation() == incarnation {
		return n
	}
	return nil
}

// meet returns the node that ref names, which is taken to be alive.
func (j *Job) meet(ref *heddlev1.NodeRef) *node {
	n := j.named(ref.GetName())
	switch {
	case n == nil:
		n = &node{ref: ref}
		j.nodes = append(j.nodes, n)
		j.clusterNodes = max(j.clusterNodes, len(j.nodes))
		j.locate(n)
	case n.ref.GetIncarnation() != ref.GetIncarnation():
		j.loseNode(n)
		n.ref, n.unreachable = ref, complaints{}
	}
	n.lost = false
	return n
}

// locate finds the data that a new node holds, by its name or its address.
func (j *Job) locate(n *node) {
	address, _, _ := net.SplitHostPort(n.ref.GetAddress()) // Without one, the name must do.
	isNode := func(host string) bool {
		return strings.EqualFold(host, n.ref.GetName()) || strings.EqualFold(host, address)
	}
	for _, s := range j.stages {
		for _, h := range s.queue.homes {
			if slices.ContainsFunc(h.hosts, isNode) {
				h.nodes = append(h.nodes, n)
			}
		}
	}
}

func (j *Job) loseNode(n *node) {
	n.lost = true
	workers := j.workersOn(n)
	for _, w := range workers {
		j.evict(w)
	}
	if outputs := j.loseOutputsOn(n); outputs+len(workers) > 0 {
		j.notices.add(
			fmt.Sprintf("node %s was lost with %d of the job's containers and the output of %d finished tasks; what is still needed runs again",
				n.ref.GetName(), len(workers), outputs))
	}
}

func (j *Job) workersOn(n *node) []*worker {
	return slices.DeleteFunc(slices.Clone(j.workers), func(w *worker) bool { return w.node != n })
}

func (j *Job) avoided(n *node) bool { return n.avoidedUntil > j.now }

// strike holds a failure against a node that may or may not be its cause. Mere
// suspicion never costs the job more than half the cluster.
func (j *Job) strike(n *node) {
	n.strikes++
	if n.strikes >= maxStrikes {
		j.avoidAtMost(n, j.clusterNodes/2)
	}
}

// avoid moves the job's work off a node, as tasks end.
func (j *Job) avoid(n *node) { j.avoidAtMost(n, j.clusterNodes-1) }

// avoidAtMost pardons another node if limit are avoided already.
func (j *Job) avoidAtMost(n *node, limit int) {
	if limit < 1 {
		return
	}
	for _, w := range j.workersOn(n) {
		w.retiring = true
	}
	if j.avoided(n) {
		return
	}
	others := slices.DeleteFunc(slices.Clone(j.nodes), func(other *node) bool { return !j.avoided(other) })
	if len(others) >= limit {
		slices.MinFunc(others, func(a, b *node) int { return cmp.Compare(a.avoidedUntil, b.avoidedUntil) }).avoidedUntil = 0
	}
	n.strikes = 0
	n.timesAvoided++
	n.avoidedUntil = j.now + time.Duration(n.timesAvoided)*avoidFor
}
