package job

import (
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

const (
	// TickInterval is the longest that the owner should leave between ticks.
	TickInterval = 100 * time.Millisecond
	// maxStep is the most that one tick adds to the job's clock. A longer gap
	// means that this process was suspended, which must not count towards any timeout.
	maxStep = time.Second
)

// Config is what a job starts from.
type Config struct {
	// Attempt is the number of this ApplicationMaster.
	Attempt uint32
	// Plan must have passed [CheckPlan].
	Plan *mrpb.Plan
	// Container is the size of one worker.
	Container *heddlev1.Resources
	Welcome   *heddlev1.MasterWelcome
	// MaxBadRecords is how many records all tasks together may reject.
	MaxBadRecords uint32
	// Finished is the journal of earlier ApplicationMasters, oldest first.
	Finished []*mrpb.FinishedTask
}

// Effects are what a job wants done.
type Effects struct {
	// Start lists the containers to start a worker in.
	Start []*heddlev1.Grant
	// Release lists the containers to disconnect and give back.
	Release []uint64
	Orders  []Order
	// Demand is nil if the last one stands.
	Demand *Demand
	// Finished is for the journal.
	Finished []*mrpb.FinishedTask
	// Outcome is set once, when the job has nothing left to run.
	Outcome *Outcome
}

// An Order is a message for the worker in a container.
type Order struct {
	Container uint64
	Message   *mrpb.WorkerOrder
}

// An Outcome is how a job's tasks ended: with winners to commit, or a failure.
type Outcome struct {
	Outputs []*mrpb.OutputFiles
	Failure string
	Summary *heddlev1.Summary
}

// A Job is the state of one job under one ApplicationMaster.
type Job struct {
	attempt     uint32
	workerPlan  *mrpb.Plan
	scratchFree int64

	lastTick time.Time
	now      time.Duration // time for which this job has run, suspensions aside
	checkAt  time.Duration

	stages     stageGraph
	workers    pool
	nodes      nodeSet
	sizes      sizes
	demand     demand
	allowance  *heddlev1.Resources
	badRecords badRecords
	counters   counters
	notices    notices
	history    history
	usage      usage

	over    bool
	effects Effects
}

// New returns a job with all the finished work that is still of use.
func New(config Config) *Job {
	j := &Job{
		attempt:     config.Attempt,
		workerPlan:  withoutSplits(config.Plan),
		scratchFree: config.Welcome.GetClusterScratchFreeBytes(),
		stages:      newGraph(config.Plan),
		workers:     pool{byContainer: map[uint64]*worker{}},
		nodes:       nodeSet{clusterSize: int(config.Welcome.GetClusterNodes())},
		sizes:       sizes{usual: config.Container, larger: largerSize(config.Container, config.Welcome)},
		badRecords:  badRecords{allowed: int64(config.MaxBadRecords)},
		notices:     notices{told: map[string]bool{}},
		history:     history{places: map[string]uint32{}},
	}
	for _, ref := range config.Welcome.GetNodes() {
		j.register(ref)
	}
	for _, notice := range config.Plan.GetNotices() {
		j.notices.add(notice)
	}
	j.restore(config.Finished)
	for _, s := range j.stages {
		for _, t := range s.tasks {
			if t.result == nil {
				s.queue.push(t)
			}
		}
	}
	return j
}

// Tick tells the job the time.
func (j *Job) Tick(now time.Time) {
	if !j.lastTick.IsZero() {
		step := min(max(now.Sub(j.lastTick), 0), maxStep)
		j.now += step
		if len(j.workers.all) == 0 && !j.over {
			j.usage.starved += step
		}
	}
	j.lastTick = now
}

// Decide returns what follows from all that has happened since it was last called.
func (j *Job) Decide() Effects {
	if !j.over && j.now >= j.checkAt {
		j.checkAt = j.now + TickInterval
		j.checkTimers()
	}
	if err := j.badRecords.check(); err != nil && !j.over {
		j.fail(err.Error())
	}
	if !j.over && !slices.ContainsFunc(j.stages, (*stage).unfinished) {
		j.succeed()
	}
	if !j.over {
		j.stages.recomputeLost(j.now)
		j.honourAllowance()
		j.assign()
		for a := range j.workers.attempts {
			j.effects.Orders = append(j.effects.Orders, a.feed(j.now)...)
		}
		j.preemptWaiting()
		for _, w := range j.workers.unneeded(j.stages, j.now) {
			j.release(w)
		}
	}
	var requests []request
	if !j.over && j.now >= j.workers.launches.pausedUntil {
		requests = j.workers.subtractSpare(j.stages.requests(j.now))
	}
	j.effects.Demand = j.demand.update(requests, j.nodes.avoidedNames(j.now), j.sizes)
	effects := j.effects
	j.effects = Effects{}
	return effects
}

// checkTimers does what depends on the passing of time alone.
func (j *Job) checkTimers() {
	j.checkWorkers()
	j.sizes.fallBack(j.stages, &j.workers, &j.notices, j.now)
	j.notices.publishDue(j.now)
	for _, s := range j.stages {
		s.queue.wake(j.now)
		s.speculation.findStragglers(s, j.workers.attempts, j.nodes.clusterSize, j.now)
	}
}

func (j *Job) succeed() {
	outcome := new(Outcome)
	j.notices.noteBadRecords(j.badRecords)
	for _, s := range j.stages {
		j.notices.noteTolerated(s)
		if s.spec.GetOutput() == "" {
			continue
		}
		i := slices.IndexFunc(outcome.Outputs, func(o *mrpb.OutputFiles) bool { return o.GetOutput() == s.spec.GetOutput() })
		if i < 0 {
			i = len(outcome.Outputs)
			outcome.Outputs = append(outcome.Outputs, &mrpb.OutputFiles{Output: s.spec.GetOutput()})
		}
		for _, t := range s.tasks {
			outcome.Outputs[i].Files = append(outcome.Outputs[i].Files, t.result.files...)
		}
	}
	j.end(outcome)
}

func (j *Job) fail(diagnostics string) { j.end(&Outcome{Failure: diagnostics}) }

func (j *Job) end(outcome *Outcome) {
	if j.over {
		return
	}
	j.over = true
	for _, w := range slices.Clone(j.workers.all) {
		j.evict(w)
	}
	j.notices.publishAll()
	outcome.Summary = j.Summary()
	j.effects.Outcome = outcome
}

func (j *Job) send(w *worker, message *mrpb.WorkerOrder) {
	j.effects.Orders = append(j.effects.Orders, Order{w.id, message})
}
