package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const (
	// maxLosses ends an application that seems to take its nodes down with it.
	maxLosses          = 50
	maxCleanupFailures = 3
	keptMasters        = 10
	maxEnding          = 512
)

// Replaced is the refusal of an attempt that may act no more.
func (s *State) Replaced(attempt *statepb.Attempt) error {
	id := s.ApplicationID(attempt.GetApplication())
	if app := s.applications[attempt.GetApplication()]; app == nil || app.IsSettled() {
		return status.Errorf(codes.Aborted, "%s is over", id)
	}
	return status.Errorf(codes.Aborted, "attempt %d of %s has been replaced", attempt.GetNumber(), id)
}

// liveAttempt is the gate on ApplicationMasters.
func (s *State) liveAttempt(attempt *statepb.Attempt) (*Application, error) {
	app := s.applications[attempt.GetApplication()]
	if app == nil || !app.IsLive(attempt.GetNumber()) {
		return nil, s.Replaced(attempt)
	}
	return app, nil
}

func (s *State) nextAttempt(attempt *statepb.Attempt) (*Application, error) {
	app := s.applications[attempt.GetApplication()]
	if app == nil || !app.NeedsMaster() || attempt.GetNumber() != app.Attempt+1 {
		return nil, status.Errorf(codes.FailedPrecondition, "attempt %d of %s is not due",
			attempt.GetNumber(), s.ApplicationID(attempt.GetApplication()))
	}
	return app, nil
}

func (s *State) startAttempt(master *Container) {
	app := master.App
	app.Attempt, app.Master, app.MasterNode = master.Attempt, master.Id, master.Node
	app.Masters = append(slices.Clip(app.Masters[max(len(app.Masters)+1-keptMasters, 0):]), &heddlev1.MasterAttempt{
		Number: master.Attempt, ContainerId: master.Id, Node: master.Node, Started: timestamppb.New(time.Unix(0, s.now)),
	})
	app.Connected, app.Cleaner = false, app.IsCleaningUp()
	if app.State == heddlev1.ApplicationState_APPLICATION_STATE_PENDING {
		app.State, app.Started = heddlev1.ApplicationState_APPLICATION_STATE_RUNNING, s.now
	}
}

func (s *State) connect(attempt *statepb.Attempt) error {
	app, err := s.liveAttempt(attempt)
	if err == nil {
		app.Connected = true
	}
	return err
}

func (s *State) replace(op *statepb.Replace) error {
	app, err := s.liveAttempt(op.GetAttempt())
	if err == nil {
		s.failAttempt(app, op.GetReason(), op.GetBlame())
	}
	return err
}

// endAttempt ends the live attempt, if there is one, and revokes the containers that are not kept for the next.
func (s *State) endAttempt(app *Application, reason string) {
	master := app.Containers[app.Master] // Nil if it has exited.
	if app.Master != 0 {
		s.recordEnding(app, reason)
	}
	if !s.keepsContainers(app) || app.Decision != nil {
		s.revokeAll(app)
	} else if master != nil {
		s.revoke(master)
	}
}

func (s *State) keepsContainers(app *Application) bool {
	return app.Spec.GetKeepContainers() && s.follows(keptContainers)
}

// Keeps reports whether containers of an attempt may be running for its application.
func (s *State) Keeps(app *Application, attempt uint32) bool {
	return app.IsLive(attempt) || s.keepsContainers(app) && (app.Master != 0 || app.Decision == nil)
}

func (s *State) recordEnding(app *Application, reason string) {
	app.Master = 0
	if last := len(app.Masters) - 1; last >= 0 {
		ended := proto.CloneOf(app.Masters[last])
		ended.Ended, ended.Ending = timestamppb.New(time.Unix(0, s.now)), strings.ToValidUTF8(reason[:min(len(reason), maxEnding)], "")
		app.Masters = append(app.Masters[:last:last], ended)
	}
	s.emit(AttemptEnded{App: app, Reason: reason})
}

func (s *State) revokeAll(app *Application) {
	for _, c := range InOrder(app.Containers) {
		s.revoke(c)
	}
}

// outlastedWindow reports whether the latest attempt of an undecided application has run for the spec's failure window.
func (s *State) outlastedWindow(app *Application) bool {
	window := app.Spec.GetFailureWindow().AsDuration()
	if window <= 0 || app.Decision != nil || len(app.Masters) == 0 || !s.follows(failureWindows) {
		return false
	}
	return time.Unix(0, s.now).Sub(app.Masters[len(app.Masters)-1].GetStarted().AsTime()) >= window
}

// failAttempt ends the live attempt, and the application too if it may have no other.
func (s *State) failAttempt(app *Application, reason string, blame statepb.Blame) {
	if s.outlastedWindow(app) {
		app.Failures, app.Losses = 0, 0
	}
	s.endAttempt(app, reason)
	switch blame {
	case statepb.Blame_BLAME_MASTER:
		app.Failures++
	case statepb.Blame_BLAME_CLUSTER:
		app.Losses++
	case statepb.Blame_BLAME_UNSPECIFIED:
	}
	last := fmt.Sprintf("the last, on %s, %s", app.MasterNode, reason)
	switch {
	case app.IsCommitted(): // Only publishing is left, and it must be done.
	case app.IsCleaningUp() && len(app.Claims) == 0:
		s.settle(app)
	case app.IsCleaningUp():
		if app.Failures >= maxCleanupFailures || app.Losses >= maxLosses {
			app.Diagnostics += "\nPartial output may remain, since every attempt to clean up failed; " + last
			s.settle(app)
		}
	case app.Failures == 1 && app.Spec.GetMaxAttempts() == 1:
		s.stop(app, failed, fmt.Sprintf("the ApplicationMaster, on %s, %s", app.MasterNode, reason))
	case app.Failures >= app.Spec.GetMaxAttempts():
		s.stop(app, failed, fmt.Sprintf("%d ApplicationMasters failed; %s", app.Failures, last))
	case app.Losses >= maxLosses:
		s.stop(app, failed, fmt.Sprintf("%d ApplicationMasters were lost; %s", app.Losses, last))
	}
}
