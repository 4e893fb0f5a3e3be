package yarnhistory

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/hadoop/yarn"
)

// These keep a report within its 12 MiB.
const (
	maxAttempts    = 100_000
	maxFailedTasks = 10_000
	maxCauses      = 250
	longestCause   = 8 << 10
	longestNotice  = 500
	maxNodes       = 5000
	longestNode    = 260
)

// The positions of a job's stages.
const maps, reduces = 0, 1

const (
	succeeded = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_SUCCEEDED
	failed    = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_FAILED
	stopped   = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_STOPPED
)

type taskID struct{ stage, task uint32 }

type attemptID struct {
	taskID
	number uint32
}

// A job is what a history has told so far.
type job struct {
	launched, ended int64
	succeeded       bool
	stages          [2]*heddlev1.StageSummary
	finished        map[taskID]bool
	failedTasks     []taskID
	// counters are those of the finished tasks until the job succeeds, since only then does the history have totals.
	counters counterSum

	// Until the end, the attempts' starts are Unix times.
	report        *heddlev1.Report
	attempts      map[attemptID]*heddlev1.TaskAttempt
	nodes, causes map[string]uint32
}

func newJob() *job {
	return &job{
		stages:   [2]*heddlev1.StageSummary{{Name: "map"}, {Name: "reduce", Sources: []uint32{maps}}},
		finished: map[taskID]bool{}, report: new(heddlev1.Report),
		attempts: map[attemptID]*heddlev1.TaskAttempt{}, nodes: map[string]uint32{}, causes: map[string]uint32{},
	}
}

func (j *job) add(kind string, e *event) error {
	switch kind {
	case "JOB_INITED":
		j.launched, j.stages[maps].Tasks, j.stages[reduces].Tasks = e.LaunchTime, e.TotalMaps, e.TotalReduces
	case "JOB_FINISHED":
		j.ended, j.succeeded, j.counters = e.FinishTime, true, counterSum{}
		j.counters.add(e.TotalCounters)
	case "JOB_FAILED", "JOB_KILLED", "JOB_ERROR":
		j.ended = e.FinishTime
	case "TASK_FINISHED", "TASK_FAILED":
		id, err := j.parseID(e.TaskID + "_0")
		if err != nil {
			return err
		}
		j.endTask(id.taskID, kind == "TASK_FINISHED", e)
	default:
		if stage, change, _ := strings.Cut(kind, "_ATTEMPT_"); stage == "MAP" || stage == "REDUCE" {
			id, err := j.parseID(e.AttemptID)
			if err != nil {
				return err
			}
			j.changeAttempt(id, change, e)
		}
	}
	return nil
}

// parseID reads such an id as attempt_1767225600000_0007_m_000012_0.
func (j *job) parseID(text string) (attemptID, error) {
	if parts := strings.SplitN(text, "_", 6); len(parts) == 6 {
		stage := slices.Index([]string{maps: "m", reduces: "r"}, parts[3])
		task, taskErr := strconv.ParseUint(parts[4], 10, 31)
		number, numberErr := strconv.ParseUint(parts[5], 10, 31)
		if stage >= 0 && taskErr == nil && numberErr == nil && uint32(task) < j.stages[stage].GetTasks() {
			return attemptID{taskID{uint32(stage), uint32(task)}, uint32(number)}, nil
		}
	}
	return attemptID{}, fmt.Errorf("%.80q is of none of the job's tasks", text)
}

// endTask counts a map once, though it finishes again if its output is lost.
func (j *job) endTask(id taskID, finished bool, e *event) {
	switch {
	case finished && !j.finished[id]:
		j.finished[id] = true
		j.stages[id.stage].Done++
		j.counters.add(e.Counters)
	case !finished && e.Status == "FAILED":
		j.failedTasks = append(j.failedTasks, id)
	}
}

func (j *job) changeAttempt(id attemptID, change string, e *event) {
	stage, attempt := j.stages[id.stage], j.attempts[id]
	state := succeeded
	switch change {
	case "STARTED":
		stage.Attempts++
		j.startAttempt(id, e)
		return
	case "FAILED":
		stage.FailedAttempts++
		state = failed
	case "KILLED":
		stage.StoppedAttempts++
		state = stopped
	}
	if attempt == nil {
		return
	}
	attempt.State, attempt.DurationMillis = state, max(e.FinishTime-attempt.GetStartMillis(), 0)
	if e.Port > 0 {
		attempt.Node = j.node(net.JoinHostPort(e.Hostname, strconv.Itoa(e.Port)))
	}
	switch {
	case state == failed:
		attempt.Cause = j.cause(e.Error)
	case state == succeeded && id.stage == reduces:
		setPhases(attempt, e.ShuffleFinishTime, e.SortFinishTime)
		attempt.InputBytes = e.Counters.value(taskCounters, "REDUCE_SHUFFLE_BYTES")
	case state == succeeded:
		if j.stages[reduces].GetTasks() > 0 {
			setPhases(attempt, e.MapFinishTime)
		}
		attempt.InputBytes = e.Counters.value(inputCounters, "BYTES_READ")
	}
}

