package web

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
)

func draw(t *testing.T, report *heddlev1.Report) string {
	t.Helper()
	app := &heddlev1.Application{Summary: &heddlev1.Summary{Stages: []*heddlev1.StageSummary{{Name: "map", FailedTasks: 3}}}}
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
		Stages: []*heddlev1.StageReport{{Name: markup, Phases: []string{markup}, Sources: []uint32{9}, InputRecords: []int64{-1, 5, 1},
			FailedTasks: []*heddlev1.FailedTask{{Task: 9, Input: markup}}}},
		Attempts: []*heddlev1.TaskAttempt{
			{Cause: 1, Task: 9, Status: markup},
			{Stage: 7, Node: 7, Cause: 7, ContainerId: 2, State: succeeded, DurationMillis: -1, PhaseStartMillis: []int64{9, -9}},
		},
	})
	if strings.Contains(html, markup) || !strings.Contains(html, "&lt;script&gt;") {
		t.Errorf("markup did not stay text in:\n%s", html)
	}
}

func TestAFrameworksOwnWordsStayTextAndItsPageIsLinked(t *testing.T) {
	const markup = `"><script>`
	app := &heddlev1.Application{
		Front: "yarn", Framework: markup, Tags: []string{markup}, State: heddlev1.ApplicationState_APPLICATION_STATE_FAILED,
		Decision: &heddlev1.Decision{Record: "r"},
	}
	for url, want := range map[string]string{"http://host:4040/" + markup: `href="http://host:4040/%22`, "javascript:go()": `href="#`} {
		app.Summary = &heddlev1.Summary{Endpoint: &heddlev1.Endpoint{Url: url}}
		var html strings.Builder
		templates := parseTemplates()
		if err := errors.Join(templates.ExecuteTemplate(&html, "application.html", page{Content: describe(app, nil)}),
			templates.ExecuteTemplate(&html, "applications", []*heddlev1.Application{app})); err != nil {
			t.Fatal(err)
		}
		if seen := html.String(); strings.Contains(seen, markup) || !strings.Contains(seen, `id="own-page" `+want) ||
			!strings.Contains(seen, "failed, as the framework reported") {
			t.Errorf("with the page %s, it draws:\n%s", url, seen)
		}
	}
}

func TestAListOfFailedTasksSaysWhatItLacks(t *testing.T) {
	html := draw(t, &heddlev1.Report{Stages: []*heddlev1.StageReport{{Name: "map", FailedTasks: []*heddlev1.FailedTask{{Input: "/in/0"}}}}})
	if !strings.Contains(html, "/in/0") || !strings.Contains(html, "does not list 2 more") {
		t.Errorf("with one of three failed tasks in the report, the page is:\n%s", html)
	}
}

func TestListingsArePagedAndKeepTheirFilter(t *testing.T) {
	for query, want := range map[string]string{
		"queue=a": "1-50 of 120 ?page=2&queue=a", "page=99": "101-120 of 120 ", "page=x": "1-50 of 120 ?page=2",
	} {
		_, p := pageOf(httptest.NewRequest("GET", "/?"+query, nil), make([]int, 120))
		if got := fmt.Sprintf("%d-%d of %d %s", p.First, p.Last, p.Total, p.Next); got != want {
			t.Errorf("%q gave %s, not %s", query, got, want)
		}
	}
}

func TestStatesAreTakenInAnyCaseAndByYARNsNames(t *testing.T) {
	for asked, want := range map[string]string{"": "unspecified", "FAILED": "failed", "Finished": "succeeded", "asleep": "refused"} {
		_, state, err := searchOf[heddlev1.ApplicationState](httptest.NewRequest("GET", "/?state="+asked, nil))
		got := stateName(state)
		if err != nil {
			got = "refused"
		}
		if got != want {
			t.Errorf("%q is %s, not %s", asked, got, want)
		}
	}
}

func TestOtherAddressesLeadToOurs(t *testing.T) {
	for from, want := range map[string]string{
		"/cluster/apps": "/apps", "/cluster/apps/RUNNING?q=x": "/apps?q=x&state=RUNNING", "/cluster/nodes/lost": "/nodes?state=lost",
		"/cluster/app/a_1": "/apps/a_1", "/proxy/a_1/": "/apps/a_1", "/cluster/scheduler": "/queues", "/cluster/": "/cluster",
		"/apps/?q=x": "/apps?q=x", "/%2Felsewhere.example/": "/elsewhere.example", "/%5Celsewhere.example/": "/%5Celsewhere.example",
		"/nothing": "",
	} {
		r := httptest.NewRequest("GET", from, nil)
		r.SetPathValue("path", r.URL.Path[1:])
		if got, err := redirect(r, nil); got != want || (err != nil) != (want == "") {
			t.Errorf("%s leads to %q, %v; want %q", from, got, err, want)
		}
	}
}
