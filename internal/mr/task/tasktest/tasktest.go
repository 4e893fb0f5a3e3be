// Package tasktest runs a job's tasks in the test's own process, one by one, on
// the real engine and the real commit.
package tasktest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/internal/mr/engine/arena"
	"github.com/heddle/heddle/internal/mr/graph"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/commit"
	"github.com/heddle/heddle/internal/storage/multistore"
)

// An Outcome is how a job went.
type Outcome struct {
	Plan *mrpb.Plan
	// Successes are in the order of stages and tasks. They end at any Failure.
	Successes []*mrpb.Success
	Failure   *mrpb.Failure
}

// Counter sums a counter over the tasks.
func (o Outcome) Counter(group, name string) (sum int64) {
	for _, success := range o.Successes {
		for _, counter := range success.GetCounters() {
			if counter.GetGroup() == group && counter.GetName() == name {
				sum += counter.GetValue()
			}
		}
	}
	return sum
}

// NewHost makes a host whose job has been planned, and whose output is open.
func NewHost(t testing.TB, job *mrpb.Job, program task.Program) (*task.Host, *commit.Output) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	buffer, err := arena.New(task.BufferBytes(job))
	must(err)
	t.Cleanup(func() { must(buffer.Close()) })
	served := t.TempDir()
	host := &task.Host{
		Job: job, Stores: multistore.New(os.Getenv), Application: "application_1_0001", Node: "node",
		ScratchDir: t.TempDir(), ServedDir: served, AllServedDirs: []string{served}, Buffer: buffer.Bytes(),
		OnFetchFailure: func(failure *mrpb.FetchFailure) { panic(fmt.Sprint("unexpected fetch failure: ", failure)) },
	}
	host.Plan, err = program.Plan(t.Context(), &task.Planning{Job: job, Stores: host.Stores})
	must(err)
	dir, err := storage.Parse(job.GetOutput())
	must(err)
	output, err := commit.New(host.Stores, dir, host.Application, commit.Options{SkipSync: true})
	must(err)
	must(output.Begin(t.Context()))
	return host, output
}

// Run gives each task one attempt, and publishes the output if all succeed. The
// test fails if an attempt leaves a scratch file.
func Run(t testing.TB, job *mrpb.Job, program task.Program) Outcome {
	t.Helper()
	host, output := NewHost(t, job, program)
	outcome := Outcome{Plan: host.Plan}
	var files []commit.File
	shuffled := make([][]*mrpb.ShuffleOutput, len(host.Plan.GetStages()))
	for s, stage := range host.Plan.GetStages() {
		for i := range stage.GetTasks() {
			run := &mrpb.Run{Attempt: &mrpb.AttemptID{Stage: uint32(s), Task: i}}
			if len(stage.GetSplits()) > 0 {
				run.Split = stage.GetSplits()[i]
			}
			attempt := host.NewAttempt(t.Context(), run)
			for _, source := range stage.GetSources() {
				attempt.Feed(shuffled[source])
			}
			result := attempt.Execute(program)
			if left, _ := filepath.Glob(filepath.Join(host.ScratchDir, "*")); len(left) > 0 {
				t.Errorf("the attempt left %q", left)
			}
			outcome.Failure = result.GetFailure()
			if outcome.Failure != nil {
				return outcome
			}
			outcome.Successes = append(outcome.Successes, result.GetSuccess())
			left := ShuffleOutput(host, result)
			if stage.GetCheckpoint() {
				left.Node = "" // as if the node were lost, so that the checkpoint is what is read
			}
			shuffled[s] = append(shuffled[s], left)
			files = append(files, task.CommitFiles(result.GetSuccess().GetFiles())...)
		}
	}
	if err := commit.Check(files); err != nil {
		outcome.Failure = &mrpb.Failure{Message: err.Error()}
		return outcome
	}
	if err := output.Publish(t.Context(), files); err != nil {
		t.Fatal(err)
	}
	return outcome
}

// ShuffleOutput says where an attempt left its output, as an ApplicationMaster would.
func ShuffleOutput(host *task.Host, result *mrpb.Result) *mrpb.ShuffleOutput {
	output := &mrpb.ShuffleOutput{Attempt: result.GetAttempt(), Node: host.Node}
	proto.Merge(output, result.GetSuccess().GetShuffleOutput())
	return output
}

// MapReduce plans a job of so many maps, which read nothing, and reducers.
func MapReduce(p *task.Planning, maps, reducers int) (*mrpb.Plan, error) {
	g, err := graph.New([]graph.Node{{Inputs: []graph.Input{{From: graph.Files}}, MapOnly: reducers == 0}})
	if err != nil {
		return nil, err
	}
	return p.Plan(g, []task.Sizes{{Splits: [][]*mrpb.Split{make([]*mrpb.Split, maps)}, Reducers: reducers}})
}
