package leader

import (
	"net"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/resource"
	"github.com/heddle/heddle/resourcemanager/internal/scheduler"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// maxPlacements bounds one pass, so that it fits one command and holds up nothing.
const maxPlacements = 2000

// A plan is the sum of the grants that are proposed but not yet applied. The
// scheduler is always shown committed state plus plans, so taking a refused grant
// out of its plans is all it takes to undo it.
type plan struct {
	tasks, masters         resource.Amount
	taskCount, masterCount int
}

func (p *plan) add(placement scheduler.Placement, sign int) {
	if change := placement.Size.Times(sign); placement.Request == 0 {
		p.masters, p.masterCount = p.masters.Plus(change), p.masterCount+sign
	} else {
		p.tasks, p.taskCount = p.tasks.Plus(change), p.taskCount+sign
	}
}

func (l *Leader) refreshScheduler() {
	l.staleNodes.drain(l.describeNode)
	l.staleApps.drain(l.describeApplication)
}

func (l *Leader) describeNode(name string) {
	record := l.state.Node(name)
	if record == nil {
		l.scheduler.RemoveNode(name)
		if n := l.nodes[name]; n != nil {
			l.totals.add(n.counted, -1)
			if n.counted = (Totals{}); n.link == nil {
				delete(l.nodes, name)
			}
		}
		return
	}
	n := l.node(name)
	l.recount(n, record)
	host, _, _ := net.SplitHostPort(record.Ref.GetAddress()) // The hello was checked.
	description := scheduler.Node{
		Name: name, Host: host, Rack: record.Ref.GetRack(), Labels: record.Labels, Capacity: resource.Of(record.Capacity),
		Used: record.Used.Plus(n.planned.tasks).Plus(n.planned.masters), ByMasters: record.ByMasters.Plus(n.planned.masters),
	}
	switch {
	case record.IsLost():
		description.Availability, description.Problem = scheduler.Down, "is lost: "+record.LostReason
	case record.Draining:
		description.Availability, description.Problem = scheduler.Down, "is being drained"
	case !l.isUsable(record):
		description.Availability, description.Problem = scheduler.Down, "is unhealthy: "+n.health.GetProblem()
	case !n.isWelcomed() || n.quiet || n.losing:
		description.Availability = scheduler.Away
	default:
		description.Availability = scheduler.Open
	}
	l.scheduler.SetNode(description)
}

func (l *Leader) describeApplication(number uint64) {
	app := l.applications[number]
	if app == nil {
		l.scheduler.RemoveApplication(number)
		return
	}
	description := describeSpec(app.User, app.Spec)
	description.Number, description.Closing, description.FailedOn = number, app.Decision != nil, app.failedOn
	app.dormant = l.awake < app.notBefore
	switch master := app.Containers[app.Master]; {
	case master != nil:
		description.Phase = scheduler.Admitted
		description.Held = app.Held.Plus(app.planned.tasks).Minus(master.Size())
		description.Containers = len(app.Containers) + app.planned.taskCount - 1
	case app.planned.masterCount > 0:
		description.Phase = scheduler.Admitted
	case app.NeedsMaster() && !app.dormant:
		description.Phase = scheduler.Queued
	}
	l.scheduler.SetApplication(description)
	if app.demandStale {
		app.demandStale = false
		l.scheduler.SetRequests(number, app.openRequests(), app.demand.GetAvoidNodes())
	}
}

// describeSpec gives what follows from a submission alone.
func describeSpec(user string, spec *heddlev1.ApplicationSpec) scheduler.Application {
	return scheduler.Application{
		Queue: spec.GetQueue(), User: user, Priority: spec.GetPriority(), Gang: int(spec.GetGangSize()), Label: spec.GetNodeLabel(),
		Master: resource.Of(spec.GetMasterResources()), Largest: resource.Of(spec.GetLargestContainer()),
	}
}

// openRequests is the demand less the grants that its sender had not seen.
func (app *application) openRequests() []scheduler.Request {
	if len(app.demand.GetRequests()) == 0 {
		return nil
	}
	unseen := map[uint32]int{}
	for _, id := range app.link.unseen {
		if c := app.Containers[id]; c != nil {
			unseen[c.RequestId]++
		}
	}
	requests := make([]scheduler.Request, len(app.demand.GetRequests()))
	for i, r := range app.demand.GetRequests() {
		requests[i] = scheduler.Request{
			ID: r.GetId(), Size: resource.Of(r.GetResources()), Preferred: r.GetPreferredNodes(), Gang: r.GetGang(),
			Count: int(r.GetCount()) - unseen[r.GetId()] - app.plannedFor[r.GetId()],
		}
	}
	return requests
}

func (l *Leader) proposeGrants(placements []scheduler.Placement) {
	for len(placements) > 0 {
		end := 1 + slices.IndexFunc(placements, func(p scheduler.Placement) bool { return !p.Tied })
		l.proposeWhole(placements[:end])
		placements = placements[end:]
	}
}

// proposeWhole makes one operation of a container or gang.
func (l *Leader) proposeWhole(placements []scheduler.Placement) {
	app, request := l.applications[placements[0].Application], placements[0].Request
	op := &statepb.Grants{Attempt: app.attempt()}
	if request == 0 {
		op.Attempt.Number++
	}
	nodes := make([]*node, len(placements))
	for i, p := range placements {
		nodes[i] = l.nodes[p.Node]
		op.Grants = append(op.Grants, &statepb.Grant{
			Node: p.Node, Incarnation: l.state.Node(p.Node).Ref.GetIncarnation(), Resources: p.Size.Proto(), RequestId: request,
		})
	}
	plannedFor := app.plannedFor // A later attempt has its own.
	account := func(sign int) {
		for i, p := range placements {
			nodes[i].planned.add(p, sign)
			app.planned.add(p, sign)
		}
		if plannedFor[request] += sign * len(placements); plannedFor[request] == 0 {
			delete(plannedFor, request)
		}
	}
	account(1)
	l.propose(&statepb.Operation{Kind: &statepb.Operation_Grants{Grants: op}}, func(outcome state.Outcome) {
		account(-1)
		if outcome.Err != nil {
			app.demandStale = true
			l.staleApps.add(app.Number)
			for _, n := range nodes {
				l.staleNodes.add(n.name)
			}
		}
	})
}

func (l *Leader) rebalance() {
	for _, change := range l.scheduler.Rebalance(l.awake) {
		l.tellAllowance(change.Application, change.Limit)
	}
}

func (l *Leader) tellAllowance(number uint64, limit *resource.Amount) {
	allowance := new(heddlev1.Allowance)
	if limit != nil {
		allowance.Limit = limit.Proto()
	}
	l.tell(number, &heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Allowance{Allowance: allowance}})
}
