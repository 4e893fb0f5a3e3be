//go:build simulation

package simulation

import (
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/state"
)

const user = "user"

// A Submission is a client that retries until it is answered, and then asks for
// the status now and then.
type Submission struct {
	world    *World
	request  *heddlev1.SubmitRequest
	record   *state.Application // The witness's.
	answered bool
	refusal  error
	killing  bool
}

// Submit starts a client.
func (w *World) Submit(spec *heddlev1.ApplicationSpec) *Submission {
	s := w.newSubmission(spec)
	s.send()
	return s
}

// SubmitReserved starts a client that reserves an id, and submits with it a while later.
func (w *World) SubmitReserved(spec *heddlev1.ApplicationSpec) *Submission {
	s := w.newSubmission(spec)
	call(w, w.outside, func(l *leader.Leader, reply func(*heddlev1.ReserveApplicationResponse, error)) {
		l.Reserve(user, new(heddlev1.ReserveApplicationRequest), reply)
	}, func(response *heddlev1.ReserveApplicationResponse, err error) {
		if err != nil {
			w.Failf("no id could be reserved: %w", err)
		}
		s.request.ApplicationId = response.GetApplicationId()
		w.After(w.between(0, 5*time.Second), s.send)
	})
	return s
}

func (w *World) newSubmission(spec *heddlev1.ApplicationSpec) *Submission {
	s := &Submission{world: w, request: &heddlev1.SubmitRequest{
		Spec: spec, RequestId: fmt.Sprintf("request-%d", len(w.submissions)+1), RequestExpires: timestamppb.New(w.Now().Add(15 * time.Minute)),
	}}
	w.submissions = append(w.submissions, s)
	w.witness.submissions[s.request.GetRequestId()] = s
	return s
}

func (s *Submission) send() {
	w := s.world
	call(w, w.outside, func(l *leader.Leader, reply func(*heddlev1.SubmitResponse, error)) { l.Submit(user, s.request, reply) }, s.onAnswer)
}

func (s *Submission) onAnswer(response *heddlev1.SubmitResponse, err error) {
	s.answered, s.refusal = true, err
	switch id := response.GetApplication().GetId(); {
	case status.Code(err) == codes.NotFound && s.record == nil:
		s.world.Failf("the reservation of %s is lost: %w", s.request.GetApplicationId(), err)
	case err != nil:
		s.world.Logf("%s is refused: %v", s.request.GetRequestId(), err)
	case s.record == nil || s.record.ID != id:
		s.world.Failf("%s was acknowledged as %s, which the log does not bear out", s.request.GetRequestId(), id)
	default:
		s.poll()
		if s.killing {
			s.Kill()
		}
	}
}

// poll checks that a read is never behind what was committed before it began.
func (s *Submission) poll() {
	w, before := s.world, s.Status()
	call(w, w.outside, func(l *leader.Leader, reply func(*heddlev1.Application, error)) {
		l.Confirm(func(err error) {
			if err != nil {
				reply(nil, err)
			} else {
				reply(l.Application(user, failover.ByID(s.record.ID)))
			}
		})
	}, func(read *heddlev1.Application, err error) {
		switch {
		case s.record.IsSettled() && status.Code(err) == codes.NotFound:
		case err != nil:
			w.Failf("%s is lost: %w", s.record.ID, err)
		case read.GetState() < before.GetState() || read.GetAttempt() < before.GetAttempt():
			w.Failf("a read of %s is stale", s.record.ID)
		case !s.record.IsSettled():
			w.After(w.between(0, 4*time.Second), s.poll)
		}
	})
}

// Kill asks to end the application, as soon as the client knows its id.
func (s *Submission) Kill() {
	s.killing = true
	if !s.answered || s.refusal != nil {
		return
	}
	w := s.world
	call(w, w.outside, func(l *leader.Leader, reply func(*heddlev1.Application, error)) { l.Kill(user, s.record.ID, reply) },
		func(_ *heddlev1.Application, err error) {
			aborted := s.record.Decision != nil && !s.record.IsCommitted()
			if code := status.Code(err); code != codes.NotFound && aborted != (code == codes.OK) {
				w.Failf("the answer to a kill of %s was %v, but the decision is %v", s.record.ID, code, s.record.Decision.GetVerdict())
			}
		})
}

// Status is the committed status, or nil if the submission has not been accepted.
func (s *Submission) Status() *heddlev1.Application {
	app := s.record
	if app == nil {
		return nil
	}
	return &heddlev1.Application{
		Id: app.ID, Name: app.Spec.GetName(), State: app.State, CleaningUp: app.IsCleaningUp(), Diagnostics: app.Diagnostics,
		Attempt: app.Attempt, Containers: uint32(len(app.Containers)), Held: app.Held.Proto(), Summary: app.Summary,
	}
}

// Decision is the committed decision, or nil.
func (s *Submission) Decision() *heddlev1.Decision {
	if s.record == nil {
		return nil
	}
	return s.record.Decision
}

func (s *Submission) isOpen() bool { return !s.answered || s.record != nil && !s.record.IsSettled() }
