package runmaster

import (
	"math/big"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
)

const (
	stageName     = "command"
	statusCounter = "Exit status"

	maxReported = 20_000
	maxCauses   = 100
	maxNotices  = 20
	maxLine     = 500
)

// progress is the account of a run that its watchers see. It is safe for concurrent use.
type progress struct {
	plan  Plan
	began time.Time

	mu sync.Mutex
	// finished has a bit for each rank that has succeeded.
	finished *big.Int
	stage    *heddlev1.StageSummary
	notices  []string
	details  *heddlev1.Report
	nodes    map[string]uint32

	cpuMillis, peakMemory, failedStatus int64
}

func newProgress(plan Plan, finished *big.Int) *progress {
	p := &progress{
		plan: plan, began: time.Now(), finished: new(big.Int).Set(finished), nodes: map[string]uint32{},
		stage: &heddlev1.StageSummary{Name: stageName, Tasks: uint32(plan.Containers)},
	}
	for rank := range plan.Containers {
		p.stage.Done += uint32(finished.Bit(rank))
	}
	// The arguments are left out, since they may be secret.
	p.details = &heddlev1.Report{
		Started: timestamppb.New(p.began),
		// The pages name a task by its stage and number, and the messages call it "rank 3".
		Stages: []*heddlev1.StageReport{{Name: "rank", Tasks: uint32(plan.Containers), Phases: []string{"run"}}},
		Settings: []*heddlev1.Setting{
			{Name: "program", Value: plan.Command[0]}, {Name: "ports", Value: strconv.Itoa(plan.Ports)},
			{Name: "retries", Value: strconv.Itoa(plan.Retries)},
			{Name: "gang", Value: strconv.FormatBool(plan.Gang)}, {Name: "restart", Value: strconv.FormatBool(plan.Restart)},
		},
	}
	return p
}

func (p *progress) elapsedMillis() int64 { return time.Since(p.began).Milliseconds() }

// started notes a try at a rank, and returns what notes its end.
func (p *progress) started(rank, try int, container *heddlev1.Container) (ended func(*heddlev1.Exit)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	node := container.GetNode().GetName()
	if _, known := p.nodes[node]; !known {
		p.nodes[node] = uint32(len(p.details.Nodes))
		p.details.Nodes = append(p.details.Nodes, node)
	}
	attempt := &heddlev1.TaskAttempt{
		Task: uint32(rank), Number: uint32(try), Node: p.nodes[node], ContainerId: container.GetId(),
		State: heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_RUNNING, StartMillis: p.elapsedMillis(),
	}
	if len(p.details.Attempts) < maxReported {
		p.details.Attempts = append(p.details.Attempts, attempt)
	} else {
		p.details.OmittedAttempts++
	}
	p.stage.Attempts++
	p.stage.Running++
	return func(exit *heddlev1.Exit) { p.ended(attempt, exit) }
}

func (p *progress) ended(attempt *heddlev1.TaskAttempt, exit *heddlev1.Exit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stage.Running--
	p.cpuMillis, p.peakMemory = p.cpuMillis+exit.GetCpuMillis(), max(p.peakMemory, exit.GetPeakMemoryBytes())
	attempt.DurationMillis = p.elapsedMillis() - attempt.StartMillis
	switch {
	case succeeded(exit):
		attempt.State = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_SUCCEEDED
		if !p.plan.Restart {
			p.finished.SetBit(p.finished, int(attempt.Task), 1)
			p.stage.Done++
		}
	case endedByCluster(exit):
		attempt.State = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_STOPPED
		p.stage.StoppedAttempts++
	default:
		attempt.State = heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_FAILED
		p.stage.FailedAttempts++
		if causes := p.details.Causes; len(causes) < maxCauses && !slices.Contains(causes, exit.GetDiagnostics()) {
			p.details.Causes = append(p.details.Causes, exit.GetDiagnostics())
		}
		attempt.Cause = uint32(slices.Index(p.details.Causes, exit.GetDiagnostics()) + 1)
	}
}

// retrying tells the user of a try that another will follow. Its stderr has been shown already.
func (p *progress) retrying(end tryResult) {
	reason, _, _ := strings.Cut(end.String(), "; its stderr ends:")
	next := "; it will run again"
	if p.plan.Gang {
		next = "; the gang will run again"
	}
	p.warn(clip.Text(reason, maxLine) + next)
}

func (p *progress) warn(notice string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.notices = append(p.notices[max(len(p.notices)-maxNotices+1, 0):], notice)
}

// gaveUp notes the exit that fails the run. The first counts, and only if it was the command's doing.
func (p *progress) gaveUp(exit *heddlev1.Exit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failedStatus == 0 && !endedByCluster(exit) {
		p.failedStatus = int64(exit.GetCode())
	}
}

// FailedStatus returns the exit status of the copy that failed a run, if one did.
func FailedStatus(app *heddlev1.Application) (status int, known bool) {
	if app.GetFramework() != Framework || app.GetState() != heddlev1.ApplicationState_APPLICATION_STATE_FAILED {
		return 0, false
	}
	for _, counter := range app.GetSummary().GetCounters() {
		if counter.GetName() == statusCounter {
			return int(counter.GetValue()), true
		}
	}
	return 0, false
}

// reset forgets the successes of a gang that is to run again.
func (p *progress) reset() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.finished, p.stage.Done = new(big.Int), 0
}

func (p *progress) summary() *heddlev1.Summary {
	p.mu.Lock()
	defer p.mu.Unlock()
	stage := proto.CloneOf(p.stage)
	stage.Progress = float64(stage.Done) / float64(stage.Tasks)
	summary := &heddlev1.Summary{
		Progress: stage.Progress, Stages: []*heddlev1.StageSummary{stage}, Notices: slices.Clone(p.notices),
		Counters: []*heddlev1.Counter{
			{Group: "Containers", Name: "CPU milliseconds", Value: p.cpuMillis},
			{Group: "Containers", Name: "Peak memory bytes", Value: p.peakMemory},
		},
	}
	if p.failedStatus != 0 {
		summary.Counters = append(summary.Counters, &heddlev1.Counter{Group: "Containers", Name: statusCounter, Value: p.failedStatus})
	}
	return summary
}

func (p *progress) report() *heddlev1.Report {
	p.mu.Lock()
	defer p.mu.Unlock()
	report := proto.CloneOf(p.details)
	report.ElapsedMillis = p.elapsedMillis()
	for _, attempt := range report.Attempts {
		if attempt.State == heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_RUNNING {
			attempt.DurationMillis = report.ElapsedMillis - attempt.StartMillis
		}
	}
	return report
}

func (p *progress) finishedRanks() []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.finished.Bytes()
}
