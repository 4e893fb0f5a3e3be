package allocator

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

// An Allocator is the state of one attempt. It is not safe for concurrent use.
type Allocator struct {
	own  *heddlev1.Container
	spec *heddlev1.ApplicationSpec

	registered, unregistered bool
	last                     *yarnpb.AllocateResponse

	asks     asks
	excluded map[string]bool
	// room is the headroom when the call that is being answered came, if that asked for more.
	room resource.Amount

	containers map[uint64]*container
	pending    []*container
	exits      []*yarnpb.ContainerStatus
	nodes      nodes

	headroom *heddlev1.Headroom
	// largest never shrinks, so that a node's absence fails no application.
	largest resource.Amount
	marked  []uint64

	changed  bool
	releases []uint64
}

// New returns the allocator of the attempt whose own container is given.
func New(own *heddlev1.Container, welcome *heddlev1.MasterWelcome) *Allocator {
	a := &Allocator{
		own: own, spec: welcome.GetSpec(), asks: newAsks(), excluded: map[string]bool{},
		containers: map[uint64]*container{}, nodes: newNodes(own.GetAttempt()),
	}
	a.setHeadroom(welcome.GetHeadroom())
	// This attempt has asked for nothing yet, so these were kept from earlier ones.
	for _, grant := range welcome.GetGrants() {
		a.containers[grant.GetContainer().GetId()] = &container{grant: grant, kept: true}
	}
	return a
}

// Register answers registerApplicationMaster.
func (a *Allocator) Register(request *yarnpb.RegisterApplicationMasterRequest,
	now time.Time) (*yarnpb.RegisterApplicationMasterResponse, error) {
	switch {
	case a.registered:
		// Java's own helpers recognise this case by the start of the text.
		return nil, ipc.Errorf(yarn.InvalidMasterRequest, "Application Master is already registered : %s", a.own.GetApplicationId())
	case len(request.GetPlacementConstraints()) > 0:
		return nil, ipc.Errorf(yarn.Unsupported, "Heddle does not support placement constraints")
	}
	a.registered = true
	response := &yarnpb.RegisterApplicationMasterResponse{
		MaximumCapability: yarn.ResourceProto(a.maximum().Proto()), Queue: new(a.spec.GetQueue()), ResourceTypes: yarn.ResourceTypes(),
		SchedulerResourceTypes: []yarnpb.SchedulerResourceTypes{yarnpb.SchedulerResourceTypes_MEMORY, yarnpb.SchedulerResourceTypes_CPU},
	}
	for _, id := range slices.Sorted(maps.Keys(a.containers)) {
		if c := a.containers[id]; !c.released {
			response.ContainersFromPreviousAttempts = append(response.ContainersFromPreviousAttempts, a.deliver(c, now))
		}
	}
	response.NmTokensFromPreviousAttempts = a.nodes.tokens(now)
	return response, nil
}

// Update takes in an allocate call, wholly or not at all. If it repeats the call before, that call's
// reply is returned. Otherwise the caller owes a [Allocator.Reply] before the next Update.
func (a *Allocator) Update(request *yarnpb.AllocateRequest) (repeated *yarnpb.AllocateResponse, _ error) {
	switch id := request.GetResponseId(); {
	case !a.registered:
		return nil, a.notRegistered()
	case a.last != nil && nextResponseID(id) == a.last.GetResponseId():
		return a.last, nil
	case id != a.last.GetResponseId():
		return nil, ipc.Errorf(yarn.InvalidMasterRequest, "the call answers response %d, but the last was %d", id, a.last.GetResponseId())
	}
	counts, err := a.read(request)
	if err != nil {
		return nil, err
	}
	a.room = resource.Amount{}
	if !a.unregistered {
		a.replaceCounts(counts)
	}
	for _, id := range request.GetRelease() {
		application, _, number := yarn.ContainerOf(id)
		if c := a.containers[number]; c != nil && c.delivered && application == a.own.GetApplicationId() {
			a.release(c, "released by its ApplicationMaster")
		}
	}
	if a.updateBlacklist(request.GetBlacklistRequest()) || len(counts) > 0 {
		a.rematch()
	}
	return nil, nil
}

func (a *Allocator) replaceCounts(counts []count) {
	for _, c := range counts {
		if before := a.asks.byKey[c.key]; c.name == anywhere && c.count > 0 && (before == nil || c.count > before.places[anywhere].count) {
			a.room = resource.Of(a.headroom.GetAvailable())
		}
		a.asks.set(c.key, c.rounded, c.name, c.place)
	}
}

