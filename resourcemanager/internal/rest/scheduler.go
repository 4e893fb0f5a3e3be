package rest

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

// scheduler gives the queues in the Capacity Scheduler's shape, whose plain
// figures are percentages of the parent and whose absolute ones are of the cluster.
func scheduler(r *http.Request, client *gateway.Client) (any, error) {
	cluster, err := client.GetCluster(r.Context(), &heddlev1.GetClusterRequest{})
	if err != nil {
		return nil, err
	}
	listing, err := client.ListQueues(r.Context(), &heddlev1.ListQueuesRequest{})
	tree := queueTree{capacity: cluster.GetCapacity(), children: map[string][]*heddlev1.Queue{}}
	for _, queue := range listing.GetQueues() {
		name := queue.GetSpec().GetName()
		parent := name[:max(strings.LastIndexByte(name, '.'), 0)]
		tree.children[parent] = append(tree.children[parent], queue)
	}
	return object{"scheduler": object{"schedulerInfo": object{
		"type": "capacityScheduler", "queueName": "root", "queuePath": "root", "capacity": 100, "maxCapacity": 100,
		"usedCapacity": 100 * gateway.DominantShare(cluster.GetUsed(), tree.capacity), "queues": tree.below("", 1, 1),
	}}}, err
}

type queueTree struct {
	capacity *heddlev1.Resources
	children map[string][]*heddlev1.Queue
}

func (t queueTree) below(parent string, parentGuarantee, parentCeiling float64) object {
	list := []object{}
	for _, queue := range t.children[parent] {
		spec, used := queue.GetSpec(), gateway.DominantShare(queue.GetUsed(), t.capacity)
		name, guarantee, ceiling := spec.GetName(), spec.GetGuarantee(), min(cmp.Or(spec.GetCeiling(), 1), parentCeiling)
		described := object{
			"queueName": name[strings.LastIndexByte(name, '.')+1:], "queuePath": "root." + name, "state": "RUNNING",
			"capacity": percentOf(guarantee, parentGuarantee), "maxCapacity": percentOf(ceiling, parentCeiling),
			// A queue with no guarantee has none to measure its use by.
			"usedCapacity":     percentOf(used, cmp.Or(guarantee, ceiling)),
			"absoluteCapacity": percentOf(guarantee, 1), "absoluteMaxCapacity": percentOf(ceiling, 1), "absoluteUsedCapacity": percentOf(used, 1),
			"numApplications": queue.GetRunningApplications() + queue.GetPendingApplications(),
			"resourcesUsed":   resourceInfo(queue.GetUsed()),
		}
		if queue.GetLeaf() {
			described["type"] = "capacitySchedulerLeafQueueInfo"
			described["numActiveApplications"], described["numPendingApplications"] = queue.GetRunningApplications(), queue.GetPendingApplications()
			described["numContainers"] = queue.GetContainers()
		} else {
			described["queues"] = t.below(name, guarantee, ceiling)
		}
		list = append(list, described)
	}
	return object{"queue": list}
}

// percentOf has the precision of YARN's own figures, which hides that of the division.
func percentOf(part, whole float64) float32 {
	if whole == 0 {
		return 0
	}
	return float32(100 * part / whole)
}
