package state

import (
	"time"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// changeMemory is how long the id of a change is remembered. A client tries several
// ResourceManagers at once, so a try may arrive after the call has been answered.
const changeMemory = 15 * time.Minute

// operateOnce ignores a change that has been made before, which could undo a later one.
func (s *State) operateOnce(operation *statepb.Operation) Outcome {
	id := operation.GetChangeId()
	if id == "" || !s.follows(changesHappenOnce) {
		return s.operate(operation)
	}
	// No user has the empty name, so these cannot be taken for submissions.
	if s.requests[userKey{"", id}] != nil && s.hasTarget(operation) {
		return Outcome{PreviousQueues: s.Queues()}
	}
	outcome := s.operate(operation)
	// Half of the room is kept for submissions.
	if outcome.Err == nil && len(s.requests) < maxRequests/2 {
		s.addRequest(&statepb.Request{Id: id, Expires: s.now + int64(changeMemory)})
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
