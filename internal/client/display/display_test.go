package display

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/task"
)

func running(done uint32, waiting string, notices ...string) *heddlev1.Application {
	return &heddlev1.Application{
		Id: "app", State: heddlev1.ApplicationState_APPLICATION_STATE_RUNNING, Waiting: waiting,
		Summary: &heddlev1.Summary{
			Notices: notices,
			Stages:  []*heddlev1.StageSummary{{Name: "map", Tasks: 4, Done: done, Attempts: done, Progress: float64(done) / 4}},
		},
	}
}

// play shows a job that waits briefly, then for long, and then succeeds.
func play(t *testing.T, live, quiet bool) (midway, final string) {
	var out strings.Builder
	synctest.Test(t, func(*testing.T) {
		display := &console{w: &out, live: live, quiet: quiet, shown: map[string]bool{}}
		display.Note("Running here")
		display.Status(running(0, "a moment"))
		time.Sleep(briefWait / 2)
		display.Status(running(1, "", "odd \x1b[2J file"))
		time.Sleep(plainInterval)
		for i := range 2 {
			display.Status(running(2, "room on "+strconv.Itoa(i)+strings.Repeat("n", 70), "odd \x1b[2J file"))
			time.Sleep(plainInterval)
		}
		display.mu.Lock()
		midway = out.String()
		display.mu.Unlock()
		app := running(4, "")
		app.State, app.Submitted, app.Ended = heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED,
			timestamppb.New(time.Unix(0, 0)), timestamppb.New(time.Unix(3, 0))
		app.Summary.Counters = []*heddlev1.Counter{
			{Group: "Words", Name: "long", Value: 1234}, {Group: "Words", Name: "short", Value: 5}, {Group: "Words", Name: "odd"},
			{Group: task.EngineGroup, Name: task.FailedShuffles},
		}
		display.Status(app)
		display.End(app)
	})
	return midway, out.String()
}

const (
	wantWarning = "Warning: odd \\x1b[2J file\n"
	wantSummary = `Words  long   1,234
       short  5
       odd    0
STAGE  TASKS  DONE  ATTEMPTS  FAILED ATTEMPTS  STOPPED ATTEMPTS
map    4      4     4         0                0
app succeeded in 3s
`
)

func TestPlainDisplaySaysEachThingOnce(t *testing.T) {
	_, got := play(t, false, false)
	want := "Running here\nmap 0% (0/4)\n" + wantWarning + "map 50% (2/4)\nWaiting: room on 0" + strings.Repeat("n", 70) + "\n" + wantSummary
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestQuietDisplayOnlyWarns(t *testing.T) {
	if _, got := play(t, false, true); got != wantWarning {
		t.Errorf("got %q", got)
	}
}

func TestLiveDisplayRedrawsInPlace(t *testing.T) {
	midway, final := play(t, true, false)
	wantMidway := "Running here\n" + wantWarning + "map     [============            ]  50%  2/4 done, 0 running\n" +
		"Waiting: room on 1" + strings.Repeat("n", 62) + "\nnnnnnnnn\n"
	if diff := cmp.Diff(wantMidway, screen(midway)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff("Running here\n"+wantWarning+wantSummary, screen(final)); diff != "" {
		t.Error(diff)
	}
}

// screen is what a terminal shows after output.
func screen(output string) string {
	output = strings.NewReplacer("\x1b[?7l", "", "\x1b[?7h", "").Replace(output)
	erase := regexp.MustCompile("\r\x1b\\[(\\d+)A\x1b\\[J")
	for {
		match := erase.FindStringSubmatchIndex(output)
		if match == nil {
			return output
		}
		up, _ := strconv.Atoi(output[match[2]:match[3]])
		lines := strings.SplitAfter(output[:match[0]], "\n")
		output = strings.Join(lines[:len(lines)-1-up], "") + output[match[1]:]
	}
}
