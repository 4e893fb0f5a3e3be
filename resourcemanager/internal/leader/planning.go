package leader

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/tally"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/scheduler"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// maxPlacements bounds one pass, so that it fits one command and holds up nothing.
const maxPlacements = 2000

// A planner keeps the scheduler up to date, and proposes its placements as grants.
type planner struct {
	state     *state.State
	scheduler *scheduler.Scheduler
	liveness  *liveness
	peers     *peers
	propose   func(*statepb.Operation, func(state.Outcome))
	totals    Totals
	// lastSize is shared by grants in a row that are of one size, and so by their containers.
	lastSize *heddlev1.Resources
}

// A plan is the sum of the grants that are proposed but not yet applied. The
// scheduler is always shown committed state plus plans, so taking a refused grant
// out of its plans is all it takes to undo it.
type plan struct {
	tasks, masters         resource.Amount
	taskCount, masterCount int
}

func (p *plan) add(grant *statepb.Grant, sign int) {
	if change := resource.Of(grant.Resources).Times(sign); grant.RequestId == 0 {
		p.masters, p.masterCount = p.masters.Plus(change), p.masterCount+sign
	} else {
		p.tasks, p.taskCount = p.tasks.Plus(change), p.taskCount+sign
	}
}

func (pl *planner) refreshScheduler() {
	pl.peers.staleNodes.drain(pl.describeNode)
	pl.peers.staleApps.drain(pl.describeApplication)
}

func (pl *planner) describeNode(name string) {
	record := pl.state.Node(name)
	if record == nil {
		pl.scheduler.RemoveNode(name)
		if n := pl.peers.nodes[name]; n != nil {
			pl.totals.add(n.counted, -1)
			n.counted = Totals{}
			if n.link == nil {
				delete(pl.peers.nodes, name)
			}
		}
		return
	}
	n := pl.peers.node(name)
	pl.recount(n, record)
	host, _, _ := net.SplitHostPort(record.Ref.GetAddress()) // The hello was checked.
	description := scheduler.Node{
		Name: name, Host: host, Rack: record.Ref.GetRack(), Labels: record.Labels, Fronts: record.Ref.GetFronts(),
		Capacity: pl.capacityOf(record), Used: record.Used.Plus(n.planned.tasks).Plus(n.planned.masters),
		ByMasters: record.ByMasters.Plus(n.planned.masters),
	}
	switch {
	case record.IsLost():
		description.Availability, description.Problem = scheduler.Down, "is lost: "+record.LostReason
	case record.Draining:
		description.Availability, description.Problem = scheduler.Down, "is being drained"
	case !n.isUsable(record):
		description.Availability, description.Problem = scheduler.Down, "is unhealthy: "+n.health.GetProblem()
	case !n.isWelcomed() || n.silent || n.beingLost:
		description.Availability = scheduler.Away
	default:
		description.Availability = scheduler.Open
	}
	pl.scheduler.SetNode(description)
}

func (pl *planner) describeApplication(number uint64) {
	app := pl.peers.applications[number]
	if app == nil {
		pl.scheduler.RemoveApplication(number)
		return
	}
	description := describeSpec(app.User, app.Spec)
	description.Number, description.Closing, description.FailedOn = number, app.Decision != nil, app.failedOn
	if app.Spec.GetLargestUnknown() {
		if app.demandStale && app.demand != nil {
			app.largest = cmp.Or(pl.largestAsked(app), app.largest)
		}
		description.Largest = cmp.Or(app.largest, description.Largest)
	}
	if app.Spec.GetKeepContainers() {
		description.Held, description.Containers = app.Held, len(app.Containers)
	}
	app.backingOff = pl.liveness.uptime < app.notBefore
	switch master := app.Containers[app.Master]; {
	case master != nil:
		description.Phase = scheduler.Admitted
		description.Held = app.Held.Plus(app.planned.tasks).Minus(master.Size())
		description.Containers = len(app.Containers) + app.planned.taskCount - 1
	case app.planned.masterCount > 0:
		description.Phase = scheduler.Admitted
	case app.NeedsMaster() && !app.backingOff:
		description.Phase = scheduler.Queued
	}
	pl.scheduler.SetApplication(description)
	if app.demandStale {
		app.demandStale = false
		pl.scheduler.SetDemand(number, app.openDemand())
	}
}

// describeSpec gives what follows from a submission alone.
func describeSpec(user string, spec *heddlev1.ApplicationSpec) scheduler.Application {
	description := scheduler.Application{
		Queue: spec.GetQueue(), User: user, Priority: spec.GetPriority(), Gang: int(spec.GetGangSize()),
		Master: resource.Of(spec.GetMasterResources()), Largest: resource.Of(spec.GetLargestContainer()),
		Nodes: scheduler.Select(spec.GetNodeLabel(), spec.GetMaster().GetFront()),
	}
	if spec.GetLargestUnknown() {
		description.Largest = leastContainer
	}
	return description
}

