package state

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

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
