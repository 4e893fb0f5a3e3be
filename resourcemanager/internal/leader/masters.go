package leader

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/scheduler"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// An application is an unsettled application's record, with what this leader
// alone knows of it.
type application struct {
	*state.Application
	link      *MasterLink
	lastHeard time.Duration
	summary   *heddlev1.Summary

	demand      *heddlev1.Demand
	demandStale bool // The scheduler has not seen it.
	// largest stands in for the spec's if that is unknown. It is that of the last demand to ask
	// for anything, so that room is kept between waves of tasks and for the next attempt.
	largest resource.Amount
	planned plan
	// plannedFor counts the live attempt's planned grants by request.
	plannedFor  map[uint32]int
	lastAttempt *statepb.Attempt

	failedOn     string
	attemptEnded time.Duration
	notBefore    time.Duration // Its next attempt waits until then.
	backingOff   bool          // The scheduler has been told to wait for that.

	replacing, aborting, releasing bool
}

// A MasterLink is one stream from an ApplicationMaster.
type MasterLink struct {
	app    *application
	stream Stream[heddlev1.MasterOrders]
	unsent []*heddlev1.MasterEvent
	// unseen has, in order, the containers it was told of and has yet to say it has seen.
	unseen []uint64
	// headroom is the last that an event told of.
	headroom *scheduler.Headroom
}

func (link *MasterLink) isOpen() bool { return link != nil && link.app.link == link }

func (ps *peers) addApplication(record *state.Application) {
	ps.applications[record.Number] = &application{
		Application: record, lastHeard: ps.liveness.uptime, attemptEnded: ps.liveness.uptime, plannedFor: map[uint32]int{},
	}
	ps.staleApps.add(record.Number)
}

// attempt names the latest, in a message that operations share.
func (app *application) attempt() *statepb.Attempt {
	if app.lastAttempt == nil || app.lastAttempt.Number != app.Attempt {
		app.lastAttempt = &statepb.Attempt{Application: app.Number, Number: app.Attempt}
	}
	return app.lastAttempt
}

func (l *Leader) attemptOf(caller identity.Identity) *statepb.Attempt {
	return &statepb.Attempt{Application: l.state.ApplicationNumber(caller.Name), Number: caller.Attempt}
}

// ConnectMaster takes an ApplicationMaster's hello. A refusal closes the stream
// and returns nil, which the other methods accept as a link.
func (l *Leader) ConnectMaster(caller identity.Identity, hello *heddlev1.MasterHello, stream Stream[heddlev1.MasterOrders]) *MasterLink {
	if err := checkProtocol(hello.GetProtocolVersion()); err != nil {
		stream.Close(err)
		return nil
	}
	attempt := l.attemptOf(caller)
	app := l.peers.applications[attempt.Application]
	if app == nil || !app.IsLive(attempt.Number) {
		// A deposed leader may never have heard of the attempt, and must not end it.
		l.Confirm(func(err error) {
			if app := l.peers.applications[attempt.Application]; err == nil && app != nil && app.IsLive(attempt.Number) {
				err = status.Error(codes.Unavailable, "the attempt has only just started")
			} else if err == nil {
				err = l.state.Replaced(attempt)
			}
			stream.Close(err)
		})
		return nil
	}
	l.peers.closeMaster(app.link, status.Error(codes.Unavailable, "a newer stream of this attempt has replaced this one"))
	app.link, app.lastHeard = &MasterLink{app: app, stream: stream}, l.liveness.uptime
	if !app.Connected {
		l.propose(&statepb.Operation{Kind: &statepb.Operation_Connect{Connect: attempt}}, nil)
	}
	welcome := l.masterWelcome(app)
	for _, grant := range welcome.GetGrants() {
		if c := grant.GetContainer(); c.GetAttempt() == app.Attempt { // A kept container answers no request of this attempt.
			app.link.unseen = append(app.link.unseen, c.GetId())
		}
	}
	stream.Send(&heddlev1.MasterOrders{Welcome: welcome})
	if allowance := l.scheduler.Allowance(app.Number); allowance.Limit != nil {
		l.peers.sendAllowance(allowance)
	}
	return app.link
}

func (l *Leader) masterWelcome(app *application) *heddlev1.MasterWelcome {
	totals := l.Totals()
	welcome := &heddlev1.MasterWelcome{
		Term: l.Term(), Spec: app.Spec, Decision: app.Decision, Headroom: headroomProto(l.planner.headroomOf(app)),
		ClusterNodes: uint32(totals.Nodes), ClusterCapacity: totals.Capacity.Proto(), ClusterScratchFreeBytes: totals.ScratchFree,
	}
	for _, c := range state.InOrder(app.Containers) {
		if !c.IsMaster() && (c.Attempt == app.Attempt || !c.Revoked) {
			public := c.Public()
			welcome.Grants = append(welcome.Grants, &heddlev1.Grant{Container: public, Token: l.tokenFor(public)})
		}
	}
	for _, record := range app.UsedNodes {
		welcome.Nodes = append(welcome.Nodes, record.Ref)
	}
	return welcome
}

