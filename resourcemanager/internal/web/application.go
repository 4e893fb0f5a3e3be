package web

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/reports"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

const (
	running   = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_RUNNING
	succeeded = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_SUCCEEDED
	stopped   = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_STOPPED

	maxStatuses = 20
)

func kill(r *http.Request, client *gateway.Client) (string, error) {
	_, err := client.KillApplication(r.Context(), &heddlev1.KillApplicationRequest{Id: r.PathValue("id")})
	return appPath(r.PathValue("id")), err
}

type applicationContent struct {
	App         *heddlev1.Application
	Underway    bool
	Waiting     string
	FinalStatus string
	Diagnoses   []*heddlev1.Diagnosis
	// Graph takes the place of Stages for a pipeline.
	Graph    *graph
	Stages   []stageProgress
	Counters [][]*heddlev1.Counter // by group

	Report *heddlev1.Report
	// ReportProblem says why a report that may exist cannot be shown.
	ReportProblem string
	// Masters has the numbers of the ApplicationMasters, if there were several.
	Masters  []uint32
	Timeline *timeline
	Skews    []skew
	Failures []failureGroup
	// FailedTasks are one page of those that failed for good.
	FailedTasks []failedTask
	FailedPager pager
	// UnlistedFailures counts those that the report has no room for, or has yet to list.
	UnlistedFailures int
	Statuses         excerpt[attemptStatus]
}

func application(r *http.Request, client *gateway.Client) (page, error) {
	app, err := client.Application(r.Context(), r.PathValue("id"))
	if err != nil {
		return page{}, err
	}
	master, _ := strconv.ParseUint(r.FormValue("master"), 10, 32) // Anything else is the latest.
	report, err := client.GetReport(r.Context(), &heddlev1.GetReportRequest{ApplicationId: app.GetId(), MasterAttempt: uint32(master)})
	content := describe(app, report)
	content.FailedTasks, content.FailedPager = pageOf(r, content.FailedTasks)
	// Those who may read an application's report may also kill it.
	manages := status.Code(err) != codes.PermissionDenied
	if err != nil && manages && status.Code(err) != codes.NotFound {
		content.ReportProblem = explain(err)
	}
	if master != 0 || report.GetMasterAttempt() > 1 {
		for n := range app.GetAttempt() {
			content.Masters = append(content.Masters, n+1)
		}
	}
	return page{
		template: "application", Title: cmp.Or(app.GetName(), app.GetId()), Section: "apps",
		Live: underway(app) || app.GetCleaningUp(), MayChange: manages, Content: content,
	}, nil
}

// describe takes a nil report too.
func describe(app *heddlev1.Application, report *heddlev1.Report) applicationContent {
	c := applicationContent{
		App: app, Underway: underway(app), Diagnoses: reports.Diagnoses(app, time.Now()), Graph: graphOf(app), Report: report,
	}
	c.FinalStatus = finalStatus(app)
	if c.Underway || app.GetCleaningUp() {
		c.Waiting = cmp.Or(app.GetWaiting(), app.GetSummary().GetWaiting(), app.GetShortfall())
	}
	// A master that was killed or replaced had no time to say what became of its attempts.
	if !c.Underway || report.GetMasterAttempt() != app.GetAttempt() {
		for _, attempt := range report.GetAttempts() {
			if attempt.GetState() == running {
				attempt.State = stopped
			}
		}
	}
	c.Stages, c.Timeline, c.Skews, c.Failures = stagesOf(app, report), timelineOf(report), skewsOf(report), failuresOf(report)
	c.FailedTasks, c.Statuses = failedTasksOf(report), excerptOf(statusesOf(report), maxStatuses)
	for _, stage := range app.GetSummary().GetStages() {
		c.UnlistedFailures += int(stage.GetFailedTasks())
	}
	c.UnlistedFailures = max(c.UnlistedFailures-len(c.FailedTasks), 0)
	for _, counter := range app.GetSummary().GetCounters() {
		if last := len(c.Counters) - 1; last >= 0 && c.Counters[last][0].GetGroup() == counter.GetGroup() {
			c.Counters[last] = append(c.Counters[last], counter)
		} else {
			c.Counters = append(c.Counters, []*heddlev1.Counter{counter})
		}
	}
	return c
}

// finalStatus tells a result that a framework behind a front reported from an end that it had no part in.
func finalStatus(app *heddlev1.Application) string {
	switch {
	case app.GetFront() == "" || underway(app):
		return ""
	case app.GetDecision().GetRecord() == "" && app.GetState() != heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED:
		return "none from the framework"
	default:
		return stateName(app.GetState()) + ", as the framework reported"
	}
}

type stageProgress struct {
	*heddlev1.StageSummary
	// Reads names the stages that it reads.
	Reads  []string
	Phases []phaseProgress
}

// A phaseProgress counts the tasks that are past a phase.
type phaseProgress struct {
	Name        string
	Past, Tasks int64
}

func stagesOf(app *heddlev1.Application, report *heddlev1.Report) (stages []stageProgress) {
	passed := phasesPassed(report)
	for i, summary := range app.GetSummary().GetStages() {
		stage, detail := stageProgress{StageSummary: summary}, at(report.GetStages(), uint32(i))
		for _, source := range detail.GetSources() {
			stage.Reads = append(stage.Reads, at(report.GetStages(), source).GetName())
		}
		for n, name := range detail.GetPhases()[:min(len(detail.GetPhases()), maxPhases)] {
			phase := phaseProgress{Name: name, Tasks: int64(summary.GetTasks())}
			for _, count := range passed[uint32(i)] {
				if count > n {
					phase.Past++
				}
			}
			phase.Past = max(phase.Past, int64(summary.GetDone()))
			stage.Phases = append(stage.Phases, phase)
		}
		stages = append(stages, stage)
	}
	return stages
}

// phasesPassed gives, by stage and task, how many phases its best attempt is past.
func phasesPassed(report *heddlev1.Report) map[uint32]map[uint32]int {
	passed := map[uint32]map[uint32]int{}
	for _, a := range report.GetAttempts() {
		if passed[a.GetStage()] == nil {
			passed[a.GetStage()] = map[uint32]int{}
		}
		if tasks := passed[a.GetStage()]; a.GetState() == running {
			tasks[a.GetTask()] = max(tasks[a.GetTask()], len(a.GetPhaseStartMillis()))
		} else if a.GetState() == succeeded {
			tasks[a.GetTask()] = maxPhases
		}
	}
	return passed
}
