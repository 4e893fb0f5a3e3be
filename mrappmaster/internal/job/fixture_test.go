package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
)

const (
	mib           = 1 << 20
	containerSize = 128 * mib
)

// A fixture plays the ResourceManager and the workers, one explicit step at a time.
type fixture struct {
	t   testing.TB
	job *Job
	now time.Time

	lastContainer uint64
	workers       map[uint64]*fakeWorker
	demand        Demand
	journal       []*mrpb.FinishedTask
	outcome       *Outcome
}

type fakeWorker struct {
	id        uint64
	node      string
	attempt   *mrpb.AttemptID
	cancelled bool
	// fed holds the first output it was told of for each task, as if it read at once.
	fed    map[[2]uint32]*mrpb.ShuffleOutput
	frozen bool
	stuck  bool
}

// plan makes a chain of stages with so many tasks each, under one policy.
func plan(policy *mrpb.Policy, tasks ...uint32) *mrpb.Plan {
	p := new(mrpb.Plan)
	for i, n := range tasks {
		s := &mrpb.Stage{Name: []string{"map", "reduce", "merge"}[i], Tasks: n, Policy: policy, Output: "/out"}
		if i == 0 {
			for task := range n {
				s.Splits = append(s.Splits, &mrpb.Split{Chunks: []*mrpb.Chunk{{Path: fmt.Sprint("/in/", task)}}})
			}
		} else {
			s.Sources = []uint32{uint32(i - 1)}
			p.Stages[i-1].Output = ""
		}
		p.Stages = append(p.Stages, s)
	}
	return p
}

func nodeRef(name string) *heddlev1.NodeRef {
	return &heddlev1.NodeRef{Name: name, Incarnation: 1, Address: name + ".example:1", Rack: "/rack-" + name[:1]}
}

func start(t testing.TB, p *mrpb.Plan, adjust ...func(*Config)) *fixture {
	t.Helper()
	if err := CheckPlan(p); err != nil {
		t.Fatal(err)
	}
	config := Config{
		Attempt: 1, Plan: p, Container: &heddlev1.Resources{MemoryBytes: containerSize, MilliCpus: 1000},
		Welcome: &heddlev1.MasterWelcome{ClusterNodes: 3, ClusterCapacity: &heddlev1.Resources{MemoryBytes: 3 * 1024 * mib}},
	}
	for _, f := range adjust {
		f(&config)
	}
	f := &fixture{t: t, job: New(config), now: time.Unix(1, 0), workers: map[uint64]*fakeWorker{}}
	f.job.Tick(f.now)
	f.decide()
	return f
}

// successor starts the next ApplicationMaster, with the files of some nodes left.
func (f *fixture) successor(p *mrpb.Plan, nodes ...string) *fixture {
	return start(f.t, p, func(c *Config) {
		c.Attempt, c.Finished = f.job.attempt+1, f.journal
		for _, name := range nodes {
			c.Welcome.Nodes = append(c.Welcome.Nodes, nodeRef(name))
		}
	})
}

func (f *fixture) decide() {
	effects := f.job.Decide()
	for _, order := range effects.Orders {
		f.workers[order.Container].obey(f.t, order.Message)
	}
	for _, id := range effects.Release {
		delete(f.workers, id)
	}
	if effects.Demand != nil {
		f.demand = *effects.Demand
	}
	f.journal = append(f.journal, effects.Finished...)
	f.outcome = cmp.Or(effects.Outcome, f.outcome)
}

func (w *fakeWorker) obey(t testing.TB, order *mrpb.WorkerOrder) {
	if run := order.GetRun(); run != nil {
		if w.attempt != nil {
			t.Fatalf("container %d is told to run %s while it runs %s", w.id, run.GetAttempt().Name(), w.attempt.Name())
		}
		w.attempt, w.cancelled, w.fed = run.GetAttempt(), false, map[[2]uint32]*mrpb.ShuffleOutput{}
	}
	for _, output := range order.GetFeed().GetOutputs() {
		if key := [2]uint32{output.GetAttempt().GetStage(), output.GetAttempt().GetTask()}; w.fed[key] == nil {
			w.fed[key] = output
		}
	}
	w.cancelled = w.cancelled || order.GetCancel() != nil
}

func (f *fixture) observe(event *heddlev1.MasterEvent) {
	f.job.Observe(event)
	f.decide()
}

func (f *fixture) report(w *fakeWorker, report *mrpb.WorkerReport) {
	f.job.Receive(w.id, report)
	f.decide()
}

// grantOnly answers the first request.
func (f *fixture) grantOnly(node string) *fakeWorker {
	f.t.Helper()
	if len(f.demand.Requests) == 0 {
		f.t.Fatal("the job wants no container")
	}
	f.lastContainer++
	w, request := &fakeWorker{id: f.lastContainer, node: node}, f.demand.Requests[0]
	f.workers[w.id] = w
	f.observe(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Granted{Granted: &heddlev1.Grant{
		Container: &heddlev1.Container{Id: w.id, Node: nodeRef(node), Resources: request.GetResources(), RequestId: request.GetId()},
	}}})
	return w
}

func (f *fixture) hello(w *fakeWorker) *fakeWorker {
	f.report(w, &mrpb.WorkerReport{Report: &mrpb.WorkerReport_HelloFromContainer{HelloFromContainer: w.id}})
	return w
}

func (f *fixture) grant(node string) *fakeWorker {
	f.t.Helper()
	return f.hello(f.grantOnly(node))
}

func (f *fixture) result(w *fakeWorker, result *mrpb.Result) {
	f.t.Helper()
	if w.attempt == nil {
		f.t.Fatalf("container %d runs nothing", w.id)
	}
	result.Attempt, w.attempt = w.attempt, nil
	f.report(w, &mrpb.WorkerReport{Report: &mrpb.WorkerReport_Result{Result: result}})
}

