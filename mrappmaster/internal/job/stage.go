package job

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

const defaultMaxAttempts = 4

// A stageGraph is a job's stages, each after its sources.
type stageGraph []*stage

// A stage is a set of like tasks.
type stage struct {
	index              uint32
	spec               *mrpb.Stage
	policy             *mrpb.Policy
	sources, consumers []*stage
	tasks              []*task
	queue              queue

	done      int // tasks with a result
	tolerated int // those of them that failed for good
	available int // those of them whose shuffle output can be read
	running   int // attempts

	// announced lists the shuffle outputs in the order they appeared. Feeds share
	// its memory, so entries are never changed, and some are out of date.
	announced []*mrpb.ShuffleOutput
	// lost holds finished tasks whose output is gone, until somebody needs it.
	lost []*task
	// digest sums the InputDigest terms of the tasks' latest outputs.
	digest      uint64
	outputBytes int64

	speculation speculation
	probe       probe
	short       bool // tasks that could run have no container
	shortSince  time.Duration
	stats       stats
	throughputs []throughput // by place in the history's nodes
}

// A stats counts a stage's attempts.
type stats struct {
	launched, succeeded, failed, stopped int
	byLocality                           [localities]int
	spent                                time.Duration
}

// A task is at any time queued, running, finished, or finished with its output
// lost. It keeps its result while a lost output is computed again, since the job
// may well end without it.
type task struct {
	stage *stage
	index uint32
	group *hostGroup

	queued     bool
	attempts   []*attempt // those that may still win
	started    uint32
	speculated bool

	result *result
	output *mrpb.ShuffleOutput
	// term is this task's share of the stage's digest, or zero if no work depends on it.
	term uint64
	// fetchedRecords is the most that any of its attempts has fetched.
	fetchedRecords int64

	failures   int // those that count against the policy
	nodeFaults int // failures of a node's disk or its reach to storage
	losses     int // losses of its container or its output
	failedOn   *node
	notBefore  time.Duration
	// larger says that its next attempt gets a larger container.
	larger, triedLarger bool
}

// An attempt is one run of a task.
type attempt struct {
	id      *mrpb.AttemptID
	task    *task
	worker  *worker
	started time.Duration
	// stopped attempts have been told to cancel, and can no longer win.
	stopped   bool
	stoppedAt time.Duration

	fraction   float64
	status     string
	fractionAt time.Duration
	advancedAt time.Duration

	phaseStartMillis []int64

	input inputState
}

// CheckPlan reports whether a job can run plan.
func CheckPlan(plan *mrpb.Plan) error {
	if n := len(plan.GetStages()); n > mrpb.MaxStages {
		return fmt.Errorf("the plan has %d stages, and the most is %d", n, mrpb.MaxStages)
	}
	for i, s := range plan.GetStages() {
		if len(s.GetSources()) == 0 && len(s.GetSplits()) != int(s.GetTasks()) {
			return fmt.Errorf("stage %q has %d tasks but %d splits", s.GetName(), s.GetTasks(), len(s.GetSplits()))
		}
		for n, index := range s.GetSources() {
			if int(index) >= i || slices.Contains(s.GetSources()[:n], index) {
				return fmt.Errorf("the sources of stage %q must be distinct, earlier stages", s.GetName())
			}
		}
	}
	return nil
}

func newGraph(plan *mrpb.Plan) (g stageGraph) {
	nextRequest := uint32(firstLocatedRequest)
	for i, spec := range plan.GetStages() {
		s := &stage{index: uint32(i), spec: spec, policy: spec.GetPolicy(), tasks: make([]*task, spec.GetTasks())}
		for _, index := range spec.GetSources() {
			source := g[index]
			s.sources, source.consumers = append(s.sources, source), append(source.consumers, s)
		}
		for n := range s.tasks {
			s.tasks[n] = &task{stage: s, index: uint32(n)}
		}
		nextRequest = s.queue.groupByHosts(s.tasks, nextRequest)
		g = append(g, s)
	}
	return g
}

func withoutSplits(plan *mrpb.Plan) *mrpb.Plan {
	bare := &mrpb.Plan{CompressShuffle: plan.GetCompressShuffle()}
	for _, s := range plan.GetStages() {
		// Cloning would copy the splits, which are most of a large job's memory.
		from, to := s.ProtoReflect(), new(mrpb.Stage)
		for field, value := range from.Range {
			to.ProtoReflect().Set(field, value)
		}
		to.Splits = nil
		bare.Stages = append(bare.Stages, to)
	}
	return bare
}

func (s *stage) unfinished() bool { return s.done < len(s.tasks) }

func (s *stage) shuffles() bool { return len(s.consumers) > 0 }

func (s *stage) maxAttempts() int { return int(cmp.Or(s.policy.GetMaxAttempts(), defaultMaxAttempts)) }

// inputComplete reports whether every output that the stage reads is available.
func (s *stage) inputComplete() bool {
	return !slices.ContainsFunc(s.sources, func(source *stage) bool { return source.available < len(source.tasks) })
}

// inputDigest is what an attempt reports if it has read the latest outputs.
func (s *stage) inputDigest() (sum uint64) {
	for _, source := range s.sources {
		sum += source.digest
	}
	return sum
}

// headroom is how many more attempts the running-task limit allows.
func (s *stage) headroom() int {
	if limit := int(s.policy.GetRunningLimit()); limit > 0 {
		return max(limit-s.running, 0)
	}
	return math.MaxInt
}

// mayStart lets a stage begin before its input is complete only in containers
// that the stages it waits for have no use for.
func (s *stage) mayStart() bool {
	early := slices.ContainsFunc(s.sources, func(source *stage) bool {
		return float64(source.done) < min(s.policy.GetSlowStart(), 1)*float64(len(source.tasks))
	})
	return !early && !s.waitsForQueued(new([mrpb.MaxStages]bool))
}

// waitsForQueued reports whether its input depends, directly or not, on a task that
// lacks a container. A deep graph has far more paths than stages, hence seen.
func (s *stage) waitsForQueued(seen *[mrpb.MaxStages]bool) bool {
	for _, source := range s.sources {
		if seen[source.index] || source.available == len(source.tasks) {
			continue
		}
		seen[source.index] = true
		if source.queue.size > 0 && source.headroom() > 0 || source.waitsForQueued(seen) {
			return true
		}
	}
	return false
}

func (t *task) String() string { return fmt.Sprintf("%s %d", t.stage.spec.GetName(), t.index) }

func (t *task) split() *mrpb.Split {
	if len(t.stage.sources) > 0 {
		return nil
	}
	return t.stage.spec.GetSplits()[t.index]
}

// wanted reports whether running the task would give something that is missing.
func (t *task) wanted() bool { return t.result == nil || t.stage.shuffles() && t.output == nil }

func (t *task) needsQueueing() bool { return t.wanted() && !t.queued && len(t.attempts) == 0 }

func (a *attempt) is(id *mrpb.AttemptID) bool { return sameAttempt(a.id, id) }

func sameAttempt(a, b *mrpb.AttemptID) bool {
	return a.GetStage() == b.GetStage() && a.GetTask() == b.GetTask() &&
		a.GetNumber() == b.GetNumber() && a.GetMasterAttempt() == b.GetMasterAttempt()
}

// task returns nil if id names none.
func (g stageGraph) task(id *mrpb.AttemptID) *task {
	if int(id.GetStage()) >= len(g) || int(id.GetTask()) >= len(g[id.GetStage()].tasks) {
		return nil
	}
	return g[id.GetStage()].tasks[id.GetTask()]
}
