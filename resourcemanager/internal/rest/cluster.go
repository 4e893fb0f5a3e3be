package rest

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/version"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

// info calls every ResourceManager active, since each answers for the leader.
func info(r *http.Request, client *gateway.Client) (any, error) {
	cluster, err := client.GetCluster(r.Context(), &heddlev1.GetClusterRequest{})
	return object{"clusterInfo": object{
		"id": cluster.GetId(), "startedOn": cluster.GetId(), "state": "STARTED", "haState": "ACTIVE", "resourceManagerVersion": version.Release(),
	}}, err
}

func metrics(r *http.Request, client *gateway.Client) (any, error) {
	cluster, err := client.GetCluster(r.Context(), &heddlev1.GetClusterRequest{})
	if err != nil {
		return nil, err
	}
	known, err := client.Nodes(r.Context())
	if err != nil {
		return nil, err
	}
	apps, err := client.Applications(r.Context(), true)
	appsIn, nodesIn, containers := map[string]int{}, map[string]int{}, uint32(0)
	for _, app := range apps {
		appsIn[yarnterms.ApplicationState(app)]++
	}
	for _, n := range known {
		nodesIn[yarnterms.NodeState(n)]++
		containers += n.GetContainers()
	}
	total, used := cluster.GetCapacity(), cluster.GetUsed()
	return object{"clusterMetrics": object{
		"appsSubmitted": len(apps), "appsPending": appsIn["ACCEPTED"], "appsRunning": appsIn["RUNNING"],
		"appsCompleted": appsIn["FINISHED"], "appsFailed": appsIn["FAILED"], "appsKilled": appsIn["KILLED"],
		"totalMB": megabytes(total), "allocatedMB": megabytes(used), "availableMB": max(megabytes(total)-megabytes(used), 0),
		"totalVirtualCores": cores(total), "allocatedVirtualCores": cores(used), "availableVirtualCores": max(cores(total)-cores(used), 0),
		"totalClusterResourcesAcrossPartition": resourceInfo(total), "totalUsedResourcesAcrossPartition": resourceInfo(used),
		"containersAllocated": containers, "totalNodes": len(known), "activeNodes": nodesIn["RUNNING"], "lostNodes": nodesIn["LOST"],
		"unhealthyNodes": nodesIn["UNHEALTHY"], "decommissioningNodes": nodesIn["DECOMMISSIONING"],
		"decommissionedNodes": nodesIn["DECOMMISSIONED"],
	}}, err
}

func nodes(r *http.Request, client *gateway.Client) (any, error) {
	known, err := client.Nodes(r.Context())
	list := []object{}
	for _, n := range known {
		if wants(r, "states", yarnterms.NodeState(n)) {
			list = append(list, describeNode(n))
		}
	}
	return object{"nodes": object{"node": list}}, err
}

func node(r *http.Request, client *gateway.Client) (any, error) {
	known, err := client.Nodes(r.Context())
	if err != nil {
		return nil, err
	}
	for _, n := range known {
		if n.GetRef().GetAddress() == r.PathValue("id") {
			return object{"node": describeNode(n)}, nil
		}
	}
	return nil, status.Errorf(codes.NotFound, "there is no node at %q", r.PathValue("id"))
}

func describeNode(n *heddlev1.Node) object {
	host, _, _ := net.SplitHostPort(n.GetRef().GetAddress()) // Without a port it has no host to show.
	total, used := n.GetCapacity(), n.GetUsed()
	available := resource.Of(total).Minus(resource.Of(used)).Max(resource.Amount{})
	available.CPU = 1000 * max(cores(total)-cores(used), 0) // So that it adds up with what is used, which is rounded up.
	return object{
		"id": n.GetRef().GetAddress(), "nodeHostName": host, "nodeHTTPAddress": endpoint(n).Host, "rack": n.GetRef().GetRack(),
		"state": yarnterms.NodeState(n), "healthReport": n.GetProblem(),
		"numContainers": n.GetContainers(), "nodeLabels": append([]string{}, n.GetLabels()...),
		"usedMemoryMB": megabytes(used), "availMemoryMB": max(megabytes(total)-megabytes(used), 0),
		"usedVirtualCores": cores(used), "availableVirtualCores": cores(available.Proto()),
		"totalResource": resourceInfo(total), "usedResource": resourceInfo(used), "availableResource": resourceInfo(available.Proto()),
	}
}

// endpoint is empty for a node that serves no HTTP.
func endpoint(n *heddlev1.Node) url.URL {
	if parsed, err := url.Parse(n.GetHttpUrl()); err == nil {
		return *parsed
	}
	return url.URL{}
}

// targets is Prometheus's HTTP service discovery.
func targets(r *http.Request, client *gateway.Client) (any, error) {
	known, err := client.Nodes(r.Context())
	groups := []object{}
	for _, n := range known {
		if at := endpoint(n); at.Host != "" {
			groups = append(groups, object{"targets": []string{at.Host}, "labels": object{"__scheme__": at.Scheme, "node": n.GetRef().GetName()}})
		}
	}
	return groups, err
}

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