func (f *fixture) succeed(w *fakeWorker, adjust ...func(*mrpb.Success)) {
	f.t.Helper()
	success := &mrpb.Success{Counters: []*heddlev1.Counter{{Group: "test", Name: "tasks", Value: 1}}}
	if f.job.stages[w.attempt.GetStage()].shuffles() {
		success.ShuffleOutput = &mrpb.ShuffleOutput{File: w.attempt.Name(), Size: mib, Digest: 1}
	} else {
		success.Files = []*mrpb.PendingFile{{Handle: []byte(w.attempt.Name())}}
	}
	for key, output := range w.fed {
		success.InputDigest += mrpb.InputDigest(key[0], key[1], output.GetDigest())
	}
	for _, change := range adjust {
		change(success)
	}
	f.result(w, &mrpb.Result{Outcome: &mrpb.Result_Success{Success: success}})
}

func withDigest(digest uint64) func(*mrpb.Success) {
	return func(s *mrpb.Success) { s.ShuffleOutput.Digest = digest }
}

func (f *fixture) fail(w *fakeWorker, blame mrpb.Blame, message string) {
	f.t.Helper()
	f.result(w, &mrpb.Result{Outcome: &mrpb.Result_Failure{Failure: &mrpb.Failure{Blame: blame, Message: message}}})
}

func (f *fixture) confirmCancel(w *fakeWorker) {
	f.t.Helper()
	if !w.cancelled {
		f.t.Fatalf("%s was not cancelled", w.attempt.Name())
	}
	f.fail(w, mrpb.Blame_BLAME_CANCELLED, "")
}

// cannotFetch reports the output of a map, which the worker then still lacks.
func (f *fixture) cannotFetch(w *fakeWorker, source *mrpb.AttemptID, problem mrpb.FetchProblem) {
	delete(w.fed, [2]uint32{source.GetStage(), source.GetTask()})
	f.report(w, &mrpb.WorkerReport{Report: &mrpb.WorkerReport_FetchFailure{
		FetchFailure: &mrpb.FetchFailure{Attempt: w.attempt, Source: source, Problem: problem, Detail: "detail"},
	}})
}

func (f *fixture) exit(w *fakeWorker, exit *heddlev1.Exit) {
	exit.ContainerId = w.id
	if w.attempt != nil {
		f.job.Disconnected(w.id)
	}
	f.observe(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_Ended{Ended: exit}})
}

func (f *fixture) loseNode(name string) {
	f.observe(&heddlev1.MasterEvent{Event: &heddlev1.MasterEvent_NodeLost{NodeLost: nodeRef(name)}})
}

// pass lets time go by, with busy workers reporting as they would.
func (f *fixture) pass(d time.Duration) {
	for end := f.now.Add(d); f.now.Before(end); {
		f.now = f.now.Add(TickInterval)
		f.job.Tick(f.now)
		for _, w := range f.busy() {
			if !w.frozen {
				f.job.Receive(w.id,
					&mrpb.WorkerReport{Report: &mrpb.WorkerReport_Progress{Progress: &mrpb.Progress{Attempt: w.attempt, Advanced: !w.stuck}}})
			}
		}
		f.decide()
	}
}

func (f *fixture) busy() (busy []*fakeWorker) {
	for _, id := range slices.Sorted(maps.Keys(f.workers)) {
		if f.workers[id].attempt != nil {
			busy = append(busy, f.workers[id])
		}
	}
	return busy
}

// finish lets all that remains succeed on one node, and returns the winners.
func (f *fixture) finish(node string) (winners []string) {
	f.t.Helper()
	for range 1000 {
		if f.outcome != nil {
			break
		}
		switch busy := f.busy(); {
		case len(busy) > 0:
			f.succeed(slices.MinFunc(busy, func(a, b *fakeWorker) int { return cmp.Compare(a.attempt.GetStage(), b.attempt.GetStage()) }))
		case f.wanted() > 0:
			f.grant(node)
		default:
			f.pass(TickInterval)
		}
	}
	if f.outcome == nil || f.outcome.Failure != "" {
		f.t.Fatalf("the job did not succeed: %+v", f.outcome)
	}
	for _, file := range f.outcome.Outputs[0].GetFiles() {
		winners = append(winners, string(file.GetHandle()))
	}
	return winners
}

func (f *fixture) wanted() (count int) {
	for _, request := range f.demand.Requests {
		count += int(request.GetCount())
	}
	return count
}

func (f *fixture) counter(name string) int64 {
	for _, c := range f.job.Summary().GetCounters() {
		if c.GetName() == name {
			return c.GetValue()
		}
	}
	return 0
}

func (f *fixture) notices() string { return strings.Join(f.job.Summary().GetNotices(), "\n") }

func (f *fixture) failure() string {
	f.t.Helper()
	if f.outcome == nil || f.outcome.Failure == "" {
		f.t.Fatalf("the job has not failed: %+v", f.outcome)
	}
	return f.outcome.Failure
}

// runs is what a worker is doing, as in "reduce 2", "idle" or "released".
func (f *fixture) runs(w *fakeWorker) string {
	switch {
	case f.workers[w.id] == nil:
		return "released"
	case w.attempt == nil:
		return "idle"
	case w.cancelled:
		return "cancelled"
	default:
		return f.job.stages.task(w.attempt).String()
	}
}

func (f *fixture) expect(w *fakeWorker, want string) {
	f.t.Helper()
	if got := f.runs(w); got != want {
		f.t.Fatalf("container %d: got %s, want %s", w.id, got, want)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func mentions(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
