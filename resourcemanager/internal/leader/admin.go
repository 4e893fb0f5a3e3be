package leader

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/lazy"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/cluster/resource"
	"github.com/heddle/heddle/resourcemanager/internal/scheduler"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const maxNodeLabels = 16

var nodeLabel = lazy.Regexp(`^[\w.-]{1,64}$`)

// Queues returns the status of the queues.
func (l *Leader) Queues() *heddlev1.ListQueuesResponse {
	l.planner.refreshScheduler()
	return &heddlev1.ListQueuesResponse{Queues: l.scheduler.Queues()}
}

// ApplyQueues replaces the queues, or only checks that it could.
func (l *Leader) ApplyQueues(request *heddlev1.ApplyQueuesRequest, reply func(*heddlev1.ApplyQueuesResponse, error)) {
	if size := proto.Size(request); size > fullCommand {
		reply(nil, invalid("the queues take %d bytes, but the limit is %d", size, fullCommand))
		return
	}
	if err := scheduler.CheckQueues(request.GetQueues()); err != nil {
		reply(nil, invalid("%v", err))
		return
	}
	then := answer(reply, func(outcome state.Outcome) *heddlev1.ApplyQueuesResponse {
		return &heddlev1.ApplyQueuesResponse{Previous: outcome.PreviousQueues}
	})
	if request.GetDryRun() {
		l.Confirm(func(err error) {
			then(state.Outcome{Err: cmp.Or(err, l.state.CheckStranded(request.GetQueues())), PreviousQueues: l.state.Queues()})
		})
		return
	}
	op := &statepb.SetQueues{Queues: request.GetQueues()}
	l.proposeOnce(request.GetChangeId(), &statepb.Operation{Kind: &statepb.Operation_SetQueues{SetQueues: op}}, then)
}

// UpdateApplication moves or reprioritises an application.
func (l *Leader) UpdateApplication(request *heddlev1.UpdateApplicationRequest, reply func(*heddlev1.Application, error)) {
	op := &statepb.UpdateApplication{Application: l.state.ApplicationNumber(request.GetId()), Queue: request.Queue, Priority: request.Priority}
	var refusal error
	switch app := l.peers.applications[op.Application]; {
	case op.Application == 0:
		refusal = state.Unknown(request.GetId())
	case len(op.GetQueue()) > maxLabel:
		refusal = invalid("a queue's name may have at most %d bytes", maxLabel)
	case app != nil && op.Queue != nil:
		l.planner.refreshScheduler()
		moved := describeSpec(app.User, app.Spec)
		moved.Queue = op.GetQueue()
		if reason := l.scheduler.Impossible(moved); reason != "" {
			refusal = invalid("%s", reason)
		}
	}
	if refusal != nil {
		l.Confirm(func(err error) { reply(nil, cmp.Or(err, refusal)) })
		return
	}
	change := &statepb.Operation{Kind: &statepb.Operation_UpdateApplication{UpdateApplication: op}}
	l.proposeOnce(request.GetChangeId(), change, answer(reply, func(state.Outcome) *heddlev1.Application {
		return l.status(l.state.Application(op.Application))
	}))
}

// UpdateNode drains, returns, resizes or labels a node.
func (l *Leader) UpdateNode(request *heddlev1.UpdateNodeRequest, reply func(*heddlev1.Node, error)) {
	if err := checkNodeUpdate(request); err != nil {
		reply(nil, err)
		return
	}
	op := proto.CloneOf(request)
	if op.Labels != nil {
		op.Labels.Names = slices.Compact(slices.Sorted(slices.Values(op.Labels.Names)))
	}
	change := &statepb.Operation{Kind: &statepb.Operation_UpdateNode{UpdateNode: op}}
	l.proposeOnce(request.GetChangeId(), change, answer(reply, func(state.Outcome) *heddlev1.Node {
		return l.nodeStatus(l.state.Node(op.GetName()))
	}))
}

// Revoke voids the credentials that a user or node has been issued so far.
func (l *Leader) Revoke(request *heddlev1.RevokeRequest, reply func(*heddlev1.Revocation, error)) {
	const maxHostName = 253
	if name := cmp.Or(request.GetUser(), request.GetNode()); name == "" || len(name) > maxHostName {
		reply(nil, invalid("name a user or a node, in at most %d bytes", maxHostName))
		return
	}
	change := &statepb.Operation{Kind: &statepb.Operation_Revoke{Revoke: request}}
	l.proposeOnce(request.GetChangeId(), change, answer(reply, func(state.Outcome) *heddlev1.Revocation {
		return l.state.Revocation(request)
	}))
}

// AllowProxies lets proxy users act for a revoked user again.
func (l *Leader) AllowProxies(request *heddlev1.AllowProxiesRequest, reply func(*heddlev1.Revocation, error)) {
	if err := identity.CheckUserName(request.GetUser()); err != nil {
		reply(nil, invalid("%v", err))
		return
	}
	op := &statepb.Operation{Kind: &statepb.Operation_AllowProxies{AllowProxies: request}}
	l.proposeOnce(request.GetChangeId(), op, answer(reply, func(state.Outcome) *heddlev1.Revocation {
		return l.state.Revocation(&heddlev1.RevokeRequest{Holder: &heddlev1.RevokeRequest_User{User: request.GetUser()}})
	}))
}

func (l *Leader) proposeOnce(changeID string, operation *statepb.Operation, then func(state.Outcome)) {
	if len(changeID) > maxRequestID {
		then(state.Outcome{Err: invalid("the id of a change may have at most %d bytes", maxRequestID)})
		return
	}
	operation.ChangeId = changeID
	l.propose(operation, then)
}

func checkNodeUpdate(request *heddlev1.UpdateNodeRequest) error {
	labels := request.GetLabels().GetNames()
	if len(request.GetName()) > maxLabel || len(labels) > maxNodeLabels {
		return invalid("a node may have a name of %d bytes and %d labels at most", maxLabel, maxNodeLabels)
	}
	for _, label := range labels {
		if err := checkNodeLabel(label); err != nil {
			return err
		}
	}
	if timeout := request.GetDrainTimeout(); timeout != nil &&
		(!request.GetDrain() || timeout.AsDuration() < 0 || timeout.AsDuration() > maxDrainTimeout) {
		return invalid("a deadline goes with a drain, and must be from now to %d days away", maxDrainTimeout/(24*time.Hour))
	}
	if resource.Of(request.GetCapacity()).IsZero() {
		return nil
	}
	return checkSize("node "+request.GetName(), request.GetCapacity())
}

func checkNodeLabel(label string) error {
	if !nodeLabel().MatchString(label) {
		return invalid("%.80q cannot be a label: use up to 64 letters, digits, dots, dashes and underscores", label)
	}
	return nil
}
