package web

import (
	"cmp"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
)

const examplesOfFailure = 6

type failureGroup struct {
	Cause    string
	Count    int
	Examples []failedAttempt
}

type failedAttempt struct {
	Name      string
	Container uint64
}

// failuresOf groups failed attempts by cause, the commonest first.
func failuresOf(report *heddlev1.Report) []failureGroup {
	groups := make([]failureGroup, len(report.GetCauses()))
	for _, attempt := range report.GetAttempts() {
		if cause := int(attempt.GetCause()); cause > 0 && cause <= len(groups) {
			group := &groups[cause-1]
			group.Cause, group.Count = report.GetCauses()[cause-1], group.Count+1
			if group.Count <= examplesOfFailure {
				group.Examples = append(group.Examples, failedAttempt{attemptName(report, attempt), attempt.GetContainerId()})
			}
		}
	}
	slices.SortStableFunc(groups, func(a, b failureGroup) int { return b.Count - a.Count })
	return slices.DeleteFunc(groups, func(group failureGroup) bool { return group.Count == 0 })
}

type failedTask struct {
	Name, Input string
	// Container ran its last failed attempt, if the report has that.
	Container uint64
}

func failedTasksOf(report *heddlev1.Report) (tasks []failedTask) {
	type taskID struct{ stage, task uint32 }
	containers := map[taskID]uint64{}
	for _, a := range report.GetAttempts() {
		if a.GetCause() != 0 {
			containers[taskID{a.GetStage(), a.GetTask()}] = a.GetContainerId()
		}
	}
	for i, stage := range report.GetStages() {
		for _, failed := range stage.GetFailedTasks() {
			tasks = append(tasks, failedTask{taskName(stage, failed.GetTask()), failed.GetInput(), containers[taskID{uint32(i), failed.GetTask()}]})
		}
	}
	return tasks
}

type attemptStatus struct {
	*heddlev1.TaskAttempt
	Name string
}

// statusesOf lists the attempts that have set a status: those that run first, and then the longest.
func statusesOf(report *heddlev1.Report) (statuses []attemptStatus) {
	for _, a := range report.GetAttempts() {
		if a.GetStatus() != "" {
			statuses = append(statuses, attemptStatus{a, attemptName(report, a)})
		}
	}
	slices.SortStableFunc(statuses, func(a, b attemptStatus) int {
		return cmp.Or(cmp.Compare(min(a.GetState(), succeeded), min(b.GetState(), succeeded)),
			cmp.Compare(b.GetDurationMillis(), a.GetDurationMillis()))
	})
	return statuses
}
