package yarnfront

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

// serveHistory answers what MapReduce's client asks once a job's master has gone. The state is
// the application's own. Counters come from its summary, and tasks from its report.
func (f *front) serveHistory() {
	handle(f, yarn.HistoryProtocol, "getJobReport", getJobReport)
	handle(f, yarn.HistoryProtocol, "getCounters", getCounters)
	handle(f, yarn.HistoryProtocol, "getTaskAttemptCompletionEvents", getCompletionEvents)
	handle(f, yarn.HistoryProtocol, "getTaskReports", getTaskReports)
	handle(f, yarn.HistoryProtocol, "getDiagnostics", getDiagnostics)
}

func getJobReport(ctx context.Context, client *gateway.Client, request *yarnpb.JobRequest) (*yarnpb.GetJobReportResponse, error) {
	app, err := client.Application(ctx, yarn.ApplicationOf(request.GetJobId().GetAppId()))
	if status.Code(err) == codes.NotFound || err == nil && !strings.EqualFold(app.GetFramework(), "mapreduce") {
		return &yarnpb.GetJobReportResponse{}, nil // The client then says that there is no such job.
	} else if err != nil {
		return nil, err
	}
	return &yarnpb.GetJobReportResponse{JobReport: jobReport(request.GetJobId(), app)}, nil
}

func jobReport(id *yarnpb.JobId, app *heddlev1.Application) *yarnpb.JobReport {
	state, done := yarnpb.JobReport_RUNNING, float32(1)
	switch yarnterms.FinalStatus(app) {
	case "SUCCEEDED":
		state = yarnpb.JobReport_SUCCEEDED
	case "FAILED":
		state = yarnpb.JobReport_FAILED
	case "KILLED":
		state = yarnpb.JobReport_KILLED
	default:
		done = 0
	}
	progress := func(kind yarnpb.TaskType) *float32 {
		if state == yarnpb.JobReport_SUCCEEDED {
			return new(float32(1))
		}
		return new(float32(at(app.GetSummary().GetStages(), stageOf(kind)).GetProgress()))
	}
	return &yarnpb.JobReport{
		JobId: id, JobState: &state, User: new(app.GetUser()), JobName: new(app.GetName()), Diagnostics: new(app.GetDiagnostics()),
		SetupProgress: new(float32(1)), MapProgress: progress(yarnpb.TaskType_MAP), ReduceProgress: progress(yarnpb.TaskType_REDUCE),
		CleanupProgress: &done, SubmitTime: new(app.GetSubmitted().AsTime().UnixMilli()),
		StartTime: new(app.GetStarted().AsTime().UnixMilli()), FinishTime: new(app.GetEnded().AsTime().UnixMilli()),
	}
}

func getCounters(ctx context.Context, client *gateway.Client, request *yarnpb.JobRequest) (*yarnpb.GetCountersResponse, error) {
	app, err := client.Application(ctx, yarn.ApplicationOf(request.GetJobId().GetAppId()))
	if err != nil {
		return nil, err
	}
	return &yarnpb.GetCountersResponse{Counters: jobCounters(app.GetSummary())}, nil
}

// jobCounters gives nil unless it has them all, since a client takes a missing counter for zero.
func jobCounters(summary *heddlev1.Summary) *yarnpb.Counters {
	if len(summary.GetCounters()) == 0 || slices.Contains(summary.GetNotices(), yarn.CountersLeftOut) {
		return nil
	}
	counters, groups := new(yarnpb.Counters), map[string]*yarnpb.CounterGroup{}
	for _, counter := range summary.GetCounters() {
		groupKey, key := cmp.Or(counter.GetGroupKey(), counter.GetGroup()), cmp.Or(counter.GetKey(), counter.GetName())
		group := groups[groupKey]
		if group == nil {
			group = &yarnpb.CounterGroup{Name: &groupKey, DisplayName: new(counter.GetGroup())}
			groups[groupKey] = group
			counters.CounterGroups = append(counters.CounterGroups, &yarnpb.Counters_Entry{Key: &groupKey, Value: group})
		}
		group.Counters = append(group.Counters, &yarnpb.CounterGroup_Entry{
			Key: &key, Value: &yarnpb.Counter{Name: &key, DisplayName: new(counter.GetName()), Value: new(counter.GetValue())},
		})
	}
	return counters
}
