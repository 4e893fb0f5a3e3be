package state

import (
	"iter"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// WouldExpire reports whether op, applied at the time now, would forget anything.
func (s *State) WouldExpire(op *statepb.Expire, now int64) bool {
	oldest, ok := s.requestsByExpiry.Min()
	return ok && oldest.Expires <= now || s.expiredReservation(now) != nil ||
		len(s.agedApplications(op)) > 0 || s.agedKeyHolder(op) != nil || len(s.agedNodes(op)) > 0
}

func (s *State) expire(op *statepb.Expire) {
	for request, ok := s.requestsByExpiry.Min(); ok && request.Expires <= s.now; request, ok = s.requestsByExpiry.Min() {
		s.requestsByExpiry.DeleteMin()
		delete(s.requests, userKey{request.User, request.Id})
		s.cluster.ForgottenThrough = max(s.cluster.ForgottenThrough, request.Expires)
	}
	for r := s.expiredReservation(s.now); r != nil; r = s.expiredReservation(s.now) {
		s.dropReservation(r)
	}
	for _, app := range s.agedApplications(op) {
		app.unlinkNodes()
		s.dropSubmitKey(app)
		s.settled.Delete(app)
		s.unarchived.Delete(app)
		s.applicationOrder.Delete(app)
		delete(s.applications, app.Number)
		if app.holdsSubmitKey() && s.follows(lastingSubmitKeys) {
			s.keepSubmitKey(app)
		}
	}
	for app := s.agedKeyHolder(op); app != nil; app = s.agedKeyHolder(op) {
		s.dropSubmitKey(app)
		s.keyHolders.Delete(app)
		delete(s.applications, app.Number)
	}
	for _, node := range s.agedNodes(op) {
		s.forgetNode(node)
	}
}

func (s *State) agedApplications(op *statepb.Expire) (aged []*Application) {
	awaitsHistory := op.GetOnlyArchived() && s.follows(keptHistory)
	excess := s.settled.Len() - int(op.GetKeepSettled())
	for app := range ascending(s.settled) {
		if excess <= 0 && app.Settled >= op.GetSettledBefore() {
			break
		}
		excess--
		if len(app.Containers) == 0 && (app.Archived || !awaitsHistory) {
			aged = append(aged, app)
		}
	}
	return aged
}

func (s *State) agedNodes(op *statepb.Expire) (aged []*Node) {
	for node := range s.Nodes("") {
		if node.IsLost() && node.Lost < op.GetLostBefore() && !node.hasSettings() {
			aged = append(aged, node)
		}
	}
	return aged
}

// maxUnarchived bounds the state while the history cannot be written, by refusing submissions.
const maxUnarchived = 50_000

// KeepsHistory reports whether a cluster that writes this format has a history.
func KeepsHistory(format uint32) bool { return format >= uint32(keptHistory) }

// Unarchived yields the settled applications that are not in the history, in the order in which they settled.
func (s *State) Unarchived() iter.Seq[*Application] { return ascending(s.unarchived) }

func (s *State) addSettled(app *Application) {
	s.settled.ReplaceOrInsert(app)
	if !app.Archived {
		s.unarchived.ReplaceOrInsert(app)
	}
}

func (s *State) archive(op *statepb.Archive) {
	for _, number := range op.GetApplications() {
		if app := s.applications[number]; app != nil && app.IsSettled() {
			app.Archived = true
			s.unarchived.Delete(app)
		}
	}
}