// proposeGrants keeps the scheduler's order, or else goes node by node. Each of many nodes'
// records is then fetched from memory once, and not once for each grant, here and on every replica.
func (pl *planner) proposeGrants(placements []scheduler.Placement, byNode bool) {
	type whole struct {
		node       string
		start, end int
	}
	wholes := make([]whole, 0, len(placements))
	for start := 0; start < len(placements); {
		end := start + 1 + slices.IndexFunc(placements[start:], func(p scheduler.Placement) bool { return !p.Tied })
		wholes, start = append(wholes, whole{placements[start].Node, start, end}), end
	}
	if byNode {
		slices.SortFunc(wholes, func(a, b whole) int { return cmp.Or(strings.Compare(a.node, b.node), a.start-b.start) })
	}
	for _, w := range wholes {
		pl.proposeWhole(placements[w.start:w.end])
	}
}

// proposeWhole makes one operation of a container or gang.
func (pl *planner) proposeWhole(placements []scheduler.Placement) {
	app, request := pl.peers.applications[placements[0].Application], placements[0].Request
	operation := grantsOperation(app.attempt(), len(placements))
	op := operation.GetGrants()
	if request == 0 {
		op.Attempt = &statepb.Attempt{Application: app.Number, Number: app.Attempt + 1}
	}
	nodes := make([]*node, len(placements))
	for i, p := range placements {
		nodes[i] = pl.peers.nodes[p.Node]
		if pl.lastSize == nil || resource.Of(pl.lastSize) != p.Size {
			pl.lastSize = p.Size.Proto()
		}
		*op.Grants[i] = statepb.Grant{
			Node: p.Node, Incarnation: pl.state.Node(p.Node).Ref.GetIncarnation(), Resources: pl.lastSize, RequestId: request,
		}
	}
	plannedFor := app.plannedFor // A later attempt has its own.
	addToPlans(op, app, nodes, plannedFor, 1)
	pl.propose(operation, func(outcome state.Outcome) {
		addToPlans(op, app, nodes, plannedFor, -1)
		if outcome.Err != nil {
			app.demandStale = true
			pl.peers.staleApps.add(app.Number)
			for _, n := range nodes {
				pl.peers.staleNodes.add(n.name)
			}
		}
	})
}

func addToPlans(op *statepb.Grants, app *application, nodes []*node, plannedFor map[uint32]int, sign int) {
	for i, grant := range op.Grants {
		nodes[i].planned.add(grant, sign)
		app.planned.add(grant, sign)
	}
	tally.Add(plannedFor, op.Grants[0].RequestId, sign*len(op.Grants))
}

func (pl *planner) rebalance() {
	for _, change := range pl.scheduler.Rebalance(pl.liveness.uptime) {
		pl.peers.sendAllowance(change)
	}
}

func (ps *peers) sendAllowance(change scheduler.Allowance) {
	allowance := &heddlev1.Allowance{MarkedContainers: change.Marked}
	if change.Limit != nil {
		allowance.Limit = change.Limit.Proto()
	}
	ps.sendEvent(change.Application, &heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Allowance{Allowance: allowance}})
}

// review makes reservations, and revokes what has not been given back in time.
func (l *Leader) review() {
	placements, evictions := l.scheduler.Review(l.liveness.uptime, maxPlacements, l.planner.containers)
	l.planner.proposeGrants(placements, false)
	for _, eviction := range evictions {
		app, reason := l.peers.applications[eviction.Application], "was preempted to give queue "+eviction.For+" its guarantee"
		l.config.Log.Info("container preempted", "application", app.ID, "container", eviction.ID, "node", eviction.Node, "for", eviction.For)
		if !eviction.Master {
			op := &statepb.Release{Attempt: app.attempt(), Containers: []uint64{eviction.ID}, Reason: "it " + reason}
			l.propose(&statepb.Operation{Kind: &statepb.Operation_Release{Release: op}}, nil)
		} else if !app.replacing {
			l.replace(app, reason, statepb.Blame_BLAME_UNSPECIFIED)
		}
	}
}

// containers yields the committed containers, in no order.
func (pl *planner) containers(yield func(scheduler.Container) bool) {
	for record := range pl.state.Applications(0) {
		for _, c := range record.Containers {
			if !yield(scheduler.Container{
				ID: c.Id, Application: c.Application, Node: c.Node, Size: c.Size(), Master: c.IsMaster(), Ending: c.Revoked,
			}) {
				return
			}
		}
	}
}

// capacityOf leaves out a node's GPUs for as long as some member might not count them.
func (pl *planner) capacityOf(record *state.Node) resource.Amount {
	if pl.state.Format() < state.GPUFormat {
		return record.Offered().WithGPUs(0)
	}
	return record.Offered()
}
