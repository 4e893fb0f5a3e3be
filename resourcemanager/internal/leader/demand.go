package leader

import (
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/scheduler"
)

// leastContainer stands for the largest container of an application that has not said what that is.
// It makes the ApplicationMaster count toward the part of the cluster that those may hold.
var leastContainer = resource.Amount{Memory: int64(leastMemory)}

// openDemand is the demand less the grants that its sender had not seen.
func (app *application) openDemand() scheduler.Demand {
	demand := scheduler.Demand{Avoided: app.demand.GetAvoidNodes(), Excluded: app.demand.GetExcludedNodes()}
	if len(app.demand.GetRequests()) == 0 {
		return demand
	}
	unseen := map[uint32]int{}
	for _, id := range app.link.unseen {
		if c := app.Containers[id]; c != nil {
			unseen[c.RequestId]++
		}
	}
	demand.Requests = make([]scheduler.Request, len(app.demand.GetRequests()))
	for i, r := range app.demand.GetRequests() {
		demand.Requests[i] = scheduler.Request{
			ID: r.GetId(), Size: resource.Of(r.GetResources()), Count: int(r.GetCount()) - unseen[r.GetId()] - app.plannedFor[r.GetId()],
			Preferred: r.GetPreferredNodes(), Racks: r.GetPreferredRacks(), Priority: r.GetPriority(), Gang: r.GetGang(), Strict: r.GetStrict(),
		}
	}
	return demand
}

// largestAsked returns the largest container in an application's demand that it could ever have, or zero. With
// that the scheduler keeps other ApplicationMasters out of its way, and can tell when they have left it no room.
func (pl *planner) largestAsked(app *application) resource.Amount {
	var sizes []resource.Amount
	for _, r := range app.demand.GetRequests() {
		if r.GetCount() > 0 {
			sizes = append(sizes, resource.Of(r.GetResources()))
		}
	}
	slices.SortFunc(sizes, resource.Amount.Compare)
	description := describeSpec(app.User, app.Spec)
	for _, size := range slices.Backward(slices.Compact(sizes)) {
		description.Largest = size
		if pl.scheduler.Impossible(description) == "" {
			return size
		}
	}
	return resource.Amount{}
}

// headroomOf counts the grants that are being committed as still available, since the application has not heard of them.
func (pl *planner) headroomOf(app *application) scheduler.Headroom {
	pl.refreshScheduler()
	headroom := pl.scheduler.Headroom(app.Number)
	headroom.Available = headroom.Available.Plus(app.planned.tasks)
	return headroom
}

func headroomProto(h scheduler.Headroom) *heddlev1.Headroom {
	return &heddlev1.Headroom{Available: h.Available.Proto(), LargestContainer: h.Largest.Proto(), Nodes: uint32(h.Nodes)}
}

// flushMaster sends an ApplicationMaster's events, and after them any change to the headroom that it follows.
func (l *Leader) flushMaster(number uint64) {
	const eventsPerMessage = 1000 // An exit may take 4 KiB.
	app := l.peers.applications[number]
	if app == nil || app.link == nil {
		return
	}
	link := app.link
	if app.demand.GetFollowHeadroom() {
		if headroom := l.planner.headroomOf(app); link.headroom == nil || headroom != *link.headroom {
			link.headroom = &headroom
			link.unsent = append(link.unsent, &heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Headroom{Headroom: headroomProto(headroom)}})
		}
	}
	for events := range slices.Chunk(link.unsent, eventsPerMessage) {
		link.stream.Send(&heddlev1.MasterOrders{Events: events})
	}
	link.unsent = nil
}
