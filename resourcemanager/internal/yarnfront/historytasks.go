package yarnfront

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
	"github.com/heddle/heddle/resourcemanager/internal/gateway"
)

// A report is its user's to write, so these bound what a small one can make the front send.
const (
	maxTaskReports     = 100_000
	maxTaskDiagnostics = 8 << 20
	longestNodeName    = 255
)

// stageOf is the position of a job's maps or reduces among its stages.
func stageOf(kind yarnpb.TaskType) uint32 {
	if kind == yarnpb.TaskType_REDUCE {
		return 1
	}
	return 0
}

// at gives the zero value for a position that the list does not have.
func at[T any](list []T, position uint32) (item T) {
	if int(position) < len(list) {
		item = list[position]
	}
	return item
}

// taskHistory gives an empty report for a job that has none, so that its client goes on to say how it ended.
func taskHistory(ctx context.Context, client *gateway.Client, job *yarnpb.JobId) (*heddlev1.Report, error) {
	report, err := client.GetReport(ctx, &heddlev1.GetReportRequest{ApplicationId: yarn.ApplicationOf(job.GetAppId())})
	if status.Code(err) == codes.NotFound {
		return new(heddlev1.Report), nil
	}
	return report, err
}

func attemptID(job *yarnpb.JobId, attempt *heddlev1.TaskAttempt) *yarnpb.TaskAttemptId {
	kind := yarnpb.TaskType_MAP
	if attempt.GetStage() == stageOf(yarnpb.TaskType_REDUCE) {
		kind = yarnpb.TaskType_REDUCE
	}
	task := &yarnpb.TaskId{JobId: job, TaskType: &kind, Id: new(int32(attempt.GetTask()))}
	return &yarnpb.TaskAttemptId{TaskId: task, Id: new(int32(attempt.GetNumber()))}
}

// causeOf is empty for an attempt that did not fail.
func causeOf(report *heddlev1.Report, attempt *heddlev1.TaskAttempt) string {
	if attempt.GetCause() == 0 {
		return ""
	}
	return at(report.GetCauses(), attempt.GetCause()-1)
}

func endOf(attempt *heddlev1.TaskAttempt) int64 {
	return attempt.GetStartMillis() + attempt.GetDurationMillis()
}

// inOrderOfEnd returns the attempts at maps and reduces.
func inOrderOfEnd(report *heddlev1.Report) []*heddlev1.TaskAttempt {
	attempts := slices.DeleteFunc(slices.Clone(report.GetAttempts()), func(attempt *heddlev1.TaskAttempt) bool {
		return attempt.GetStage() > stageOf(yarnpb.TaskType_REDUCE)
	})
	slices.SortStableFunc(attempts, func(a, b *heddlev1.TaskAttempt) int { return cmp.Compare(endOf(a), endOf(b)) })
	return attempts
}

func getCompletionEvents(
	ctx context.Context, client *gateway.Client, request *yarnpb.GetCompletionEventsRequest,
) (*yarnpb.GetCompletionEventsResponse, error) {
	report, err := taskHistory(ctx, client, request.GetJobId())
	if err != nil {
		return nil, err
	}
	return &yarnpb.GetCompletionEventsResponse{CompletionEvents: completionEvents(report, request)}, nil
}

func completionEvents(report *heddlev1.Report, request *yarnpb.GetCompletionEventsRequest) (events []*yarnpb.CompletionEvent) {
	attempts, most := inOrderOfEnd(report), min(int(request.GetMaxEvents()), maxTaskReports)
	for i := max(int(request.GetFromEventId()), 0); i < len(attempts) && len(events) < most; i++ {
		attempt, outcome := attempts[i], yarnpb.CompletionEvent_KILLED
		if attempt.GetState() == heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_SUCCEEDED {
			outcome = yarnpb.CompletionEvent_SUCCEEDED
		} else if attempt.GetState() == heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_FAILED {
			outcome = yarnpb.CompletionEvent_FAILED
		}
		events = append(events, &yarnpb.CompletionEvent{
			AttemptId: attemptID(request.GetJobId(), attempt), Status: &outcome, EventId: new(int32(i)),
			AttemptRunTime:         new(int32(attempt.GetDurationMillis())),
			MapOutputServerAddress: new(clip.Text(at(report.GetNodes(), attempt.GetNode()), longestNodeName)),
		})
	}
	return events
}

