package mrappmaster

import (
	"log/slog"
	"strings"
	"testing"
)

func TestEachNoticeIsLoggedOnce(t *testing.T) {
	var log strings.Builder
	r := &runner{log: slog.New(slog.NewTextHandler(&log, nil)), logged: map[string]bool{}}
	// The notice of too many counters stays last, and new ones come before it.
	r.logNotices([]string{"overflow"})
	r.logNotices([]string{"first", "overflow"})
	r.logNotices([]string{"first", "second", "overflow"})
	for _, notice := range []string{"overflow", "first", "second"} {
		if strings.Count(log.String(), notice) != 1 {
			t.Errorf("%q is not logged once in:\n%s", notice, &log)
		}
	}
}
