package worker

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/mr/task/tasktest"
)

// program has two maps, each of which emits its records and then calls afterMap,
// and a reducer that reads nothing.
type program struct {
	records  int
	afterMap func(context.Context, *task.Attempt) error
}

func (program) Plan(_ context.Context, p *task.Planning) (*mrpb.Plan, error) {
	return tasktest.MapReduce(p, 2, 1)
}

func (p program) Run(ctx context.Context, a *task.Attempt) error {
	if len(a.Stage.GetSources()) > 0 {
		_, err := a.Gather(nil, nil)
		return err
	}
	s, err := a.Branches[0].NewSorter(nil, nil)
	for i := 0; i < p.records && err == nil; i++ {
		err = s.Add(0, []byte("key"), make([]byte, 100))
	}
	if err == nil && p.afterMap != nil {
		err = p.afterMap(ctx, a)
	}
	return err
}

// A master is the test's end of a worker's stream.
type master struct {
	t       *testing.T
	host    *task.Host
	orders  chan *mrpb.WorkerOrder
	reports chan *mrpb.WorkerReport
	exit    chan error
}

func (m *master) Send(report *mrpb.WorkerReport) error {
	m.reports <- report
	return nil
}

func (m *master) Recv() (*mrpb.WorkerOrder, error) {
	if order, open := <-m.orders; open {
		return order, nil
	}
	return nil, io.EOF
}

func start(t *testing.T, p program) *master {
	t.Parallel()
	job := &mrpb.Job{
		Output: filepath.Join(t.TempDir(), "out"), Container: units.Resources(64*units.MiB, units.CPU),
		Tuning: &mrpb.Tuning{CompressShuffle: new(false), SortBufferBytes: 1 << 20},
	}
	m := &master{t: t, orders: make(chan *mrpb.WorkerOrder), reports: make(chan *mrpb.WorkerReport, 1000), exit: make(chan error, 1)}
	m.host, _ = tasktest.NewHost(t, job, p)
	plan := m.host.Plan
	m.host.Plan = nil
	done := make(chan struct{})
	go func() {
		defer close(done)
		m.exit <- serve(context.Background(), m, m.host, p, func() {})
	}()
	t.Cleanup(func() {
		close(m.orders)
		<-done
		if left, _ := os.ReadDir(m.host.ScratchDir); len(left) > 0 && !t.Failed() && p.records > 0 {
			t.Errorf("the worker left %v", left)
		}
	})
	m.orders <- &mrpb.WorkerOrder{Order: &mrpb.WorkerOrder_Plan{Plan: plan}}
	return m
}

func (m *master) run(stage, index, number uint32) *mrpb.AttemptID {
	id := &mrpb.AttemptID{Stage: stage, Task: index, Number: number}
	m.orders <- &mrpb.WorkerOrder{Order: &mrpb.WorkerOrder_Run{Run: &mrpb.Run{Attempt: id}}}
	return id
}

func (m *master) feed(id *mrpb.AttemptID, outputs ...*mrpb.ShuffleOutput) {
	m.orders <- &mrpb.WorkerOrder{Order: &mrpb.WorkerOrder_Feed{Feed: &mrpb.Feed{Attempt: id, Outputs: outputs}}}
}

func (m *master) cancel(id *mrpb.AttemptID) {
	m.orders <- &mrpb.WorkerOrder{Order: &mrpb.WorkerOrder_Cancel{Cancel: id}}
}

func (m *master) await(what string, holds func(*mrpb.WorkerReport) bool) *mrpb.WorkerReport {
	m.t.Helper()
	for deadline := time.After(time.Minute); ; {
		select {
		case report := <-m.reports:
			if holds(report) {
				return report
			} else if report.GetResult() != nil {
				m.t.Fatalf("got %v while waiting for %s", report, what)
			}
		case <-deadline:
			m.t.Fatalf("no report of %s", what)
		}
	}
}

func (m *master) result() *mrpb.Result {
	m.t.Helper()
	return m.await("a result", func(r *mrpb.WorkerReport) bool { return r.GetResult() != nil }).GetResult()
}

func (m *master) mapOutput(index, number uint32) *mrpb.ShuffleOutput {
	m.run(0, index, number)
	return tasktest.ShuffleOutput(m.host, m.result())
}

func (m *master) path(output *mrpb.ShuffleOutput) string {
	return filepath.Join(m.host.ServedDir, output.GetFile())
}