func getDiagnostics(
	ctx context.Context, client *gateway.Client, request *yarnpb.GetDiagnosticsRequest,
) (*yarnpb.GetDiagnosticsResponse, error) {
	id, task := request.GetTaskAttemptId(), request.GetTaskAttemptId().GetTaskId()
	report, err := taskHistory(ctx, client, task.GetJobId())
	if err != nil {
		return nil, err
	}
	for _, attempt := range report.GetAttempts() {
		same := attempt.GetStage() == stageOf(task.GetTaskType()) && int32(attempt.GetTask()) == task.GetId()
		if cause := causeOf(report, attempt); same && int32(attempt.GetNumber()) == id.GetId() && cause != "" {
			return &yarnpb.GetDiagnosticsResponse{Diagnostics: []string{cause}}, nil
		}
	}
	return &yarnpb.GetDiagnosticsResponse{}, nil
}

func getTaskReports(
	ctx context.Context, client *gateway.Client, request *yarnpb.GetTaskReportsRequest,
) (*yarnpb.GetTaskReportsResponse, error) {
	report, err := taskHistory(ctx, client, request.GetJobId())
	if err != nil {
		return nil, err
	}
	tasks, err := taskReports(report, request.GetJobId(), request.GetTaskType())
	return &yarnpb.GetTaskReportsResponse{TaskReports: tasks}, err
}

// taskReports takes a task that never ran for killed. Tasks' own counters are not kept.
func taskReports(report *heddlev1.Report, job *yarnpb.JobId, kind yarnpb.TaskType) ([]*yarnpb.TaskReport, error) {
	count := at(report.GetStages(), stageOf(kind)).GetTasks()
	if count > maxTaskReports || report.GetOmittedAttempts() > 0 {
		return nil, ipc.Errorf(yarn.Exception, "the job has too many tasks for Heddle to report on each; its state and counters are kept")
	}
	tasks := make([]*yarnpb.TaskReport, count)
	for i := range tasks {
		tasks[i] = &yarnpb.TaskReport{
			TaskId: &yarnpb.TaskId{JobId: job, TaskType: &kind, Id: new(int32(i))}, TaskState: yarnpb.TaskReport_KILLED.Enum(),
			Counters: new(yarnpb.Counters),
		}
	}
	began, room := report.GetStarted().AsTime().UnixMilli(), maxTaskDiagnostics
	for _, attempt := range inOrderOfEnd(report) {
		task := at(tasks, attempt.GetTask())
		if task == nil || attempt.GetStage() != stageOf(kind) {
			continue
		}
		if start := began + attempt.GetStartMillis(); task.StartTime == nil || start < task.GetStartTime() {
			task.StartTime = &start
		}
		if cause := causeOf(report, attempt); cause != "" && len(cause) <= room {
			task.Diagnostics, room = append(task.Diagnostics, cause), room-len(cause)
		}
		if task.GetSuccessfulAttempt() != nil {
			continue
		}
		task.FinishTime, task.TaskState = new(began+endOf(attempt)), yarnpb.TaskReport_KILLED.Enum()
		if attempt.GetState() == heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_SUCCEEDED {
			task.TaskState, task.Progress, task.SuccessfulAttempt = yarnpb.TaskReport_SUCCEEDED.Enum(), new(float32(1)), attemptID(job, attempt)
		} else if attempt.GetState() == heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_FAILED {
			task.TaskState = yarnpb.TaskReport_FAILED.Enum()
		}
	}
	return tasks, nil
}
