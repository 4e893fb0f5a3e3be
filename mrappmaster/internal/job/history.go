package job

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
)

const (
	// historyBudget holds about a quarter of a million attempts.
	historyBudget = 8 << 20
	maxCauses     = 100
	// Ended attempts keep their status until the history has statusBudget bytes.
	statusBudget = historyBudget / 8
	// failedTasksBudget is for the inputs of the tasks that failed for good.
	failedTasksBudget = 512 << 10
	otherCauses       = "other causes, too many to list"
)

// A history is what the job remembers for its report.
type history struct {
	// ended is an encoded report of the ended attempts alone. As messages they
	// would take five times the memory. It is only ever appended to.
	ended   []byte
	omitted uint32
	nodes   []string
	places  map[string]uint32 // in nodes
	causes  []string
}

// An ending is how an attempt ended.
type ending struct {
	state      heddlev1.TaskAttemptState
	cause      string
	inputBytes int64
}

func failedBy(f failure) ending {
	return ending{state: heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_FAILED, cause: f.message}
}

func (h *history) remember(a *attempt, how ending, now time.Duration) {
	// Failures are few and matter most, so they may go a little over.
	if len(h.ended) > historyBudget && (how.cause == "" || len(h.ended) > historyBudget*5/4) {
		h.omitted++
		return
	}
	described := h.describe(a, how, now)
	if len(h.ended) > statusBudget {
		described.Status = ""
	}
	// Its only text has been decoded from a message, so it encodes.
	h.ended, _ = proto.MarshalOptions{}.MarshalAppend(h.ended, &heddlev1.Report{Attempts: []*heddlev1.TaskAttempt{described}})
}

func (h *history) describe(a *attempt, how ending, now time.Duration) *heddlev1.TaskAttempt {
	return &heddlev1.TaskAttempt{
		Stage: a.id.GetStage(), Task: a.id.GetTask(), Number: a.id.GetNumber(),
		Node: h.place(a.worker.node.ref.GetName()), ContainerId: a.worker.id, State: how.state,
		StartMillis: a.started.Milliseconds(), DurationMillis: now.Milliseconds() - a.started.Milliseconds(),
		PhaseStartMillis: a.phaseStartMillis, InputBytes: how.inputBytes, Cause: h.cause(how.cause), Status: a.status,
	}
}

func (h *history) place(node string) uint32 {
	place, known := h.places[node]
	if !known {
		place = uint32(len(h.nodes))
		h.places[node], h.nodes = place, append(h.nodes, node)
	}
	return place
}

func (h *history) cause(text string) uint32 {
	if text == "" {
		return 0
	}
	text = clip.Text(text, maxNoticeSize)
	if len(h.causes) >= maxCauses && !slices.Contains(h.causes, text) {
		text = otherCauses
	}
	if !slices.Contains(h.causes, text) {
		h.causes = append(h.causes, text)
	}
	return uint32(slices.Index(h.causes, text) + 1)
}

// Report is the job's detailed account, but for its start and settings. It is
// for sending: the ended attempts show only once it is encoded and decoded. The
// job changes nothing that it shares with it.
func (j *Job) Report() *heddlev1.Report {
	h := &j.history
	report := &heddlev1.Report{ElapsedMillis: j.now.Milliseconds(), OmittedAttempts: h.omitted, Causes: slices.Clip(h.causes)}
	room := failedTasksBudget
	for _, s := range j.stages {
		report.Stages = append(report.Stages, &heddlev1.StageReport{
			Name: s.spec.GetName(), Tasks: uint32(len(s.tasks)), Phases: j.workerPlan.Phases(s.index), Sources: s.spec.GetSources(),
			InputRecords: s.inputRecords(), FailedTasks: s.failedTasks(&room),
		})
	}
	for a := range j.workers.attempts {
		report.Attempts = append(report.Attempts, h.describe(a, ending{state: heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_RUNNING}, j.now))
	}
	report.Nodes = slices.Clip(h.nodes)
	report.ProtoReflect().SetUnknown(slices.Clip(h.ended))
	return report
}

func (s *stage) inputRecords() []int64 {
	if len(s.sources) == 0 {
		return nil
	}
	records := make([]int64, len(s.tasks))
	for i, t := range s.tasks {
		records[i] = t.fetchedRecords
		if t.result != nil && !t.result.tolerated {
			records[i] = t.result.inputRecords
		}
	}
	return records
}

// failedTasks lists the tasks that failed for good, for as long as there is room.
func (s *stage) failedTasks(room *int) (failed []*heddlev1.FailedTask) {
	const overhead, leastInput = 32, 256
	for _, t := range s.tasks {
		if len(failed) == s.tolerated || *room <= 0 {
			break
		}
		if t.result != nil && t.result.tolerated {
			// A task of very many files leaves room for the others, and for those of later stages.
			input := clip.Text(t.input(), max(*room/(s.tolerated-len(failed)+1), leastInput))
			failed = append(failed, &heddlev1.FailedTask{Task: t.index, Input: input})
			*room -= len(input) + overhead
		}
	}
	return failed
}

// input names all that a task reads.
func (t *task) input() string {
	if len(t.stage.sources) > 0 {
		return fmt.Sprint("partition ", t.index)
	}
	var parts []string
	for _, chunk := range t.split().GetChunks() {
		part := chunk.GetPath()
		if chunk.GetLength() < chunk.GetFileSize() {
			part += fmt.Sprintf(" (%d bytes from offset %d)", chunk.GetLength(), chunk.GetOffset())
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ", ")
}