func TestReducerWaitsForALostOutputToBeReplaced(t *testing.T) {
	m := start(t, program{records: 10})
	lost, rerun := m.mapOutput(0, 0), m.mapOutput(0, 1)
	if err := os.Remove(m.path(lost)); err != nil {
		t.Fatal(err)
	}
	tolerated := &mrpb.ShuffleOutput{Attempt: &mrpb.AttemptID{Task: 1}}

	reduce := m.run(1, 0, 0)
	m.feed(reduce, lost, tolerated)
	failure := m.await("a fetch failure", func(r *mrpb.WorkerReport) bool { return r.GetFetchFailure() != nil }).GetFetchFailure()
	if failure.GetProblem() != mrpb.FetchProblem_FETCH_PROBLEM_MISSING || failure.GetSource().Name() != lost.GetAttempt().Name() {
		t.Errorf("got %v", failure)
	}
	m.await("starving", func(r *mrpb.WorkerReport) bool { return r.GetProgress().GetStarved() })

	m.feed(reduce, rerun)
	success := m.result().GetSuccess()
	if want := mrpb.InputDigest(0, 0, rerun.GetDigest()) + mrpb.InputDigest(0, 1, 0); success.GetInputDigest() != want {
		t.Errorf("got the digest %x, want %x", success.GetInputDigest(), want)
	}
	if string(success.GetHeaviestKey()) != "key" || success.GetHeaviestKeyRecords() != 10 {
		t.Errorf("got %v", success)
	}
}

func TestDamageThatTheProgramNeverReadIsBlamedOnItsSource(t *testing.T) {
	m := start(t, program{records: 10_000})
	outputs := []*mrpb.ShuffleOutput{m.mapOutput(0, 0), m.mapOutput(1, 0)}
	data, err := os.ReadFile(m.path(outputs[1]))
	if err != nil {
		t.Fatal(err)
	}
	data[len(data)-1]++
	if err := os.WriteFile(m.path(outputs[1]), data, 0o666); err != nil {
		t.Fatal(err)
	}
	m.feed(m.run(1, 0, 0), outputs...)
	failure := m.result().GetFailure()
	if fetch := failure.GetFetchFailure(); failure.GetBlame() != mrpb.Blame_BLAME_SOURCE ||
		fetch.GetProblem() != mrpb.FetchProblem_FETCH_PROBLEM_CHECKSUM || fetch.GetSource().GetTask() != 1 {
		t.Errorf("got %v", failure)
	}
}

func TestWorkerOutlivesCancelledAndPanickingTasks(t *testing.T) {
	m := start(t, program{records: 20_000, afterMap: func(ctx context.Context, a *task.Attempt) error {
		switch a.ID.GetNumber() {
		case 0:
			a.SetStatus("resting")
			<-ctx.Done()
			return errors.New("a consequence")
		case 1:
			panic("boom")
		}
		return nil
	}})
	first := m.run(0, 0, 0)
	m.cancel(&mrpb.AttemptID{Task: 1})
	m.await("a rest", func(r *mrpb.WorkerReport) bool {
		return r.GetProgress().GetStatus() == "resting" && !r.GetProgress().GetAdvanced()
	})
	m.cancel(first)
	if failure := m.result().GetFailure(); failure.GetBlame() != mrpb.Blame_BLAME_CANCELLED {
		t.Errorf("got %v", failure)
	}
	m.run(0, 0, 1)
	if failure := m.result().GetFailure(); failure.GetBlame() != mrpb.Blame_BLAME_TASK ||
		!strings.HasPrefix(failure.GetMessage(), "panic: boom\n") {
		t.Errorf("got %v", failure)
	}
	if m.mapOutput(0, 2).GetSize() == 0 {
		t.Error("the third attempt has no output")
	}
	if served, _ := os.ReadDir(m.host.ServedDir); len(served) != 1 {
		t.Errorf("the node serves %v", served)
	}
}

func TestWorkerLeavesWhenATaskIgnoresItsCancellation(t *testing.T) {
	started := make(chan struct{})
	m := start(t, program{afterMap: func(context.Context, *task.Attempt) error {
		close(started)
		select {}
	}})
	id := m.run(0, 0, 0)
	<-started
	m.cancel(id)
	if err := <-m.exit; !errors.Is(err, ErrDisconnected) || !strings.Contains(err.Error(), "did not stop") {
		t.Errorf("got %v", err)
	}
}
