package job

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

// A result is what is kept of a task's winning attempt.
//
// Every result was computed from the latest outputs of its stage's sources:
// accept refuses any other, and invalidates those that a new output has made stale. So
// once all tasks have a result, together they are what a run without failures
// could have given, even if no task ever gives the same output twice.
type result struct {
	node      *node // nil if it is lost or holds nothing
	tolerated bool
	files     []*mrpb.PendingFile
	counts    []count
	size      int64

	badRecords         int64
	inputRecords       int64
	heaviestKey        []byte
	heaviestKeyRecords int64
}

func (j *Job) succeeded(a *attempt, success *mrpb.Success) {
	t, n := a.task, a.worker.node
	s := t.stage
	if !s.readLatest(success) {
		j.abandon(a)
		j.countLoss(t, n, "its input was replaced while it ran")
		return
	}
	j.detach(a, ending{state: heddlev1.TaskAttemptState_TASK_ATTEMPT_STATE_SUCCEEDED, inputBytes: s.measure(a, success, &j.history, j.now)})
	s.stats.succeeded++
	s.speculation.observe(a, j.now)
	s.probe = probe{}
	n.failures = 0
	if t.failures+t.nodeFaults > 0 {
		j.notices.publishAll()
	}
	j.record(t, &mrpb.FinishedTask{Attempt: a.id, Success: success, Node: n.ref.GetName(), Incarnation: n.ref.GetIncarnation()})
	j.notices.noteScratch(s, j.scratchFree)
}

func (s *stage) readLatest(success *mrpb.Success) bool {
	return len(s.sources) == 0 || success.GetInputDigest() == s.inputDigest()
}

func (j *Job) record(t *task, finished *mrpb.FinishedTask) {
	j.accept(t, finished)
	j.cancelAll(t)
	j.effects.Finished = append(j.effects.Finished, finished)
}

// restore takes over the results in a journal that agree with each other.
func (j *Job) restore(journal []*mrpb.FinishedTask) {
	latest := map[*task]*mrpb.FinishedTask{}
	for _, finished := range journal {
		latest[j.stages.task(finished.GetAttempt())] = finished
	}
	kept := 0
	for _, s := range j.stages {
		for _, t := range s.tasks {
			if finished := latest[t]; finished != nil && (finished.GetSuccess() == nil || s.readLatest(finished.GetSuccess())) {
				j.accept(t, finished)
				kept++
			}
		}
	}
	if j.attempt > 1 {
		j.notices.add(fmt.Sprintf("ApplicationMaster %d took over, and found %d tasks finished", j.attempt, kept))
	}
}

// accept makes an attempt its task's winner.
func (j *Job) accept(t *task, finished *mrpb.FinishedTask) {
	s, success := t.stage, finished.GetSuccess()
	j.invalidate(t)
	t.result = &result{
		tolerated: success == nil, files: success.GetFiles(), size: success.GetShuffleOutput().GetSize(),
		counts: j.counters.add(success.GetCounters()), badRecords: success.GetBadRecords(),
		inputRecords: success.GetInputRecords(), heaviestKey: success.GetHeaviestKey(), heaviestKeyRecords: success.GetHeaviestKeyRecords(),
	}
	j.badRecords.count += t.result.badRecords
	s.done++
	s.outputBytes += t.result.size
	if t.result.tolerated {
		s.tolerated++
	}
	for _, notice := range success.GetNotices() {
		j.notices.add(notice)
	}
	if !s.shuffles() {
		return
	}
	output := success.GetShuffleOutput()
	if output.GetFile() == "" {
		output = nil
	} else {
		t.result.node = j.nodes.live(finished.GetNode(), finished.GetIncarnation())
	}
	if output == nil || t.result.node != nil || s.spec.GetCheckpoint() {
		t.announce(finished.GetAttempt(), output)
	} else {
		s.lost = append(s.lost, t)
	}
	before := t.term
	t.setTerm(mrpb.InputDigest(s.index, t.index, output.GetDigest()))
	if before != 0 && before != t.term {
		j.invalidateDownstream(t)
	}
}