func (l *Leader) tokenFor(c *heddlev1.Container) []byte {
	name := c.GetNode().GetName()
	return l.peers.node(name).signer.Sign(l.config.TokenKey(name), c)
}

// MasterUpdate takes a later message of an ApplicationMaster's stream.
func (l *Leader) MasterUpdate(link *MasterLink, update *heddlev1.MasterUpdate) {
	if !link.isOpen() {
		return
	}
	app := link.app
	app.lastHeard = l.liveness.uptime
	if summary := update.GetSummary(); summary != nil && !app.Cleaner {
		app.summary = trimSummary(summary)
		l.unsentStatus.add(app.Number)
	}
	demand := update.GetDemand()
	if demand == nil {
		return
	}
	if err := checkDemand(demand); err != nil {
		l.peers.closeMaster(link, err)
		return
	}
	app.demand, app.demandStale = demand, true
	link.unseen = slices.DeleteFunc(link.unseen, func(id uint64) bool {
		return id <= demand.GetLastSeenContainer() || app.Containers[id] == nil
	})
	l.peers.staleApps.add(app.Number)
	if demand.GetFollowHeadroom() {
		l.peers.unsentMasters.add(app.Number)
	}
	release := slices.DeleteFunc(slices.Clone(demand.GetRelease()), func(id uint64) bool {
		c := app.Containers[id]
		return c == nil || c.Revoked
	})
	for ids := range slices.Chunk(release, maxPlacements) {
		l.propose(&statepb.Operation{Kind: &statepb.Operation_Release{Release: &statepb.Release{Attempt: app.attempt(), Containers: ids}}}, nil)
	}
}

// MasterGone tells that an ApplicationMaster's stream has broken.
func (l *Leader) MasterGone(link *MasterLink) {
	l.peers.closeMaster(link, status.Error(codes.Unavailable, "the stream broke"))
}

// closeMaster also drops the demand, which the next stream will state again.
func (ps *peers) closeMaster(link *MasterLink, cause error) {
	if link.isOpen() {
		app := link.app
		app.link, app.demand, app.demandStale = nil, nil, true
		link.stream.Close(cause)
		ps.staleApps.add(app.Number)
	}
}

// sendEvent adds to an ApplicationMaster's next message. One that is not connected
// will learn the same from its welcome.
func (ps *peers) sendEvent(number uint64, event *heddlev1.MasterEvent) {
	if app := ps.applications[number]; app != nil && app.link != nil {
		app.link.unsent = append(app.link.unsent, event)
		ps.unsentMasters.add(number)
	}
}

// Claim takes a name for the caller's application.
func (l *Leader) Claim(caller identity.Identity, name string, reply func(*heddlev1.ClaimResponse, error)) {
	if name == "" || len(name) > maxClaim {
		reply(nil, invalid("a claim must have from 1 to %d bytes, not %d", maxClaim, len(name)))
		return
	}
	op := &statepb.Claim{Attempt: l.attemptOf(caller), Name: name}
	l.propose(&statepb.Operation{Kind: &statepb.Operation_Claim{Claim: op}}, answer(reply, emptyResponse))
}

// Decide proposes a decision, and replies with the one in force.
func (l *Leader) Decide(caller identity.Identity, proposal *heddlev1.Decision, reply func(*heddlev1.Decision, error)) {
	if err := checkDecision(proposal); err != nil {
		reply(nil, err)
		return
	}
	op := &statepb.Decide{Attempt: l.attemptOf(caller), Decision: &heddlev1.Decision{
		Verdict: proposal.GetVerdict(), Record: proposal.GetRecord(), Diagnostics: clip.Text(proposal.GetDiagnostics(), maxDiagnostics),
		Killed: proposal.GetKilled(),
	}}
	l.propose(&statepb.Operation{Kind: &statepb.Operation_Decide{Decide: op}}, answer(reply, func(state.Outcome) *heddlev1.Decision {
		return l.state.Application(op.Attempt.Application).Decision
	}))
}

// Finish ends the caller's application, or its cleaning up.
func (l *Leader) Finish(caller identity.Identity, request *heddlev1.FinishRequest, reply func(*heddlev1.FinishResponse, error)) {
	op := &statepb.Finish{
		Attempt: l.attemptOf(caller), Succeeded: request.GetSucceeded(),
		Diagnostics: clip.Text(request.GetDiagnostics(), maxDiagnostics), Summary: trimSummary(request.GetSummary()),
	}
	if app := l.peers.applications[op.Attempt.Application]; app != nil && op.Summary == nil {
		op.Summary = app.summary
	}
	l.propose(&statepb.Operation{Kind: &statepb.Operation_Finish{Finish: op}}, answer(reply, emptyResponse))
}

// answer replies with an operation's refusal, or else with what build makes of its outcome.
func answer[Response any](reply func(*Response, error), build func(state.Outcome) *Response) func(state.Outcome) {
	return func(outcome state.Outcome) {
		if outcome.Err != nil {
			reply(nil, outcome.Err)
		} else {
			reply(build(outcome), nil)
		}
	}
}

func emptyResponse[Response any](state.Outcome) *Response { return new(Response) }
