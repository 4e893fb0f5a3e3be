package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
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
	cluster, err := client.GetCluster(r.Context(), &heddlev1.GetClusterRequest{})
	if err != nil {
		return page{}, err
	}
	known, err := client.Nodes(r.Context())
	content := list(r, known, func(node *heddlev1.Node) (heddlev1.NodeState, []string) {
		return node.GetState(), append([]string{node.GetRef().GetName(), node.GetRef().GetRack(), node.GetRef().GetAddress()},
			node.GetLabels()...)
	})
	return page{template: "nodes", Title: "Nodes", Section: "nodes", Live: true, MayChange: cluster.GetCallerIsAdmin(), Content: content}, err
}

func drain(r *http.Request, client *gateway.Client) (string, error) {
	_, err := client.UpdateNode(r.Context(), &heddlev1.UpdateNodeRequest{Name: r.PathValue("name"), Drain: new(r.FormValue("undo") == "")})
	return "/nodes", err
}

type queueRow struct {
	*heddlev1.Queue
	// Above has an entry for each queue above it, to indent by.
	Above []string
	Name  string
	// CeilingShare is the lowest of its own and of those above it.
	CeilingShare float64
	// These are of the cluster, by whichever of memory and CPU gives more.
	UsedShare, DemandShare float64
}

func queues(r *http.Request, client *gateway.Client) (page, error) {
	cluster, err := client.GetCluster(r.Context(), &heddlev1.GetClusterRequest{})
	if err != nil {
		return page{}, err
	}
	listing, err := client.ListQueues(r.Context(), &heddlev1.ListQueuesRequest{})
	var rows []queueRow
	ceilings := []float64{1} // By depth, down to the queue at hand.
	for _, queue := range listing.GetQueues() {
		path := strings.Split(queue.GetSpec().GetName(), ".")
		ceilings = append(ceilings[:len(path)], min(ceilings[len(path)-1], cmp.Or(queue.GetSpec().GetCeiling(), 1)))
		used := gateway.DominantShare(queue.GetUsed(), cluster.GetCapacity())
		rows = append(rows, queueRow{
			Queue: queue, Above: path[:len(path)-1], Name: path[len(path)-1], CeilingShare: ceilings[len(path)],
			UsedShare: used, DemandShare: used + gateway.DominantShare(queue.GetWanted(), cluster.GetCapacity()),
		})
	}
	return page{template: "queues", Title: "Queues", Section: "queues", Live: true, Content: rows}, err
}