func (t *task) setTerm(term uint64) {
	t.stage.digest += term - t.term
	t.term = term
}

// invalidate drops a task's result, if it has one.
func (j *Job) invalidate(t *task) {
	if t.result == nil {
		return
	}
	s := t.stage
	t.withdraw()
	j.counters.subtract(t.result.counts)
	j.badRecords.count -= t.result.badRecords
	s.done--
	s.outputBytes -= t.result.size
	if t.result.tolerated {
		s.tolerated--
	}
	t.result = nil
}

// invalidateDownstream undoes all work that may depend on an earlier output of source, directly
// or not. Were it to wait for each stage's rerun to differ, a task where two
// branches meet could see the old output through one and the new through the other.
func (j *Job) invalidateDownstream(source *task) {
	affected, reached := false, make([]bool, len(j.stages))
	reached[source.stage.index] = true
	for _, s := range j.stages[source.stage.index+1:] {
		if !slices.ContainsFunc(s.sources, func(from *stage) bool { return reached[from.index] }) {
			continue
		}
		reached[s.index] = true
		for _, t := range s.tasks {
			if t.result != nil && t.result.tolerated {
				continue
			}
			affected = affected || t.result != nil || len(t.attempts) > 0
			j.invalidate(t)
			j.cancelAll(t)
			t.requeue(j.now)
			t.setTerm(0)
		}
	}
	if affected {
		j.notices.add(fmt.Sprintf("a %s task gave different output when it ran again, so the tasks that read it run again too",
			source.stage.spec.GetName()))
	}
}

// announce offers a file, or nil for no records, to the task's consumers. They
// read the checkpoint of one that has no node.
func (t *task) announce(id *mrpb.AttemptID, file *mrpb.ShuffleOutput) {
	t.withdraw()
	t.output = &mrpb.ShuffleOutput{
		Attempt: id, File: file.GetFile(), Size: file.GetSize(), Digest: file.GetDigest(), Branches: file.GetBranches(),
	}
	if n := t.result.node; n != nil {
		t.output.Node, t.output.Address = n.ref.GetName(), n.ref.GetAddress()
	}
	t.stage.available++
	t.stage.announced = append(t.stage.announced, t.output)
}

func (t *task) withdraw() {
	if t.output != nil {
		t.output = nil
		t.stage.available--
	}
}

// loseOutput gives up the copy that is being read: the node's, and then the checkpoint.
func (t *task) loseOutput() {
	fallBack := t.result.node != nil && t.stage.spec.GetCheckpoint()
	t.result.node = nil
	if fallBack {
		t.announce(t.output.GetAttempt(), t.output)
		return
	}
	t.withdraw()
	t.stage.lost = append(t.stage.lost, t)
}

func (g stageGraph) outputsOn(n *node) iter.Seq[*task] {
	return func(yield func(*task) bool) {
		for _, s := range g {
			for _, t := range s.tasks {
				if t.output != nil && t.result.node == n && !yield(t) {
					return
				}
			}
		}
	}
}

// loseOutputsOn counts the outputs that are gone for good.
func (g stageGraph) loseOutputsOn(n *node) (count int) {
	for t := range g.outputsOn(n) {
		t.loseOutput()
		if t.output == nil {
			count++
		}
	}
	return count
}

// recomputeLost queues the tasks whose lost output somebody has yet to read. It
// works backwards, since that may call for lost outputs of their own sources.
func (g stageGraph) recomputeLost(now time.Duration) {
	hasWork := func(s *stage) bool { return s.running+s.queue.size+len(s.queue.delayed) > 0 }
	for _, s := range slices.Backward(g) {
		if len(s.lost) > 0 && slices.ContainsFunc(s.consumers, hasWork) {
			for _, t := range s.lost {
				t.requeue(now)
			}
			s.lost = nil
		}
	}
}
