package leader

import (
	"github.com/heddle/heddle/resourcemanager/internal/state"
	"github.com/heddle/heddle/resourcemanager/internal/statepb"
)

// KeepsHistory reports whether ended applications go to the history. They do not
// before an upgrade, since a leader of release 0.1.0 would remove their logs.
func (l *Leader) KeepsHistory() bool {
	return l.config.KeepsHistory && state.KeepsHistory(l.state.Format())
}

// Unarchived returns, by number, up to most applications that will change no more
// and are not in the history. The records may be shared with other goroutines.
func (l *Leader) Unarchived(most int) map[uint64]*statepb.HistoryRecord {
	records := map[uint64]*statepb.HistoryRecord{}
	for app := range l.state.Unarchived() {
		if len(records) == most {
			break
		}
		if len(app.Containers) == 0 {
			records[app.Number] = &statepb.HistoryRecord{Application: describe(app), LostContainers: app.LostContainers}
		}
	}
	return records
}

// FirstUnarchived is a number below which no application will be added to the history.
func (l *Leader) FirstUnarchived() uint64 {
	for app := range l.state.Applications(0) {
		if !app.Archived {
			return min(app.Number, l.state.FirstReserved())
		}
	}
	return l.state.FirstReserved()
}

// Archive notes that applications are in the history, and so may be forgotten.
func (l *Leader) Archive(numbers []uint64, reply func(error)) {
	op := &statepb.Operation{Kind: &statepb.Operation_Archive{Archive: &statepb.Archive{Applications: numbers}}}
	l.propose(op, func(outcome state.Outcome) { reply(outcome.Err) })
}
