package leader

import (
	"cmp"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/resourcemanager/internal/scheduler"
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// Reserve gives user an id to submit with.
func (l *Leader) Reserve(
	user string, request *heddlev1.ReserveApplicationRequest, reply func(*heddlev1.ReserveApplicationResponse, error),
) {
	op := &statepb.Operation{Kind: &statepb.Operation_Reserve{Reserve: &statepb.Reserve{User: user}}}
	l.propose(op, answer(reply, func(outcome state.Outcome) *heddlev1.ReserveApplicationResponse {
		l.planner.refreshScheduler()
		largest := l.scheduler.Largest(scheduler.Select("", request.GetFront()))
		return &heddlev1.ReserveApplicationResponse{ApplicationId: l.state.ApplicationID(outcome.Reserved), LargestContainer: largest.Proto()}
	}))
}

// Submit starts an application for user, unless the request is a retry.
func (l *Leader) Submit(user string, request *heddlev1.SubmitRequest, reply func(*heddlev1.SubmitResponse, error)) {
	if err := CheckSubmission(request); err != nil {
		reply(nil, err)
		return
	}
	reserved := l.state.ApplicationNumber(request.GetApplicationId())
	if reserved == 0 && request.GetApplicationId() != "" {
		l.Confirm(func(err error) { reply(nil, cmp.Or(err, state.NotReserved(user, request.GetApplicationId()))) })
		return
	}
	spec := proto.CloneOf(request.GetSpec())
	spec.Queue, spec.MaxAttempts = cmp.Or(spec.Queue, state.DefaultQueue), cmp.Or(spec.MaxAttempts, l.config.MaxAttempts)
	l.planner.refreshScheduler()
	op := &statepb.Submit{
		User: user, Spec: spec, RequestId: request.GetRequestId(), RequestExpires: request.GetRequestExpires().AsTime().UnixNano(),
		Application: reserved,
		Limit:       uint32(l.config.MaxApplications),
		UserLimit:   uint32(l.config.MaxApplicationsPerUser),
		Impossible:  l.scheduler.Impossible(describeSpec(user, spec)),
	}
	l.propose(&statepb.Operation{Kind: &statepb.Operation_Submit{Submit: op}},
		answer(reply, func(outcome state.Outcome) *heddlev1.SubmitResponse {
			return &heddlev1.SubmitResponse{Application: l.status(outcome.App), Attached: outcome.Attached}
		}))
}

// Kill ends an application on behalf of user.
func (l *Leader) Kill(user, id string, reply func(*heddlev1.Application, error)) {
	op := &statepb.Abort{Application: l.state.ApplicationNumber(id), Killed: true, Diagnostics: "killed by " + user}
	if op.Application == 0 {
		l.Confirm(func(err error) { reply(nil, cmp.Or(err, state.Unknown(id))) })
		return
	}
	if app := l.peers.applications[op.Application]; app != nil {
		op.Summary = app.lastingSummary()
	}
	l.propose(&statepb.Operation{Kind: &statepb.Operation_Abort{Abort: op}}, answer(reply, func(state.Outcome) *heddlev1.Application {
		return l.status(l.state.Application(op.Application))
	}))
}

// EndSession voids one of a user's web sessions.
func (l *Leader) EndSession(user string, id int64, reply func(*heddlev1.SessionStatus, error)) {
	op := &statepb.Operation{Kind: &statepb.Operation_EndSession{EndSession: &statepb.EndSession{User: user, Id: id}}}
	l.propose(op, answer(reply, func(state.Outcome) *heddlev1.SessionStatus { return &heddlev1.SessionStatus{Ended: true} }))
}

func (l *Leader) find(user string, request *heddlev1.GetApplicationRequest) (*state.Application, error) {
	if selector, ok := request.GetSelector().(*heddlev1.GetApplicationRequest_SubmitKey); ok {
		if app := l.state.BySubmitKey(user, selector.SubmitKey); app != nil {
			return app, nil
		}
		return nil, status.Errorf(codes.NotFound, "%s has no pending, running or succeeded application with the submit key %q",
			user, selector.SubmitKey)
	}
	if app := l.state.ByID(request.GetId()); app != nil {
		return app, nil
	}
	return nil, state.Unknown(request.GetId())
}

// A Watch is one client's stream of an application's status.
type Watch struct {
	number uint64
	stream Stream[heddlev1.WatchApplicationResponse]
	last   *heddlev1.Application
	gone   bool
}

// Watch sends an application's status, at once and as it changes, until it has settled.
func (l *Leader) Watch(user string, request *heddlev1.GetApplicationRequest, stream Stream[heddlev1.WatchApplicationResponse]) *Watch {
	watch := &Watch{stream: stream}
	l.Confirm(func(err error) {
		var app *state.Application
		if err == nil {
			app, err = l.find(user, request)
		}
		if err != nil {
			stream.Close(err)
		} else if !watch.gone {
			watch.number = app.Number
			l.watches[app.Number] = append(l.watches[app.Number], watch)
			l.unsentStatus.add(app.Number)
		}
	})
	return watch
}

// WatchGone tells that a watcher has left.
func (l *Leader) WatchGone(watch *Watch) {
	watch.gone = true
	if rest := slices.DeleteFunc(l.watches[watch.number], func(other *Watch) bool { return other == watch }); len(rest) > 0 {
		l.watches[watch.number] = rest
	} else {
		delete(l.watches, watch.number)
	}
}

func (l *Leader) sendStatus(number uint64) {
	watches := l.watches[number]
	if len(watches) == 0 {
		return
	}
	app := l.state.Application(number)
	var end error
	if app == nil || app.OnlyHoldsKey {
		end = state.Unknown(l.state.ApplicationID(number))
	} else {
		current := l.status(app)
		for _, watch := range watches {
			if !proto.Equal(watch.last, current) {
				watch.last = current
				watch.stream.Send(&heddlev1.WatchApplicationResponse{Application: current})
			}
		}
	}
	if app == nil || app.IsSettled() {
		delete(l.watches, number)
		for _, watch := range watches {
			watch.stream.Close(end)
		}
	}
}

// SetSecret replaces an application's secret. Not even an admin may do that for
// another user, whose job would then act with keys that the admin chose.
func (l *Leader) SetSecret(user, id, changeID string, sealed []byte, reply func(*heddlev1.SetSecretResponse, error)) {
	var refusal error
	app := l.state.ByID(id)
	switch {
	case app == nil:
		refusal = state.Unknown(id)
	case app.User != user:
		refusal = status.Errorf(codes.PermissionDenied, "%s belongs to %s, and only that user may set its secret", id, app.User)
	}
	if refusal != nil {
		l.Confirm(func(err error) { reply(nil, cmp.Or(err, refusal)) })
		return
	}
	op := &statepb.UpdateApplication{Application: app.Number, SealedSecret: sealed}
	change := &statepb.Operation{Kind: &statepb.Operation_UpdateApplication{UpdateApplication: op}}
	l.proposeOnce(changeID, change, answer(reply, emptyResponse))
}

// SealedSecret returns the secret of the caller's application, unless the containers of the caller's attempt are revoked.
func (l *Leader) SealedSecret(caller identity.Identity) ([]byte, error) {
	attempt := l.attemptOf(caller)
	app := l.state.Application(attempt.Application)
	if app == nil || !l.state.Keeps(app, attempt.Number) {
		return nil, l.state.Replaced(attempt)
	}
	return app.SealedSecret, nil
}
