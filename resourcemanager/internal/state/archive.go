package state

import (
	"iter"

	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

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
