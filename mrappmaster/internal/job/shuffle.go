package job

import (
	"fmt"
	"slices"
	"time"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

const (
	// feedBatch is the most outputs in one message.
	feedBatch = 256
	// feedInterval gathers outputs while more are to come, lest every map cost a
	// message to every reducer.
	feedInterval = 200 * time.Millisecond

	// unreachableTimeout lets a NodeManager restart without losing its files.
	unreachableTimeout = 10 * time.Second
	// fetchFailureGap is a pause after which failures to fetch count as a new series.
	fetchFailureGap = 20 * time.Second
)

// An inputState is what an attempt has been told of its sources' outputs.
type inputState struct {
	told     []int // how far into each source's announcements
	nextFeed time.Duration
	// blocked says that it is known to lack an output.
	blocked bool
	// completeAt is when it last got all that it lacked.
	completeAt time.Duration
	// unreachable lists the nodes that it has failed to reach since then.
	unreachable []*node
}

// fetchFailures is one series of failures to fetch from a node.
type fetchFailures struct {
	first, last time.Duration
	from        []*node
}

// feed returns the messages that tell a of the outputs that are new to it.
func (a *attempt) feed(now time.Duration) (orders []Order) {
	s := a.task.stage
	complete := s.inputComplete()
	if !complete && now < a.input.nextFeed {
		return nil
	}
	for i, source := range s.sources {
		for batch := range slices.Chunk(source.announced[a.input.told[i]:], feedBatch) {
			if outputs := source.current(batch); len(outputs) > 0 {
				feed := &mrpb.Feed{Attempt: a.id, Outputs: outputs}
				orders = append(orders, Order{a.worker.id, &mrpb.WorkerOrder{Order: &mrpb.WorkerOrder_Feed{Feed: feed}}})
			}
		}
		a.input.told[i] = len(source.announced)
	}
	if len(orders) > 0 {
		a.input.nextFeed, a.advancedAt = now+feedInterval, now
	}
	if complete && a.input.blocked && (len(orders) > 0 || a.started == now) {
		a.input.blocked, a.input.completeAt, a.input.unreachable = false, now, nil
	}
	return orders
}

// current leaves out the outputs that have been lost or replaced. It copies only
// if there are any, so hundreds of reducers share one list.
func (s *stage) current(outputs []*mrpb.ShuffleOutput) []*mrpb.ShuffleOutput {
	stale := func(o *mrpb.ShuffleOutput) bool { return s.tasks[o.GetAttempt().GetTask()].output != o }
	if slices.ContainsFunc(outputs, stale) {
		return slices.DeleteFunc(slices.Clone(outputs), stale)
	}
	return outputs
}

// producer returns the task whose current output has failed, or nil if the
// failure is that of an earlier output or copy.
func (g stageGraph) producer(f *mrpb.FetchFailure) *task {
	id := f.GetSource()
	if t := g.task(id); t != nil && t.output.GetFile() != "" &&
		sameAttempt(t.output.GetAttempt(), id) && f.GetCheckpoint() == (t.result.node == nil) {
		return t
	}
	return nil
}

func (j *Job) fetchFailed(a *attempt, f *mrpb.FetchFailure) {
	a.advancedAt = j.now
	if source := j.stages.task(f.GetSource()); source != nil && source.output == nil {
		a.input.blocked = true
	}
	source := j.stages.producer(f)
	switch {
	case source == nil:
	case f.GetProblem() == mrpb.FetchProblem_FETCH_PROBLEM_UNREACHABLE && !f.GetCheckpoint():
		j.cannotReach(a, source.result.node, f.GetDetail())
	default:
		a.input.blocked = true
		j.damaged(source, a, f)
	}
}

// sourceFailed handles an attempt that a damaged input brought to its end.
func (j *Job) sourceFailed(a *attempt, f *mrpb.FetchFailure) {
	if source := j.stages.producer(f); source != nil {
		j.damaged(source, a, f)
	} else {
		j.countLoss(a.task, a.worker.node, "its input could not be read: "+f.GetDetail())
	}
}

func (j *Job) damaged(t *task, reader *attempt, f *mrpb.FetchFailure) {
	if f.GetCheckpoint() {
		t.loseOutput()
		j.notices.addOnce("checkpoint", fmt.Sprintf("the checkpoint of %s cannot be read, so the task runs again (%s)", t, f.GetDetail()))
		j.countLoss(t, reader.worker.node, fmt.Sprintf("its checkpoint cannot be read (%s)", f.GetDetail()))
		return
	}
	problem := "is missing"
	if f.GetProblem() == mrpb.FetchProblem_FETCH_PROBLEM_CHECKSUM {
		problem = "failed its checksum"
	}
	n := t.result.node
	t.loseOutput()
	j.nodes.countFailure(n, j.now)
	remedy := "the task runs again"
	if t.output != nil {
		remedy = "its checkpoint is read"
	}
	j.notices.addOnce(problem+" on "+n.ref.GetName(),
		fmt.Sprintf("the output of %s on %s %s, so %s (%s)", t, n.ref.GetName(), problem, remedy, f.GetDetail()))
	j.countLoss(t, n, fmt.Sprintf("its output %s (%s)", problem, f.GetDetail()))
}

// cannotReach decides which end of a broken link the job should leave.
func (j *Job) cannotReach(a *attempt, holder *node, detail string) {
	c, reader := &holder.unreachable, a.worker.node
	if len(c.from) == 0 || j.now-c.last > fetchFailureGap {
		*c = fetchFailures{first: j.now}
	}
	c.last, c.from = j.now, append(without(c.from, reader), reader)
	a.input.unreachable = append(without(a.input.unreachable, holder), holder)
	if j.now-c.first < unreachableTimeout {
		return
	}
	cause := fmt.Sprintf("node %s cannot be reached from %s (%s)", holder.ref.GetName(), reader.ref.GetName(), detail)
	if reader.avoided(j.now) || len(c.from) == 1 && len(a.input.unreachable) > 1 {
		c.from = without(c.from, reader)
		j.release(a.worker)
		j.nodeFailed(a, failure{message: cause})
		return
	}
	*c = fetchFailures{}
	a.input.blocked = true
	j.nodes.avoid(holder, j.now)
	j.notices.addOnce("unreachable "+holder.ref.GetName(), cause+", so the tasks whose output it holds run again")
	for t := range j.stages.outputsOn(holder) {
		t.loseOutput()
		j.countLoss(t, holder, cause)
	}
}
