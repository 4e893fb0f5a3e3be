package state

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// Outcome is what came of one operation.
type Outcome struct {
	// Err is why it was refused, as the status that its caller should get. A
	// refused operation changes nothing, but that its change id is remembered.
	Err error
	// App is the application that a submission led to, and Attached tells
	// whether it did so through its submit key.
	App      *Application
	Attached bool
	// Reserved is the number that a reservation got.
	Reserved uint64
	// PreviousQueues are those that a change of queues replaced.
	PreviousQueues []*heddlev1.QueueSpec
	Events         []Event
}

// An Event is one change to the state. It is one of the types below.
type Event interface{ event() }

type (
	// NodeJoined tells of a node's hello. Moved is set if the same incarnation
	// has a new address or other fronts.
	NodeJoined struct {
		Node  *Node
		Moved bool
	}
	// NodeVoided tells that an incarnation is over, and who had files on it.
	NodeVoided struct {
		Ref          *heddlev1.NodeRef
		Reason       string
		Applications []*Application
	}
	// NodeUpdated tells of an administrator's change to a node.
	NodeUpdated struct{ Node *Node }
	// NodeForgotten tells that a lost node has aged out, or been removed.
	NodeForgotten struct{ Name string }
	// Granted tells of a new container.
	Granted struct{ Container *Container }
	// Revoked tells that a container must stop.
	Revoked struct{ Container *Container }
	// Exited tells that a container's room is free.
	Exited struct {
		Container *Container
		Exit      *heddlev1.Exit
	}
	// AttemptEnded tells that an application's latest attempt may act no more.
	AttemptEnded struct {
		App    *Application
		Reason string
	}
	// Submitted tells of a new application.
	Submitted struct{ App *Application }
	// ApplicationUpdated tells of a new queue or priority.
	ApplicationUpdated struct{ App *Application }
	// QueuesChanged tells that the queues have been replaced.
	QueuesChanged struct{}
	// Decided tells that an application will commit or abort.
	Decided struct{ App *Application }
	// Settled tells that an application has ended and cleaned up, and where it ran.
	Settled struct {
		App   *Application
		Nodes []string
		// Launch is its ApplicationMaster's, which the state has just dropped.
		Launch *heddlev1.Launch
	}
)

func (NodeJoined) event()         {}
func (NodeVoided) event()         {}
func (NodeUpdated) event()        {}
func (ApplicationUpdated) event() {}
func (QueuesChanged) event()      {}
func (NodeForgotten) event()      {}
func (Granted) event()            {}
func (Revoked) event()            {}
func (Exited) event()             {}
func (AttemptEnded) event()       {}
func (Submitted) event()          {}
func (Decided) event()            {}
func (Settled) event()            {}

// Apply carries out a command that Raft committed in term, unless it was planned
// in another. If observe is not nil, it is called after each operation.
func (s *State) Apply(term uint64, command *statepb.Command, observe func(index int, outcome Outcome)) {
	if command.GetTerm() != term {
		return
	}
	s.now, s.format = command.GetTime(), max(s.format, command.GetFormat())
	s.startMeters()
	s.events = make([]Event, 0, len(command.GetOperations())) // Most have one each.
	for i, operation := range command.GetOperations() {
		outcome := s.operateOnce(operation)
		outcome.Events, s.events = slices.Clip(s.events), s.events[len(s.events):]
		if observe != nil {
			observe(i, outcome)
		}
	}
	s.events = nil
}

func (s *State) operate(operation *statepb.Operation) Outcome {
	var err error
	switch op := operation.GetKind().(type) {
	case *statepb.Operation_Found:
		if s.cluster.Id == 0 {
			s.cluster.Id = op.Found.GetClusterId()
		}
	case *statepb.Operation_Join:
		err = s.join(op.Join)
	case *statepb.Operation_Lose:
		err = s.lose(op.Lose)
	case *statepb.Operation_Submit:
		return s.submit(op.Submit)
	case *statepb.Operation_Reserve:
		return s.reserve(op.Reserve)
	case *statepb.Operation_Grants:
		err = s.grant(op.Grants)
	case *statepb.Operation_Release:
		err = s.release(op.Release)
	case *statepb.Operation_Exit:
		s.exit(op.Exit)
	case *statepb.Operation_Connect:
		err = s.connect(op.Connect)
	case *statepb.Operation_Replace:
		err = s.replace(op.Replace)
	case *statepb.Operation_Claim:
		err = s.claim(op.Claim)
	case *statepb.Operation_Decide:
		err = s.decide(op.Decide)
	case *statepb.Operation_Finish:
		err = s.finish(op.Finish)
	case *statepb.Operation_Abort:
		err = s.abort(op.Abort)
	case *statepb.Operation_Expire:
		s.expire(op.Expire)
	case *statepb.Operation_SetQueues:
		return s.setQueues(op.SetQueues)
	case *statepb.Operation_UpdateApplication:
		err = s.updateApplication(op.UpdateApplication)
	case *statepb.Operation_UpdateNode:
		err = s.updateNode(op.UpdateNode)
	case *statepb.Operation_RemoveNode:
		err = s.removeNode(op.RemoveNode.GetName())
	case *statepb.Operation_Revoke:
		err = s.revokeCredentials(op.Revoke)
	case *statepb.Operation_AllowProxies:
		err = s.allowProxies(op.AllowProxies.GetUser())
	case *statepb.Operation_EndSession:
		s.endSession(op.EndSession)
	case *statepb.Operation_Archive:
		s.archive(op.Archive)
	default:
		err = status.Error(codes.Internal, "the operation is of no known kind")
	}
	return Outcome{Err: err}
}

func (s *State) emit(event Event) { s.events = append(s.events, event) }

// changeMemory is how long the id of a change is remembered. A client tries several
// ResourceManagers at once, so a try may arrive after the call has been answered.
const changeMemory = 15 * time.Minute

const maxRefusal = 300

// operateOnce answers a repeat of a change as it answered the first try. Made again, or
// made after it was refused, the change could undo a later one.
func (s *State) operateOnce(operation *statepb.Operation) Outcome {
	id := operation.GetChangeId()
	if id == "" || !s.follows(changesHappenOnce) {
		return s.operate(operation)
	}
	// No user has the empty name, so these cannot be taken for submissions.
	switch earlier := s.requests[userKey{"", id}]; {
	case earlier.GetRefusalCode() != uint32(codes.OK):
		return Outcome{Err: status.Error(codes.Code(earlier.GetRefusalCode()), earlier.GetRefusal())}
	case earlier != nil && s.hasTarget(operation):
		return Outcome{PreviousQueues: s.Queues()}
	case earlier != nil:
		return s.operate(operation)
	}
	outcome := s.operate(operation)
	// Half of the room is kept for submissions.
	if len(s.requests) < maxRequests/2 {
		refusal := status.Convert(outcome.Err)
		s.addRequest(&statepb.Request{
			Id: id, Expires: s.now + int64(changeMemory), RefusalCode: uint32(refusal.Code()), Refusal: clip.Text(refusal.Message(), maxRefusal),
		})
	}
	return outcome
}

// hasTarget is false if what a change names has been forgotten, and so the change is refused.
func (s *State) hasTarget(operation *statepb.Operation) bool {
	switch op := operation.GetKind().(type) {
	case *statepb.Operation_UpdateApplication:
		return s.Application(op.UpdateApplication.GetApplication()) != nil
	case *statepb.Operation_UpdateNode:
		return s.Node(op.UpdateNode.GetName()) != nil
	default:
		return true
	}
}