// startAttempt takes the attempt for stopped until the history says otherwise, since the job has ended.
func (j *job) startAttempt(id attemptID, e *event) {
	if len(j.report.GetAttempts()) == maxAttempts {
		j.report.OmittedAttempts++
		return
	}
	// An attempt that never had a container has a negative number for it.
	container, _ := strconv.ParseUint(e.ContainerID[strings.LastIndexByte(e.ContainerID, '_')+1:], 10, 64)
	attempt := &heddlev1.TaskAttempt{
		Stage: id.stage, Task: id.task, Number: id.number, Node: j.node(e.TrackerName), ContainerId: container,
		State: stopped, StartMillis: cmp.Or(e.StartTime, j.launched),
	}
	j.attempts[id], j.report.Attempts = attempt, append(j.report.Attempts, attempt)
}

func setPhases(attempt *heddlev1.TaskAttempt, starts ...int64) {
	attempt.PhaseStartMillis = nil
	for _, start := range starts {
		attempt.PhaseStartMillis = append(attempt.PhaseStartMillis, min(max(start-attempt.GetStartMillis(), 0), attempt.GetDurationMillis()))
	}
}

func (j *job) node(name string) uint32 {
	return position(&j.report.Nodes, j.nodes, clip.Text(name, longestNode), maxNodes, "others")
}

func (j *job) cause(text string) uint32 {
	text = cmp.Or(clip.Text(strings.TrimSpace(text), longestCause), "no reason was given")
	return 1 + position(&j.report.Causes, j.causes, text, maxCauses, "too many causes to keep: see the container's logs")
}

// position finds text in a list, or adds it. Once the list is full, rest stands for any new text.
func position(list *[]string, known map[string]uint32, text string, limit int, rest string) uint32 {
	if _, found := known[text]; !found && len(*list) >= limit {
		text = rest
	}
	if _, found := known[text]; !found {
		known[text] = uint32(len(*list))
		*list = append(*list, text)
	}
	return known[text]
}

func (j *job) result() (*heddlev1.Summary, *heddlev1.Report) {
	report, began, ended := j.report, cmp.Or(j.launched, j.ended), j.ended
	for _, attempt := range report.GetAttempts() {
		// An earlier master may have run it, and a job that fails ends before its last attempts are stopped.
		began, ended = min(began, attempt.GetStartMillis()), max(ended, attempt.GetStartMillis()+attempt.GetDurationMillis())
	}
	for _, attempt := range report.GetAttempts() {
		attempt.StartMillis -= began
	}
	report.Started, report.ElapsedMillis = timestamppb.New(time.UnixMilli(began)), max(ended-began, 0)
	report.Stages = []*heddlev1.StageReport{{Name: "map", Tasks: j.stages[maps].GetTasks(), Phases: []string{"map"}}}
	summary := &heddlev1.Summary{Stages: j.stages[:1]}
	if tasks := j.stages[reduces].GetTasks(); tasks > 0 {
		report.Stages[maps].Phases = []string{"map", "sort"}
		report.Stages = append(report.Stages,
			&heddlev1.StageReport{Name: "reduce", Tasks: tasks, Phases: []string{"copy", "sort", "reduce"}, Sources: []uint32{maps}})
		summary.Stages = j.stages[:]
	}
	j.tolerate(report.GetStages())
	for _, stage := range summary.GetStages() {
		stage.Progress = min(float64(stage.GetDone())/float64(max(stage.GetTasks(), 1)), 1)
		if j.succeeded {
			stage.Progress = 1
		} else {
			j.counters.addFailures(stage)
		}
		summary.Progress += stage.GetProgress() / float64(len(summary.GetStages()))
	}
	summary.Counters = j.counters.list
	summary.Notices = j.failureNotices()
	if j.counters.partial {
		summary.Notices = append(summary.Notices, yarn.CountersLeftOut)
	}
	return summary, report
}

// failureNotices says why a failed job's last failed task did so. MapReduce's own diagnostics only name the task.
func (j *job) failureNotices() []string {
	if j.succeeded || len(j.failedTasks) == 0 {
		return nil
	}
	id := j.failedTasks[len(j.failedTasks)-1]
	for _, a := range slices.Backward(j.report.GetAttempts()) {
		if (taskID{a.GetStage(), a.GetTask()}) == id && a.GetState() == failed {
			cause, _, _ := strings.Cut(j.report.GetCauses()[a.GetCause()-1], "\n")
			return []string{fmt.Sprintf("%s %d failed on its last attempt, in container %d: %s",
				j.stages[id.stage].GetName(), id.task, a.GetContainerId(), clip.Text(cause, longestNotice))}
		}
	}
	return nil
}

// tolerate counts as done the tasks that a job has succeeded without.
func (j *job) tolerate(stages []*heddlev1.StageReport) {
	for i, id := range j.failedTasks {
		if !j.succeeded || int(id.stage) >= len(stages) {
			continue
		}
		j.stages[id.stage].FailedTasks++
		if !j.finished[id] {
			j.stages[id.stage].Done++
		}
		if i < maxFailedTasks {
			stages[id.stage].FailedTasks = append(stages[id.stage].FailedTasks, &heddlev1.FailedTask{Task: id.task})
		}
	}
}
