//go:build simulation

package simulation

import (
	"fmt"
	"time"

	"github.com/heddle/heddle/internal/mr/mrpb"
	cluster "github.com/heddle/heddle/resourcemanager/simulation"
)

const (
	reportInterval = 500 * time.Millisecond
	doom           = "this task can never succeed"
)

type modelWorker struct {
	*cluster.Process
	job     *modelJob
	link    *link
	plan    *mrpb.Plan
	running *modelAttempt
}

type modelAttempt struct {
	id          *mrpb.AttemptID
	data        *data
	lacking     int
	offered     []*mrpb.ShuffleOutput
	taken       map[taskKey]bool
	inputDigest uint64
}

func keyOf(id *mrpb.AttemptID) taskKey { return taskKey{id.GetStage(), id.GetTask()} }

func startWorker(m *modelMaster, process *cluster.Process) {
	w := &modelWorker{Process: process, job: m.job}
	w.link = &link{master: m, worker: w, up: pipe{to: m.Process}, down: pipe{to: process}}
	connect := func() {
		m.links[process.Container().GetId()] = w.link
		w.link.report(&mrpb.WorkerReport{Report: &mrpb.WorkerReport_HelloFromContainer{HelloFromContainer: process.Container().GetId()}})
		w.OnExit(func() {
			if w.job.chance(70) { // A machine that dies closes no connection.
				w.link.tellMaster()
			}
		})
	}
	if m.open {
		connect()
	} else {
		m.atTheDoor = append(m.atTheDoor, func() { w.After(0, connect) })
	}
}

func (w *modelWorker) obey(order *mrpb.WorkerOrder) {
	a := w.running
	switch {
	case order.GetPlan() != nil:
		w.plan = order.GetPlan()
	case order.GetRun() != nil && a != nil:
		w.job.Failf("a worker was given %s while it runs %s", order.GetRun().GetAttempt().Name(), a.id.Name())
	case order.GetRun() != nil:
		w.begin(order.GetRun())
	case a == nil:
	case order.GetCancel() == a.id:
		w.fail(mrpb.Blame_BLAME_CANCELLED, "cancelled")
	case order.GetFeed().GetAttempt() == a.id && a.lacking > 0:
		a.offered = append(a.offered, order.GetFeed().GetOutputs()...)
		w.fetch()
	}
}

func (w *modelWorker) begin(run *mrpb.Run) {
	a := &modelAttempt{
		id: run.GetAttempt(), data: &data{stage: run.GetAttempt().GetStage(), lineage: map[taskKey]uint64{}}, taken: map[taskKey]bool{},
	}
	w.running = a
	w.job.Logf("%s: container %d runs %s", w.job.name, w.Container().GetId(), a.id.Name())
	for _, source := range w.plan.GetStages()[a.id.GetStage()].GetSources() {
		a.lacking += int(w.plan.GetStages()[source].GetTasks())
	}
	if a.lacking == 0 {
		a.data.plan = run.GetSplit().GetChunks()[0].GetOffset()
		w.compute()
	}
	w.later(reportInterval, w.tick)
}

// later calls f unless the attempt has ended by then.
func (w *modelWorker) later(d time.Duration, f func()) {
	a := w.running
	w.After(d, func() {
		if w.running == a {
			f()
		}
	})
}

func (w *modelWorker) tick() {
	a := w.running
	if a.lacking > 0 {
		w.fetch()
	}
	w.link.report(&mrpb.WorkerReport{
		Report: &mrpb.WorkerReport_Progress{Progress: &mrpb.Progress{Attempt: a.id, Advanced: a.lacking == 0, Starved: a.lacking > 0}},
	})
	w.later(reportInterval, w.tick)
}

// fetch tries the latest output offered of each task that has not been read.
func (w *modelWorker) fetch() {
	a := w.running
	latest := map[taskKey]*mrpb.ShuffleOutput{}
	for _, output := range a.offered {
		latest[keyOf(output.GetAttempt())] = output
	}
	offered := a.offered
	a.offered = nil
	for _, output := range offered {
		key := keyOf(output.GetAttempt())
		if a.taken[key] || latest[key] != output {
			continue
		}
		if output.GetFile() != "" {
			file, kept := w.job.shuffle[output.Branch(w.plan, a.id.GetStage()).GetFile()], output.GetNode() == ""
			if problem := w.problem(file, kept); problem != mrpb.FetchProblem_FETCH_PROBLEM_UNSPECIFIED {
				a.offered = append(a.offered, output)
				w.link.report(&mrpb.WorkerReport{Report: &mrpb.WorkerReport_FetchFailure{
					FetchFailure: &mrpb.FetchFailure{Attempt: a.id, Source: output.GetAttempt(), Problem: problem, Checkpoint: kept},
				}})
				continue
			}
			a.data.absorb(file.data)
		}
		a.taken[key] = true
		a.lacking--
		a.inputDigest += mrpb.InputDigest(key.stage, key.task, output.GetDigest())
	}
	if a.lacking > 0 {
		return
	}
	// Though its result were undone, the task might fail on such input.
	if a.data.mixed {
		w.job.Failf("%s: %s was fed from different runs of one task", w.job.name, a.id.Name())
	}
	w.compute()
}

