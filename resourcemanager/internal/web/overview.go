package web

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

const overviewRows = 10

// outOfService has the states of the nodes that the overview lists, the worst first.
var outOfService = []heddlev1.NodeState{
	heddlev1.NodeState_NODE_STATE_LOST, heddlev1.NodeState_NODE_STATE_UNHEALTHY,
	heddlev1.NodeState_NODE_STATE_DRAINING, heddlev1.NodeState_NODE_STATE_DRAINED,
}

type overviewContent struct {
	*heddlev1.Cluster
	Chart        chart
	NodeCounts   []nodeCount
	OutOfService excerpt[*heddlev1.Node]
	Underway     excerpt[*heddlev1.Application]
}

type nodeCount struct {
	State heddlev1.NodeState
	Count int
}

// An excerpt is the start of a list.
type excerpt[Row any] struct {
	Rows  []Row
	Total int
}

func excerptOf[Row any](rows []Row, limit int) excerpt[Row] {
	return excerpt[Row]{rows[:min(len(rows), limit)], len(rows)}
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
	c := overviewContent{Cluster: cluster, Chart: s.usage.chart(sampleOf(cluster, time.Now()))}
	var out []*heddlev1.Node
	for _, state := range outOfService {
		found := slices.DeleteFunc(slices.Clone(known), func(node *heddlev1.Node) bool { return node.GetState() != state })
		if len(found) > 0 {
			out, c.NodeCounts = append(out, found...), append(c.NodeCounts, nodeCount{state, len(found)})
		}
	}
	apps, err := client.Applications(r.Context(), false)
	slices.SortStableFunc(apps, func(a, b *heddlev1.Application) int { return cmp.Compare(overviewRank(a), overviewRank(b)) })
	c.OutOfService, c.Underway = excerptOf(out, overviewRows), excerptOf(apps, overviewRows)
	return page{template: "overview", Title: "Overview", Section: "overview", Live: true, Content: c}, err
}

func overviewRank(app *heddlev1.Application) int {
	if app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_RUNNING {
		return 0
	}
	return 1
}
