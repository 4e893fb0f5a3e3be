package job

import (
	"fmt"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
)

// Observe takes in an event from the ResourceManager.
func (j *Job) Observe(event *heddlev1.MasterEvent) {
	switch e := event.GetEvent().(type) {
	case *heddlev1.MasterEvent_Granted:
		j.granted(e.Granted)
	case *heddlev1.MasterEvent_Ended:
		j.ended(e.Ended)
	case *heddlev1.MasterEvent_NodeLost:
		if n := j.nodes.live(e.NodeLost.GetName(), e.NodeLost.GetIncarnation()); n != nil {
			j.loseNode(n)
		}
	case *heddlev1.MasterEvent_NodeMoved:
		if n := j.nodes.live(e.NodeMoved.GetName(), e.NodeMoved.GetIncarnation()); n != nil {
			n.ref, n.unreachable = e.NodeMoved, fetchFailures{}
			for t := range j.stages.outputsOn(n) {
				t.announce(t.output.GetAttempt(), t.output)
			}
		}
	case *heddlev1.MasterEvent_Allowance:
		j.allowance = e.Allowance.GetLimit()
	}
}

// register returns the node that ref names, which is taken to be alive.
func (j *Job) register(ref *heddlev1.NodeRef) *node {
	n := j.nodes.named(ref.GetName())
	switch {
	case n == nil:
		n = &node{ref: ref}
		j.nodes.all = append(j.nodes.all, n)
		j.nodes.clusterSize = max(j.nodes.clusterSize, len(j.nodes.all))
		j.stages.locate(n)
	case n.ref.GetIncarnation() != ref.GetIncarnation():
		j.loseNode(n)
		n.ref, n.unreachable = ref, fetchFailures{}
	}
	n.lost = false
	return n
}

func (j *Job) loseNode(n *node) {
	n.lost = true
	workers := slices.Clone(n.workers)
	for _, w := range workers {
		j.evict(w)
	}
	if outputs := j.stages.loseOutputsOn(n); outputs+len(workers) > 0 {
		j.notices.add(
			fmt.Sprintf("node %s was lost with %d of the job's containers and the output of %d finished tasks; what is still needed runs again",
				n.ref.GetName(), len(workers), outputs))
	}
}
