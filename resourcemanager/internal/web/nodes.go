package web

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

type nodesContent struct {
	Search search
	Rows   []*heddlev1.Node
	Pager  pager
}

func nodes(r *http.Request, client *gateway.Client) (page, error) {
	asked, state, err := searchOf[heddlev1.NodeState](r)
	if err != nil {
		return page{}, err
	}
	cluster, err := client.GetCluster(r.Context(), &heddlev1.GetClusterRequest{})
	if err != nil {
		return page{}, err
	}
	known, err := client.Nodes(r.Context())
	c := nodesContent{Search: asked}
	c.Rows, c.Pager = pageOf(r, slices.DeleteFunc(known, func(node *heddlev1.Node) bool {
		ref := node.GetRef()
		return state != 0 && node.GetState() != state ||
			!asked.finds(ref.GetName(), ref.GetRack(), ref.GetAddress(), strings.Join(node.GetLabels(), " "))
	}))
	return page{template: "nodes", Title: "Nodes", Section: "nodes", Live: true, MayChange: cluster.GetCallerIsAdmin(), Content: c}, err
}

type nodeContent struct {
	Node       *heddlev1.Node
	Containers []*heddlev1.Container
	Pager      pager
}

func node(r *http.Request, client *gateway.Client) (page, error) {
	cluster, err := client.GetCluster(r.Context(), &heddlev1.GetClusterRequest{})
	if err != nil {
		return page{}, err
	}
	found, err := client.GetNode(r.Context(), &heddlev1.GetNodeRequest{Name: r.PathValue("name")})
	c := nodeContent{Node: found.GetNode()}
	c.Containers, c.Pager = pageOf(r, found.GetContainers())
	return page{
		template: "node", Title: r.PathValue("name"), Section: "nodes", Live: true, MayChange: cluster.GetCallerIsAdmin(), Content: c,
	}, err
}

func drain(r *http.Request, client *gateway.Client) (string, error) {
	_, err := client.UpdateNode(r.Context(),
		&heddlev1.UpdateNodeRequest{Name: r.PathValue("name"), Drain: new(r.FormValue("undo") == ""), ChangeId: rand.Text()})
	return "/nodes", err
}

func remove(r *http.Request, client *gateway.Client) (string, error) {
	_, err := client.RemoveNode(r.Context(), &heddlev1.RemoveNodeRequest{Name: r.PathValue("name"), ChangeId: rand.Text()})
	return "/nodes", err
}
