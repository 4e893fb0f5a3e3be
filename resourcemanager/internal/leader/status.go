package leader

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/listing"
	"github.com/heddle/heddle/resourcemanager/internal/metering"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// The methods here read what the leader has. To be sure that it is current, call
// them from [Leader.Confirm].

const pageSize = 500

// StateName is an application's state as users see it.
func StateName(s heddlev1.ApplicationState) string {
	return strings.ToLower(strings.TrimPrefix(s.String(), "APPLICATION_STATE_"))
}

// Application returns the status of one application.
func (l *Leader) Application(user string, request *heddlev1.GetApplicationRequest) (*heddlev1.Application, error) {
	app, err := l.find(user, request)
	if err != nil {
		return nil, err
	}
	return l.statusNow(app), nil
}

// describe is the part of a status that the replicated state has.
func describe(record *state.Application) *heddlev1.Application {
	spec := record.Spec
	var decision *heddlev1.Decision
	if made := record.Decision; made != nil {
		decision = &heddlev1.Decision{Verdict: made.GetVerdict(), Record: made.GetRecord(), Killed: made.GetKilled()}
	}
	return &heddlev1.Application{
		Id: record.ID, Name: spec.GetName(), Framework: spec.GetFramework(), User: record.User,
		Queue: spec.GetQueue(), Priority: spec.GetPriority(), SubmitKey: spec.GetSubmitKey(),
		State: record.State, CleaningUp: record.IsCleaningUp(), Diagnostics: record.Diagnostics,
		Submitted: stamp(record.Submitted), Started: stamp(record.Started), Ended: stamp(record.Ended),
		Attempt: record.Attempt, Containers: uint32(len(record.Containers)), Held: record.Held.Proto(), Summary: record.Summary,
		Masters: record.Masters, SubmitDigest: spec.GetSubmitDigest(), Tags: spec.GetTags(), Decision: decision,
		Usage: proto.CloneOf(record.Meter.GetTotal()), Front: spec.GetMaster().GetFront(),
	}
}

func (l *Leader) status(record *state.Application) *heddlev1.Application {
	status := describe(record)
	if record.Master != 0 {
		status.MasterNode = record.MasterNode
	}
	if app := l.peers.applications[record.Number]; app != nil {
		status.Summary, status.Waiting = cmp.Or(record.Summary, app.summary), l.waiting(app)
		status.Shortfall = l.scheduler.Shortfall(app.Number)
	}
	return status
}

// statusNow also counts the usage since the last change. A watch cannot, or it would never fall silent.
func (l *Leader) statusNow(record *state.Application) *heddlev1.Application {
	status := l.status(record)
	status.Usage = metering.TotalAt(record.Meter, l.now.UnixNano())
	return status
}

func stamp(nanoseconds int64) *timestamppb.Timestamp {
	if nanoseconds == 0 {
		return nil
	}
	return timestamppb.New(time.Unix(0, nanoseconds))
}

func (l *Leader) waiting(app *application) string {
	l.planner.refreshScheduler()
	switch silent := l.liveness.isSilent(app.lastHeard); {
	case app.Master != 0 && l.peers.node(app.MasterNode).silent && silent:
		return fmt.Sprintf("its ApplicationMaster and that one's node, %s, are silent", app.MasterNode)
	case app.Master != 0 && app.Connected && silent:
		return fmt.Sprintf("its ApplicationMaster on %s is silent, and will be replaced after %v", app.MasterNode, l.liveness.masterTimeout())
	case app.Master != 0 && !app.Connected && silent:
		return fmt.Sprintf("its ApplicationMaster is still starting on %s", app.MasterNode)
	case app.Master == 0 && !app.NeedsMaster() && l.liveness.uptime-app.notBefore >= silentAfter:
		return fmt.Sprintf("its containers (%d) must stop before it can clean up", len(app.Containers))
	case app.Master == 0 && app.backingOff:
		return fmt.Sprintf("%d of its attempts have ended early, so the next starts after a pause of %v",
			app.Failures+app.Losses, backoff(app.Application))
	default:
		return l.scheduler.Waiting(app.Number)
	}
}

// Applications returns a page of the applications that are in memory.
func (l *Leader) Applications(query listing.Query) listing.Page {
	records := l.state.Applications
	if query.NewestFirst {
		records = l.state.ApplicationsBackward
	}
	var page listing.Page
	for record := range records(query.From) {
		if record.IsSettled() && !query.Ended || !query.Filter.Matches(describe(record)) {
			continue
		}
		if !page.Add(query, record.Number, listing.Brief(l.statusNow(record))) {
			break
		}
	}
	return page
}

// Nodes returns a page of nodes.
func (l *Leader) Nodes(request *heddlev1.ListNodesRequest) *heddlev1.ListNodesResponse {
	page := new(heddlev1.ListNodesResponse)
	for record := range l.state.Nodes(request.GetPageToken()) {
		if len(page.Nodes) == pageSize {
			page.NextPageToken = record.Name()
			break
		}
		page.Nodes = append(page.Nodes, l.nodeStatus(record))
	}
	return page
}