func (w *modelWorker) problem(file *shuffleFile, kept bool) mrpb.FetchProblem {
	damage := &file.damage[0]
	switch {
	case kept && !w.plan.GetStages()[file.stage].GetCheckpoint():
		w.job.Failf("%s was told to read a checkpoint that stage %d does not have", w.running.id.Name(), file.stage)
	case kept:
		w.job.seen["a checkpoint was read"]++
		damage = &file.damage[1]
	case !w.job.Serves(file.node) || !w.job.Reachable(file.node):
		return mrpb.FetchProblem_FETCH_PROBLEM_UNREACHABLE
	}
	if w.job.fault(2) {
		*damage = []mrpb.FetchProblem{mrpb.FetchProblem_FETCH_PROBLEM_MISSING, mrpb.FetchProblem_FETCH_PROBLEM_CHECKSUM}[w.job.Rand().IntN(2)]
	}
	return *damage
}

func (w *modelWorker) compute() {
	duration := w.job.upTo(time.Second)
	if w.job.chance(4) {
		duration = w.job.upTo(10 * time.Second)
	}
	w.later(duration, w.end)
}

func (w *modelWorker) end() {
	j, key := w.job, keyOf(w.running.id)
	switch {
	case j.dooms(key):
		w.fail(mrpb.Blame_BLAME_TASK, doom)
	case j.flaky && j.failures[key]+1 < j.policy.GetMaxAttempts() && j.chance(30):
		j.failures[key]++
		switch {
		case j.chance(30) && w.Container().GetResources().GetMemoryBytes() == containerSize.GetMemoryBytes():
			w.RunOutOfMemory()
		case j.chance(30):
			w.Exit(2)
		default:
			w.fail(mrpb.Blame_BLAME_TASK, "bad luck")
		}
	case j.fault(2):
		w.fail(mrpb.Blame_BLAME_NODE, "no space left on device")
	default:
		w.succeed()
	}
}

func (w *modelWorker) succeed() {
	j, a := w.job, w.running
	key := keyOf(a.id)
	var value uint64
	for task, input := range a.data.lineage {
		value += mrpb.InputDigest(task.stage, task.task, input)
	}
	if j.random {
		value = j.Rand().Uint64()
	}
	value = mrpb.InputDigest(key.stage, key.task, value+uint64(a.data.plan))
	a.data.lineage[key] = value
	success, name := &mrpb.Success{InputDigest: a.inputDigest}, a.id.Name()
	if j.sabotage == blindDigests || j.sabotage == blindInnerDigests && len(j.shape[key.stage].sources) > 0 {
		value = 1
	}
	var branches []*mrpb.Branch
	for _, reader := range w.plan.Readers(key.stage) {
		branch := &mrpb.Branch{File: fmt.Sprint(name, "-for-", reader), Digest: value}
		j.shuffle[branch.GetFile()], branches = &shuffleFile{data: a.data, node: w.Container().GetNode()}, append(branches, branch)
	}
	if len(branches) > 0 {
		success.ShuffleOutput = mrpb.NewShuffleOutput(branches)
	}
	switch {
	case !j.shape[key.stage].saved:
	case j.staging == nil:
		w.fail(mrpb.Blame_BLAME_JOB, "the output is not open for writing")
		return
	default:
		j.staging.files[name] = a.data
		success.Files = []*mrpb.PendingFile{{Name: fmt.Appendf(nil, "%d/part-%d", key.stage, key.task), Handle: []byte(name)}}
	}
	w.answer(&mrpb.Result{Outcome: &mrpb.Result_Success{Success: success}})
}

func (w *modelWorker) fail(blame mrpb.Blame, message string) {
	w.answer(&mrpb.Result{Outcome: &mrpb.Result_Failure{Failure: &mrpb.Failure{Blame: blame, Message: message}}})
}

func (w *modelWorker) answer(result *mrpb.Result) {
	result.Attempt, w.running = w.running.id, nil
	w.link.report(&mrpb.WorkerReport{Report: &mrpb.WorkerReport_Result{Result: result}})
}