func (a *Allocator) updateBlacklist(change *yarnpb.ResourceBlacklistRequest) (changed bool) {
	for _, name := range change.GetBlacklistAdditions() {
		a.excluded[name], changed = true, true
	}
	for _, name := range change.GetBlacklistRemovals() {
		delete(a.excluded, name)
		changed = true
	}
	return changed
}

// ExpectsGrants reports whether the call that is being answered asked for more, and there
// should be room for some of it at once.
func (a *Allocator) ExpectsGrants() bool {
	room := a.room
	for _, c := range a.pending {
		room = room.Minus(c.ask.rounded)
	}
	for _, ask := range a.asks.byID {
		if ask.left(anywhere) > 0 && ask.rounded.Fits(room) {
			return true
		}
	}
	return false
}

// Reply answers the last [Allocator.Update] with all that has happened since the reply before.
func (a *Allocator) Reply(now time.Time) *yarnpb.AllocateResponse {
	response := &yarnpb.AllocateResponse{
		ResponseId: new(nextResponseID(a.last.GetResponseId())), CompletedContainerStatuses: a.exits,
		Limit: yarn.ResourceProto(a.headroom.GetAvailable()), NumClusterNodes: new(int32(a.headroom.GetNodes())),
		ApplicationPriority: &yarnpb.Priority{Priority: new(a.spec.GetPriority())},
	}
	for _, c := range a.pending {
		response.AllocatedContainers = append(response.AllocatedContainers, a.deliver(c, now))
	}
	response.NmTokens, response.UpdatedNodes, response.Preempt = a.nodes.tokens(now), a.nodes.takeUpdates(), a.preemption()
	a.asks.lower()
	a.pending, a.exits, a.last = nil, nil, response
	return response
}

// Unregister withdraws all asks. It may be repeated.
func (a *Allocator) Unregister() error {
	if !a.registered {
		return a.notRegistered()
	}
	a.unregistered = true
	clear(a.asks.byKey)
	clear(a.asks.byID)
	a.rematch()
	return nil
}

// Orders are what the ResourceManager has yet to be told.
type Orders struct {
	// If Changed, Requests and Excluded replace those before. The counts allow for every event so far.
	Changed  bool
	Requests []*heddlev1.ContainerRequest
	Excluded []string
	Release  []uint64
}

// TakeOrders returns what has changed since it was last called.
func (a *Allocator) TakeOrders() Orders {
	orders := Orders{Changed: a.changed, Release: a.releases}
	if a.changed {
		orders.Requests, orders.Excluded = a.asks.requests(), slices.Sorted(maps.Keys(a.excluded))
	}
	a.changed, a.releases = false, nil
	return orders
}

// Handle takes in an event from the ResourceManager.
func (a *Allocator) Handle(event *heddlev1.MasterEvent) {
	switch e := event.GetEvent().(type) {
	case *heddlev1.MasterEvent_Granted:
		a.granted(e.Granted)
	case *heddlev1.MasterEvent_Ended:
		a.ended(e.Ended)
	case *heddlev1.MasterEvent_NodeLost:
		a.nodes.lose(e.NodeLost)
	case *heddlev1.MasterEvent_NodeMoved:
		a.nodes.move(e.NodeMoved)
	case *heddlev1.MasterEvent_Allowance:
		a.marked = e.Allowance.GetMarkedContainers()
	case *heddlev1.MasterEvent_Headroom:
		a.setHeadroom(e.Headroom)
	}
}

func (a *Allocator) setHeadroom(headroom *heddlev1.Headroom) {
	a.headroom, a.largest = headroom, a.largest.Max(resource.Of(headroom.GetLargestContainer()))
}

// maximum is the largest size that may be asked for. Until there is a node to use, any may, and waits.
func (a *Allocator) maximum() resource.Amount {
	if a.largest.IsZero() {
		return unknownMaximum
	}
	return a.largest
}

func (a *Allocator) notRegistered() error {
	return ipc.Errorf(yarn.MasterNotRegistered, "the ApplicationMaster of %s has not registered", a.own.GetApplicationId())
}

// nextResponseID wraps to zero, as Java's does.
func nextResponseID(id int32) int32 { return (id + 1) & math.MaxInt32 }
