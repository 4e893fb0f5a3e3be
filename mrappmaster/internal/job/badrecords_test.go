package job

import (
	"testing"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

func rejectingThree(s *mrpb.Success) { s.BadRecords = 3 }

func allowing(n uint32) func(*Config) { return func(c *Config) { c.MaxBadRecords = n } }

func TestBadRecordsAreSummedOverTasks(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{MaxAttempts: 4}, 3), allowing(5))
	w := f.grant("a1")
	f.succeed(w, rejectingThree)
	f.succeed(w, rejectingThree)
	mentions(t, f.failure(), "6 bad records", "--max-bad-records 5")
}

func TestBadRecordsOfATaskThatRunsAgainCountOnce(t *testing.T) {
	f := start(t, plan(&mrpb.Policy{MaxAttempts: 4, SlowStart: 1}, 1, 1), allowing(3))
	f.succeed(f.grant("a1"), rejectingThree)
	f.loseNode("a1")
	w := f.grant("b1")
	f.expect(w, "map 0")
	f.succeed(w, rejectingThree)
	f.succeed(w)
	equal(t, "failure", f.outcome.Failure, "")
	mentions(t, f.notices(), "3 of the 3 allowed")
}
