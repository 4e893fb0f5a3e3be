package state

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/tally"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

const (
	maxRequestLifetime = time.Hour
	maxRequests        = 500_000
)

func (s *State) submit(op *statepb.Submit) Outcome {
	if op.GetApplication() != 0 {
		return s.submitReserved(op)
	}
	request := s.requests[userKey{op.GetUser(), op.GetRequestId()}]
	if request == nil {
		var err error
		if request, err = s.accept(op); err != nil {
			return Outcome{Err: err}
		}
	}
	app := s.applications[request.Application]
	if app == nil {
		return Outcome{Err: status.Errorf(codes.NotFound,
			"the submission ran as %s, which has ended and been forgotten", s.ApplicationID(request.Application))}
	}
	return Outcome{App: app, Attached: request.Attached}
}

// HasRequest reports whether a submission has been accepted before.
func (s *State) HasRequest(user, id string) bool { return s.requests[userKey{user, id}] != nil }

// accept takes a submission that is not a retry.
func (s *State) accept(op *statepb.Submit) (*statepb.Request, error) {
	if err := s.checkExpiry(op.GetRequestExpires()); err != nil {
		return nil, err
	}
	if len(s.requests) >= maxRequests {
		return nil, status.Errorf(codes.ResourceExhausted,
			"the cluster has had %d submissions within minutes, which is its limit; try again later", len(s.requests))
	}
	if err := s.checkSubmitKey(op); err != nil {
		return nil, err
	}
	app := s.BySubmitKey(op.GetUser(), op.GetSpec().GetSubmitKey())
	attached := app != nil
	if !attached {
		if err := s.checkAdmission(op); err != nil {
			return nil, err
		}
		s.cluster.LastApplication++
		app = s.create(s.cluster.LastApplication, op)
	}
	request := &statepb.Request{
		User: op.GetUser(), Id: op.GetRequestId(), Expires: op.GetRequestExpires(), Application: app.Number, Attached: attached,
	}
	s.addRequest(request)
	return request, nil
}

// checkAdmission is the gate on new applications.
func (s *State) checkAdmission(op *statepb.Submit) error {
	noQueue := s.checkLeaf(queueOf(op.GetSpec()))
	switch unsettled, own := s.applicationOrder.Len()-s.settled.Len(), s.unsettledByUser[op.GetUser()]; {
	case noQueue != nil:
		return noQueue
	case op.GetImpossible() != "":
		return status.Error(codes.InvalidArgument, op.GetImpossible())
	case unsettled >= int(op.GetLimit()):
		return status.Errorf(codes.ResourceExhausted,
			"the cluster has %d pending and running applications, which is its maxApplications; try again later", unsettled)
	case s.follows(limitsByUser) && op.GetUserLimit() > 0 && own >= int(op.GetUserLimit()):
		return status.Errorf(codes.ResourceExhausted,
			"%s has %d pending and running applications, which is the cluster's maxApplicationsPerUser; try again later", op.GetUser(), own)
	case s.follows(keptHistory) && s.unarchived.Len() >= maxUnarchived:
		return status.Errorf(codes.ResourceExhausted,
			"%d ended applications wait to be written to the cluster store; if that lasts, heddle doctor says why", s.unarchived.Len())
	default:
		return nil
	}
}

func (s *State) create(number uint64, op *statepb.Submit) *Application {
	app := s.addApplication(&statepb.Application{
		Number: number, User: op.GetUser(), Spec: op.GetSpec(), State: heddlev1.ApplicationState_APPLICATION_STATE_PENDING, Submitted: s.now,
	})
	s.emit(Submitted{app})
	return app
}

func (s *State) checkExpiry(expires int64) error {
	stamp := func(t int64) string { return time.Unix(0, t).UTC().Format(time.RFC3339) }
	switch horizon := max(s.now, s.cluster.ForgottenThrough); {
	case expires <= horizon:
		return status.Errorf(codes.FailedPrecondition,
			"the submission expired at %s, and the cluster's time is %s; check the clocks", stamp(expires), stamp(horizon))
	case expires > s.now+int64(maxRequestLifetime):
		return status.Errorf(codes.InvalidArgument,
			"the submission expires at %s, over an hour after the cluster's time of %s; check the clocks", stamp(expires), stamp(s.now))
	default:
		return nil
	}
}

func (s *State) addRequest(request *statepb.Request) {
	s.requests[userKey{request.User, request.Id}] = request
	s.requestsByExpiry.ReplaceOrInsert(request)
}

func (s *State) addApplication(record *statepb.Application) *Application {
	app := &Application{Application: record, ID: s.ApplicationID(record.Number), Containers: map[uint64]*Container{}}
	s.applications[app.Number] = app
	s.applicationOrder.ReplaceOrInsert(app)
	if app.IsSettled() {
		s.addSettled(app)
	} else {
		tally.Add(s.unsettledByUser, app.User, 1)
	}
	if app.holdsSubmitKey() {
		s.takeSubmitKey(app)
	}
	for _, name := range app.Claims {
		s.claims[name] = app
	}
	for _, name := range record.Nodes {
		app.use(s.nodes[name])
	}
	record.Nodes = nil
	return app
}
