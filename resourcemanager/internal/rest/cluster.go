package rest

import (
	"net"
	"net/http"
	"net/url"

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
