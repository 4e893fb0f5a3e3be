package web

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
)

func draw(t *testing.T, report *heddlev1.Report) string {
	t.Helper()
	app := &heddlev1.Application{Summary: &heddlev1.Summary{Stages: []*heddlev1.StageSummary{{Name: "map"}}}}
	var html strings.Builder
	if err := parseTemplates().ExecuteTemplate(&html, "application.html", page{Content: describe(app, report)}); err != nil {
		t.Fatal(err)
	}
	return html.String()
}

func TestLargeJobsMakeSmallPages(t *testing.T) {
	const tasks, containers = 100_000, 200
	report := &heddlev1.Report{
		ElapsedMillis: 1000 * tasks / containers, Stages: []*heddlev1.StageReport{{Name: "map"}}, Causes: []string{"bad"},
	}
	for i := range uint32(tasks) {
		report.Attempts = append(report.Attempts, &heddlev1.TaskAttempt{
			Task: i, Node: i % 50, ContainerId: uint64(i % containers), State: succeeded,
			StartMillis: 1000 * int64(i/containers), DurationMillis: 1000, InputBytes: 1,
		})
	}
	report.Attempts[777].State, report.Attempts[777].Cause = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_FAILED, 1
	html := draw(t, report)
	if bars := strings.Count(html, "<rect"); bars > 2*maxBars || strings.Count(html, `<rect class="failed"`) != 1 {
		t.Errorf("the page has %d bars, or lacks the failed one", bars)
	}
}

func TestReportsThatMakeNoSenseAreStillText(t *testing.T) {
	const markup = "</title><script>"
	html := draw(t, &heddlev1.Report{
		ElapsedMillis: -5, Nodes: []string{markup}, Causes: []string{markup}, Settings: []*heddlev1.Setting{{Name: markup, Value: markup}},
		Stages: []*heddlev1.StageReport{{Name: markup, Phases: []string{markup}, Sources: []uint32{9}}},
		Attempts: []*heddlev1.TaskAttempt{
			{Cause: 1}, {Stage: 7, Node: 7, Cause: 7, ContainerId: 2, State: succeeded, DurationMillis: -1, PhaseStartMillis: []int64{9, -9}},
		},
	})
	if strings.Contains(html, markup) || !strings.Contains(html, "&lt;script&gt;") {
		t.Errorf("markup did not stay text in:\n%s", html)
	}
}

func TestListingsAreSearchedAndPaged(t *testing.T) {
	for query, want := range map[string]string{
		"": "1-50 of 120", "page=99": "101-120 of 120", "q=JOB-11": "1-11 of 11", "state=failed&page=x": "1-0 of 0",
	} {
		rows := make([]int, 120)
		for i := range rows {
			rows[i] = i
		}
		l := list(httptest.NewRequest("GET", "/?"+query, nil), rows, func(i int) (heddlev1.ApplicationState, []string) {
			return heddlev1.ApplicationState_APPLICATION_STATE_RUNNING, []string{fmt.Sprint("job-", i)}
		})
		if got := fmt.Sprintf("%d-%d of %d", l.First, l.Last, l.Total); got != want {
			t.Errorf("%q gave %s, not %s", query, got, want)
		}
	}
}
