package web

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

const usersOfQueue = 10

type queueRow struct {
	*heddlev1.Queue
	// Above has an entry for each queue above it, to indent by.
	Above []string
	Name  string
	// CeilingShare is the lowest of its own and of those above it.
	CeilingShare float64
	// These are of the cluster, by whichever resource gives most.
	UsedShare, DemandShare float64
	Users                  excerpt[*queueUser]
}

// A queueUser is what one user has in one queue.
type queueUser struct {
	Name             string
	Used             *heddlev1.Resources
	Share            float64
	Running, Pending int
	// HeldBack is the oldest application that waits, or else that is short of containers.
	HeldBack *heddlev1.Application
}

func queues(r *http.Request, client *gateway.Client) (page, error) {
	cluster, err := client.GetCluster(r.Context(), &heddlev1.GetClusterRequest{})
	if err != nil {
		return page{}, err
	}
	apps, err := client.Applications(r.Context(), false)
	if err != nil {
		return page{}, err
	}
	byQueue := map[string][]*heddlev1.Application{}
	for _, app := range apps {
		byQueue[app.GetQueue()] = append(byQueue[app.GetQueue()], app)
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
			Users: excerptOf(usersOf(byQueue[queue.GetSpec().GetName()], cluster.GetCapacity()), usersOfQueue),
		})
	}
	return page{template: "queues", Title: "Queues", Section: "queues", Live: true, Content: rows}, err
}

// usersOf puts those who have most first.
func usersOf(apps []*heddlev1.Application, capacity *heddlev1.Resources) []*queueUser {
	users := map[string]*queueUser{}
	for _, app := range apps {
		u := cmp.Or(users[app.GetUser()], &queueUser{Name: app.GetUser()})
		users[u.Name] = u
		u.Used = resource.Of(u.Used).Plus(resource.Of(app.GetHeld())).Proto()
		u.Share = gateway.DominantShare(u.Used, capacity)
		if app.GetMasterNode() == "" {
			u.Pending++
		} else {
			u.Running++
		}
		if app.GetWaiting() != "" && u.HeldBack.GetWaiting() == "" || app.GetShortfall() != "" && u.HeldBack == nil {
			u.HeldBack = app
		}
	}
	return slices.SortedFunc(maps.Values(users), func(a, b *queueUser) int {
		return cmp.Or(cmp.Compare(b.Share, a.Share), strings.Compare(a.Name, b.Name))
	})
}
