package history

import (
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/appfilter"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// A summary is what memory has of one segment. It is replaced, never changed.
type summary struct {
	// hash is that of the index.
	hash                      uint64
	users                     map[string]holding
	queues                    map[string]bool
	states                    map[heddlev1.ApplicationState]bool
	firstSubmitted, lastEnded time.Time
	// measureAt is the earliest of its rows', or zero.
	measureAt int64
}

// A holding is one user's part of a segment.
type holding struct {
	bytes      int64
	firstEnded time.Time
}

func ended(row *statepb.HistoryRow) time.Time { return row.GetApplication().GetEnded().AsTime() }

func summarize(rows []*statepb.HistoryRow, hash uint64) *summary {
	s := &summary{hash: hash, users: map[string]holding{}, queues: map[string]bool{}, states: map[heddlev1.ApplicationState]bool{}}
	for i, row := range rows {
		app := row.GetApplication()
		held, seen := s.users[app.GetUser()]
		held.bytes += row.GetBytes()
		if !seen || ended(row).Before(held.firstEnded) {
			held.firstEnded = ended(row)
		}
		s.users[app.GetUser()], s.queues[app.GetQueue()], s.states[app.GetState()] = held, true, true
		if submitted := app.GetSubmitted().AsTime(); i == 0 || submitted.Before(s.firstSubmitted) {
			s.firstSubmitted = submitted
		}
		if ended(row).After(s.lastEnded) {
			s.lastEnded = ended(row)
		}
		if at := row.GetMeasureAt(); at != 0 && (s.measureAt == 0 || at < s.measureAt) {
			s.measureAt = at
		}
	}
	return s
}

// rulesOut reports whether no row can match. A segment that has not been read may have any.
func (s *summary) rulesOut(filter appfilter.Filter) bool {
	return s != nil && (!anyKey(s.users, filter.MatchesUser) || !anyKey(s.queues, filter.MatchesQueue) ||
		!anyKey(s.states, filter.MatchesState) || !filter.Overlaps(s.firstSubmitted, s.lastEnded))
}

func anyKey[K comparable, V any](m map[K]V, matches func(K) bool) bool {
	for key := range m {
		if matches(key) {
			return true
		}
	}
	return false
}
