package state

import (
	"slices"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// maxEndedSessions is how many of a user's ended sessions are known one by one.
// Past that the oldest is dropped, and all sessions before it count as ended too.
const maxEndedSessions = 100

// HasSessionEnded reports whether a user has signed out of a web session.
func (s *State) HasSessionEnded(user string, id int64) bool {
	ended := s.cluster.EndedSessions[user]
	return id <= ended.GetThrough() || slices.Contains(ended.GetIds(), id)
}

func (s *State) endSession(op *statepb.EndSession) {
	if s.HasSessionEnded(op.GetUser(), op.GetId()) {
		return
	}
	before := s.cluster.EndedSessions[op.GetUser()]
	ended := &statepb.EndedSessions{Through: before.GetThrough(), Ids: append(slices.Clone(before.GetIds()), op.GetId())}
	slices.Sort(ended.Ids)
	if len(ended.Ids) > maxEndedSessions {
		ended.Through, ended.Ids = ended.Ids[0], ended.Ids[1:]
	}
	if s.cluster.EndedSessions == nil {
		s.cluster.EndedSessions = map[string]*statepb.EndedSessions{}
	}
	s.cluster.EndedSessions[op.GetUser()] = ended
}
