package state

import (
	"cmp"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/tally"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const (
	succeeded = heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED
	failed    = heddlev1.ApplicationState_APPLICATION_STATE_FAILED
	killed    = heddlev1.ApplicationState_APPLICATION_STATE_KILLED

	maxClaims = 64
	// maxSettledNodes is how many nodes a settled application may stay linked
	// to, for the sake of logs that have not reached the store.
	maxSettledNodes = 32
)

func (s *State) claim(op *statepb.Claim) error {
	app, err := s.liveAttempt(op.GetAttempt())
	if err != nil {
		return err
	}
	switch holder := s.claims[op.GetName()]; {
	case holder == app:
	case holder != nil && holder.IsCleaningUp():
		return status.Errorf(codes.AlreadyExists, "%s is claimed by %s, which is still cleaning up", op.GetName(), holder.ID)
	case holder != nil:
		return status.Errorf(codes.AlreadyExists, "%s is claimed by %s", op.GetName(), holder.ID)
	case len(app.Claims) >= maxClaims:
		return status.Errorf(codes.ResourceExhausted, "an application may hold at most %d claims", maxClaims)
	default:
		s.claims[op.GetName()] = app
		app.Claims = append(app.Claims, op.GetName())
	}
	return nil
}

// decide is the compare-and-set between commit and abort. After its own abort
// an attempt still runs, to clean up.
func (s *State) decide(op *statepb.Decide) error {
	app, err := s.liveAttempt(op.GetAttempt())
	if err != nil || app.Decision != nil {
		return err
	}
	s.setDecision(app, op.GetDecision())
	switch {
	case app.IsCommitted():
	case app.Decision.GetKilled():
		s.end(app, killed, app.Decision.GetDiagnostics())
	default:
		s.end(app, failed, app.Decision.GetDiagnostics())
	}
	return nil
}

func (s *State) setDecision(app *Application, decision *heddlev1.Decision) {
	app.Decision = decision
	s.emit(Decided{app})
}

func (s *State) finish(op *statepb.Finish) error {
	app, err := s.liveAttempt(op.GetAttempt())
	if err != nil {
		if app := s.applications[op.GetAttempt().GetApplication()]; app != nil &&
			app.FinishedBy != 0 && app.FinishedBy == op.GetAttempt().GetNumber() {
			return nil
		}
		return err
	}
	if op.GetSucceeded() && app.IsCleaningUp() {
		return status.Errorf(codes.FailedPrecondition, "%s cannot succeed, since it has been aborted", app.ID)
	}
	app.FinishedBy = app.Attempt
	if !app.Cleaner {
		app.Summary = op.GetSummary()
	}
	switch {
	case app.IsCleaningUp():
		app.Diagnostics = cmp.Or(app.Diagnostics, op.GetDiagnostics())
	case op.GetSucceeded():
		if app.Decision == nil {
			s.setDecision(app, &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_COMMIT})
		}
		s.end(app, succeeded, op.GetDiagnostics())
	case app.IsCommitted():
		s.end(app, failed, op.GetDiagnostics())
	default:
		s.stop(app, failed, op.GetDiagnostics())
		return nil
	}
	s.endAttempt(app, "finished")
	s.settle(app)
	return nil
}

func (s *State) abort(op *statepb.Abort) error {
	switch app := s.applications[op.GetApplication()]; {
	case app == nil:
		return Unknown(s.ApplicationID(op.GetApplication()))
	case app.State == failed || app.State == killed:
	case app.State == succeeded:
		return status.Errorf(codes.FailedPrecondition, "%s has already succeeded", app.ID)
	case app.IsCommitted():
		return status.Errorf(codes.FailedPrecondition, "%s is publishing its output and can no longer be stopped", app.ID)
	case op.GetKilled():
		app.Summary = op.GetSummary()
		s.stop(app, killed, op.GetDiagnostics())
	default:
		app.Summary = op.GetSummary()
		s.stop(app, failed, op.GetDiagnostics())
	}
	return nil
}

// Unknown is the refusal of an id that names no application.
func Unknown(id string) error {
	return status.Errorf(codes.NotFound, "the cluster knows no application %q", id)
}

// stop aborts an undecided application. One with claims is left to clean up.
func (s *State) stop(app *Application, final heddlev1.ApplicationState, diagnostics string) {
	s.setDecision(app, &heddlev1.Decision{Verdict: heddlev1.Verdict_VERDICT_ABORT, Diagnostics: diagnostics})
	s.end(app, final, diagnostics)
	s.endAttempt(app, "was stopped with its application")
	if len(app.Claims) == 0 {
		s.settle(app)
	}
}

func (s *State) end(app *Application, final heddlev1.ApplicationState, diagnostics string) {
	app.State, app.Diagnostics, app.Ended = final, diagnostics, s.now
	app.Failures, app.Losses = 0, 0
	if !app.holdsSubmitKey() {
		s.dropSubmitKey(app)
	}
}

func (s *State) settle(app *Application) {
	for _, name := range app.Claims {
		delete(s.claims, name)
	}
	spec := app.Spec
	app.Spec = &heddlev1.ApplicationSpec{
		Name: spec.GetName(), Framework: spec.GetFramework(), Queue: spec.GetQueue(),
		Priority: spec.GetPriority(), SubmitKey: spec.GetSubmitKey(),
	}
	if s.follows(lastingSubmitKeys) {
		app.Spec.SubmitDigest = spec.GetSubmitDigest()
	}
	if s.follows(lastingTags) {
		app.Spec.Tags = spec.GetTags()
		if front := spec.GetMaster().GetFront(); front != "" {
			app.Spec.Master = &heddlev1.Launch{Front: front}
		}
	}
	app.Claims, app.SealedSecret, app.Settled = nil, nil, s.now
	tally.Add(s.unsettledByUser, app.User, -1)
	s.addSettled(app)
	s.emit(Settled{App: app, Nodes: app.Nodes(), Launch: spec.GetMaster()})
	s.trimNodes(app)
}

func (s *State) trimNodes(app *Application) {
	if app.IsSettled() && len(app.Containers) == 0 && len(app.UsedNodes) > maxSettledNodes {
		app.unlinkNodes()
	}
}