// Node returns the status of one node, with its containers.
func (l *Leader) Node(name string) (*heddlev1.GetNodeResponse, error) {
	record := l.state.Node(name)
	if record == nil {
		return nil, state.UnknownNode(name)
	}
	response := &heddlev1.GetNodeResponse{Node: l.nodeStatus(record)}
	for _, c := range state.InOrder(record.Containers) {
		response.Containers = append(response.Containers, c.Public())
	}
	return response, nil
}

func (l *Leader) nodeStatus(record *state.Node) *heddlev1.Node {
	status := &heddlev1.Node{
		Ref: record.Ref, Capacity: l.planner.capacityOf(record).Proto(), Used: record.Used.Proto(), Containers: uint32(len(record.Containers)),
		HttpUrl: record.HttpUrl, Isolation: record.Isolation, Platform: record.Platform,
		ScratchFreeBytes: l.peers.node(record.Name()).health.GetScratchFreeBytes(),
		Labels:           record.Labels, Resized: record.Resized,
	}
	status.State, status.Problem = l.nodeState(record)
	status.DrainDeadline, status.Lost = stamp(record.DrainDeadline), stamp(record.Lost)
	return status
}

func (l *Leader) nodeState(record *state.Node) (_ heddlev1.NodeState, problem string) {
	switch problem := l.peers.node(record.Name()).health.GetProblem(); {
	case record.Draining:
		if reason := l.drainWaitsFor(record); reason != "" {
			return heddlev1.NodeState_NODE_STATE_DRAINING, reason
		}
		return heddlev1.NodeState_NODE_STATE_DRAINED, record.LostReason
	case record.IsLost():
		return heddlev1.NodeState_NODE_STATE_LOST, record.LostReason
	case problem != "":
		return heddlev1.NodeState_NODE_STATE_UNHEALTHY, problem
	default:
		return heddlev1.NodeState_NODE_STATE_RUNNING, ""
	}
}

// A Census counts what the cluster has.
type Census struct {
	Totals
	ClusterID           int64
	Containers          int
	NodesByState        map[heddlev1.NodeState]int
	ApplicationsByState map[heddlev1.ApplicationState]int
	// Suspecting means that most nodes are silent and the leader suspects its own network.
	Suspecting bool
}

// Census counts what the cluster has.
func (l *Leader) Census() Census {
	census := Census{
		Totals: l.Totals(), ClusterID: l.state.ClusterID(), Containers: l.state.ContainerCount(), Suspecting: l.liveness.suspecting,
		NodesByState: map[heddlev1.NodeState]int{}, ApplicationsByState: map[heddlev1.ApplicationState]int{},
	}
	for record := range l.state.Nodes("") {
		nodeState, _ := l.nodeState(record)
		census.NodesByState[nodeState]++
	}
	for record := range l.state.Applications(0) {
		census.ApplicationsByState[record.State]++
	}
	return census
}

// A LogHolder is a node that may have logs which the store has not.
type LogHolder struct {
	*heddlev1.NodeRef
	Silent bool
}

// LogSources says where to look for logs, the store aside.
type LogSources struct {
	Nodes []LogHolder
	// Lost containers have logs only if their node came back to store them.
	Lost []*statepb.LostContainer
	// Archived means that the stored logs last only as long as the application is in the history.
	Archived bool
}

// LogSources returns those of an application, or of one of its containers if
// container is not zero.
func (l *Leader) LogSources(id string, container uint64) (sources LogSources, _ error) {
	app := l.state.ByID(id)
	if app == nil {
		return sources, state.Unknown(id)
	}
	sources.Archived = app.Archived || app.OnlyHoldsKey
	var names []string
	if c := app.Containers[container]; c != nil {
		names = []string{c.Node}
	} else {
		names = app.Nodes()
	}
	for _, name := range names {
		sources.Nodes = append(sources.Nodes, LogHolder{l.state.Node(name).Ref, l.peers.node(name).silent})
	}
	for _, lost := range app.LostContainers {
		if container == 0 || container == lost.GetId() {
			sources.Lost = append(sources.Lost, lost)
		}
	}
	return sources, nil
}

// Work is what the queues hold and want, and what the applications have left to do.
type Work struct {
	Queues                     []*heddlev1.Queue
	Reservations               int
	WaitingTasks, RunningTasks int64
}

// Work counts the work under way.
func (l *Leader) Work() Work {
	work := Work{Queues: l.Queues().GetQueues(), Reservations: l.scheduler.Reservations()}
	for _, app := range l.peers.applications {
		for _, stage := range app.summary.GetStages() {
			work.RunningTasks += int64(stage.GetRunning())
			work.WaitingTasks += max(int64(stage.GetTasks())-int64(stage.GetDone())-int64(stage.GetRunning()), 0)
		}
	}
	return work
}
