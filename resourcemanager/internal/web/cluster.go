package web

import (
	"net/http"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

const overviewApplications = 10

type overviewContent struct {
	*heddlev1.Cluster
	Chart chart
	// Troubled counts the nodes that are lost or unhealthy.
	Troubled int
	Underway []*heddlev1.Application
}

func (s *Site) overview(r *http.Request, client *gateway.Client) (page, error) {
	cluster, err := client.GetCluster(r.Context(), &heddlev1.GetClusterRequest{})
	if err != nil {
		return page{}, err
	}
	known, err := client.Nodes(r.Context())
	if err != nil {
		return page{}, err
	}
	apps, err := client.ListApplications(r.Context(), &heddlev1.ListApplicationsRequest{})
	content := overviewContent{
		Cluster: cluster, Chart: s.usage.chart(sampleOf(cluster, time.Now())),
		Underway: apps.GetApplications()[:min(len(apps.GetApplications()), overviewApplications)],
		Troubled: len(slices.DeleteFunc(known, func(node *heddlev1.Node) bool {
			return node.GetState() != heddlev1.NodeState_NODE_STATE_LOST && node.GetState() != heddlev1.NodeState_NODE_STATE_UNHEALTHY
		})),
	}
	return page{template: "overview", Title: "Overview", Section: "overview", Live: true, Content: content}, err
}

func nodes(r *http.Request, client *gateway.Client) (page, error) {
	known, err := client.Nodes(r.Context())
	content := list(r, known, func(node *heddlev1.Node) (heddlev1.NodeState, []string) {
		return node.GetState(), append([]string{node.GetRef().GetName(), node.GetRef().GetRack(), node.GetRef().GetAddress()}, node.GetLabels()...)
	})
	return page{template: "nodes", Title: "Nodes", Section: "nodes", Live: true, Content: content}, err
}
