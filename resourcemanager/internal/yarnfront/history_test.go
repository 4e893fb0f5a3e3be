package yarnfront

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

func TestOnlyAJobThatSucceededReadsAsASuccess(t *testing.T) {
	for state, want := range map[heddlev1.ApplicationState]yarnpb.JobReport_State{
		heddlev1.ApplicationState_APPLICATION_STATE_UNSPECIFIED: yarnpb.JobReport_RUNNING,
		heddlev1.ApplicationState_APPLICATION_STATE_PENDING:     yarnpb.JobReport_RUNNING,
		heddlev1.ApplicationState_APPLICATION_STATE_RUNNING:     yarnpb.JobReport_RUNNING,
		heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED:   yarnpb.JobReport_SUCCEEDED,
		heddlev1.ApplicationState_APPLICATION_STATE_FAILED:      yarnpb.JobReport_FAILED,
		heddlev1.ApplicationState_APPLICATION_STATE_KILLED:      yarnpb.JobReport_KILLED,
	} {
		// All its tasks may have finished, as when the commit fails.
		summary := &heddlev1.Summary{Progress: 1, Stages: []*heddlev1.StageSummary{{Progress: 1}}}
		report := jobReport(nil, &heddlev1.Application{State: state, Front: "yarn", Diagnostics: "why", Summary: summary})
		if report.GetJobState() != want || report.GetDiagnostics() != "why" || report.GetMapProgress() != 1 {
			t.Errorf("%v reads as %v", state, report)
		}
	}
}

func TestCountersGoByTheirKeysAndAllOrNone(t *testing.T) {
	summary := &heddlev1.Summary{Counters: []*heddlev1.Counter{
		{Group: "Tasks", GroupKey: "org.Tasks", Name: "Records", Key: "RECORDS", Value: 1},
		{Group: "Mine", Name: "odd", Value: 2},
		{Group: "Tasks", GroupKey: "org.Tasks", Name: "BYTES", Value: 3},
	}}
	var got []string
	for _, group := range jobCounters(summary).GetCounterGroups() {
		for _, entry := range group.GetValue().GetCounters() {
			counter := entry.GetValue()
			got = append(got, fmt.Sprintf("%s/%s=%d", group.GetValue().GetName(), counter.GetName(), counter.GetValue()))
		}
	}
	if want := []string{"org.Tasks/RECORDS=1", "org.Tasks/BYTES=3", "Mine/odd=2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	summary.Notices = []string{yarn.CountersLeftOut}
	if partial, none := jobCounters(summary), jobCounters(nil); partial != nil || none != nil {
		t.Errorf("some counters give %v, and none give %v", partial, none)
	}
}

func TestTasksAndEventsComeFromTheReport(t *testing.T) {
	const (
		succeeded = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_SUCCEEDED
		failed    = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_FAILED
		stopped   = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_STOPPED
	)
	report := &heddlev1.Report{
		Started: timestamppb.New(time.UnixMilli(1000)), Stages: []*heddlev1.StageReport{{Tasks: 3}, {Tasks: 1}}, Causes: []string{"bad"},
		Attempts: []*heddlev1.TaskAttempt{
			{Task: 0, Number: 2, State: stopped, StartMillis: 25, DurationMillis: 10},
			{Task: 0, Number: 1, State: succeeded, StartMillis: 20, DurationMillis: 10},
			{Task: 0, Number: 0, State: failed, StartMillis: 1, DurationMillis: 9, Cause: 1},
			{Task: 1, State: failed, StartMillis: 2, DurationMillis: 38, Cause: 99},
			{Stage: 1, State: stopped, StartMillis: 31, DurationMillis: 19},
			{Task: 77, State: succeeded, StartMillis: 60},
		},
	}
	tasks, err := taskReports(report, nil, yarnpb.TaskType_MAP)
	var got []string
	for _, task := range tasks {
		got = append(got, fmt.Sprint(task.GetTaskState(), task.GetStartTime(), task.GetFinishTime(), task.GetDiagnostics()))
	}
	if want := []string{"SUCCEEDED 1001 1030 [bad]", "FAILED 1002 1040 []", "KILLED 0 0 []"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("the maps are %q, %v", got, err)
	}

	got = nil
	for _, event := range completionEvents(report, &yarnpb.GetCompletionEventsRequest{FromEventId: new(int32(1)), MaxEvents: new(int32(4))}) {
		id := event.GetAttemptId()
		got = append(got, fmt.Sprint(event.GetEventId(), id.GetTaskId().GetTaskType(), id.GetTaskId().GetId(), id.GetId(), event.GetStatus()))
	}
	if want := []string{"1 MAP 0 1 SUCCEEDED", "2 MAP 0 2 KILLED", "3 MAP 1 0 FAILED", "4 REDUCE 0 0 KILLED"}; !slices.Equal(got, want) {
		t.Errorf("the events are %q", got)
	}

	report.Stages[0].Tasks = 1 << 31
	if _, err := taskReports(report, nil, yarnpb.TaskType_MAP); err == nil {
		t.Error("two billion tasks are reported on")
	}
}
