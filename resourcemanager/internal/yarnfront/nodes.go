package yarnfront

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

// nodeID is the address of a node's front, or its own if it has none.
func nodeID(node *heddlev1.Node) *yarnpb.NodeId {
	return yarn.NodeProto(cmp.Or(node.GetRef().GetFronts()[yarn.Front], node.GetRef().GetAddress()))
}

func nodeState(node *heddlev1.Node) yarnpb.NodeState {
	return yarnpb.NodeState(yarnpb.NodeState_value["NS_"+yarnterms.NodeState(node)])
}

func nodes(ctx context.Context, client *gateway.Client, request *yarnpb.GetClusterNodesRequest) (*yarnpb.GetClusterNodesResponse, error) {
	known, err := client.Nodes(ctx)
	response := new(yarnpb.GetClusterNodesResponse)
	for _, node := range known {
		if !allows(request.GetNodeStates(), nodeState(node)) {
			continue
		}
		report := &yarnpb.NodeReport{
			NodeId: nodeID(node), HttpAddress: new(""), RackName: new(cmp.Or(node.GetRef().GetRack(), "/default-rack")),
			Used: yarn.ResourceProto(node.GetUsed()), Capability: yarn.ResourceProto(node.GetCapacity()),
			NumContainers: new(int32(node.GetContainers())), NodeState: new(nodeState(node)), NodeLabels: node.GetLabels(),
			// A node that is not lost has been heard from within seconds.
			HealthReport: new(node.GetProblem()), LastHealthReportTime: new(time.Now().UnixMilli()),
		}
		if node.GetLost() != nil {
			report.LastHealthReportTime = millis(node.GetLost())
		}
		if pages, err := url.Parse(node.GetHttpUrl()); err == nil {
			report.HttpAddress = &pages.Host
		}
		response.NodeReports = append(response.NodeReports, report)
	}
	return response, err
}

func clusterMetrics(ctx context.Context, client *gateway.Client, _ *emptypb.Empty) (*yarnpb.GetClusterMetricsResponse, error) {
	known, err := client.Nodes(ctx)
	in := map[yarnpb.NodeState]int32{}
	for _, node := range known {
		in[nodeState(node)]++
	}
	lost, drained := in[yarnpb.NodeState_NS_LOST], in[yarnpb.NodeState_NS_DECOMMISSIONED]
	return &yarnpb.GetClusterMetricsResponse{ClusterMetrics: &yarnpb.YarnClusterMetrics{
		NumNodeManagers: new(int32(len(known)) - lost - drained), NumLostNms: &lost, NumDecommissionedNms: &drained,
		NumActiveNms: new(in[yarnpb.NodeState_NS_RUNNING]), NumUnhealthyNms: new(in[yarnpb.NodeState_NS_UNHEALTHY]),
		NumDecommissioningNms: new(in[yarnpb.NodeState_NS_DECOMMISSIONING]),
	}}, err
}

func nodeLabels(ctx context.Context, client *gateway.Client, _ *emptypb.Empty) (*yarnpb.GetClusterNodeLabelsResponse, error) {
	known, err := client.Nodes(ctx)
	var names []string
	for _, node := range known {
		names = append(names, node.GetLabels()...)
	}
	slices.Sort(names)
	response := new(yarnpb.GetClusterNodeLabelsResponse)
	for _, name := range slices.Compact(names) {
		response.NodeLabels = append(response.NodeLabels, &yarnpb.NodeLabel{Name: &name, IsExclusive: new(false)})
	}
	return response, err
}

func resourceTypes(context.Context, *gateway.Client, *emptypb.Empty) (*yarnpb.GetAllResourceTypeInfoResponse, error) {
	return &yarnpb.GetAllResourceTypeInfoResponse{ResourceTypeInfo: yarn.ResourceTypes()}, nil
}
