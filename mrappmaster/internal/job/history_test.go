package job

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/mrpb"
	engine "github.com/heddle/heddle/internal/mr/task"
)

func (f *fixture) diagnoses() string {
	var lines []string
	for _, d := range f.job.Summary().GetDiagnoses() {
		lines = append(lines, d.GetTitle()+": "+d.GetEvidence())
	}
	return strings.Join(lines, "\n")
}

func TestReportHasEveryAttempt(t *testing.T) {
	f := start(t, plan(nil, 2))
	w := f.grant("a")
	f.pass(2 * time.Second)
	f.succeed(w)
	f.pass(time.Second)
	f.fail(w, mrpb.Blame_BLAME_TASK, "bad record")
	f.pass(time.Second)

	data, err := proto.Marshal(f.job.Report())
	report := new(heddlev1.Report)
	if err != nil || proto.Unmarshal(data, report) != nil {
		t.Fatalf("the report does not survive encoding: %v", err)
	}
	var got []string
	for _, a := range report.GetAttempts() {
		got = append(got, fmt.Sprintf("%d.%d %v at %d for %d cause %d",
			a.GetTask(), a.GetNumber(), a.GetState(), a.GetStartMillis(), a.GetDurationMillis(), a.GetCause()))
	}
	equal(t, "attempts", len(got), 3)
	mentions(t, strings.Join(got, "\n"), "0.0 TASK_ATTEMPT_STATE_SUCCEEDED at 0 for 2000 cause 0",
		"1.0 TASK_ATTEMPT_STATE_FAILED at 2000 for 1000 cause 1", "1.1 TASK_ATTEMPT_STATE_RUNNING")
	equal(t, "causes", strings.Join(report.GetCauses(), "|"), "bad record")
	equal(t, "first node", report.GetNodes()[0], "a")
}

func TestSlowNodeIsNamed(t *testing.T) {
	for factor, want := range map[time.Duration]string{
		4: "Slow node: the 3 map tasks on slow took 4.0 times as long for their size as the 6 on other nodes",
		1: "",
	} {
		f := start(t, plan(nil, 9))
		f.job.history.nodes = []string{"fast", "slow"}
		f.job.stages[0].throughputs = []throughput{{6, 600, 6 * time.Minute}, {3, 300, factor * 3 * time.Minute}}
		equal(t, "diagnoses", f.diagnoses(), want)
	}
}

func TestSpillingIsNamed(t *testing.T) {
	for spilled, want := range map[int64]string{
		6e6: "Heavy spilling: each of 2000000 records was written to scratch files 3.0 times on average",
		4e6: "",
	} {
		f := start(t, plan(nil, 1))
		f.succeed(f.grant("a"), func(s *mrpb.Success) {
			s.Counters = []*heddlev1.Counter{
				{Group: engine.EngineGroup, Name: engine.MapOutputRecords, Value: 2e6},
				{Group: engine.EngineGroup, Name: engine.SpilledRecords, Value: spilled},
			}
		})
		equal(t, "diagnoses", f.diagnoses(), want)
	}
}

func TestStarvationAndOversizedContainersAreNamed(t *testing.T) {
	for peak, roomy := range map[int64]string{
		100 * mib: "Oversized containers: no worker used more than 100MiB of its 4GiB\n", 2048 * mib: "",
	} {
		f := start(t, plan(nil, 1), func(c *Config) { c.Container = &heddlev1.Resources{MemoryBytes: 4096 * mib, MilliCpus: 1000} })
		f.pass(10 * time.Second)
		equal(t, "early diagnoses", f.diagnoses(), "")
		f.pass(30 * time.Second)
		f.result(f.grant("a"), &mrpb.Result{PeakMemoryBytes: peak, Outcome: &mrpb.Result_Success{Success: &mrpb.Success{}}})
		equal(t, "diagnoses", f.diagnoses(), roomy+"Long wait for containers: it had tasks to run and no container for 40s")
	}
}

func TestEachFailedTaskIsNamedWithItsInput(t *testing.T) {
	const tasks, failing = 1000, 300
	p := plan(&mrpb.Policy{MaxAttempts: 1, ToleratedFailurePercent: 50}, tasks)
	p.Stages[0].Splits[1].Chunks = []*mrpb.Chunk{{Path: "/in/a", Length: 5, FileSize: 5}, {Path: "/in/b", Offset: 10, Length: 5, FileSize: 99}}
	for n := range 50_000 { // Their names alone would fill the report.
		p.Stages[0].Splits[3].Chunks = append(p.Stages[0].Splits[3].Chunks, &mrpb.Chunk{Path: fmt.Sprint("/in/small-", n)})
	}
	f := start(t, p)
	for range failing {
		if len(f.busy()) == 0 {
			f.grant("a")
		}
		f.fail(f.busy()[0], mrpb.Blame_BLAME_TASK, "boom")
	}
	f.finish("a")
	mentions(t, f.notices(), "300 of 1000 map tasks", "map 0: /in/0\n", "map 1: /in/a, /in/b (5 bytes from offset 10)\n", "map 2: /in/2\n",
		"map 4: /in/4\n", "more: see the job's page")
	equal(t, "failed tasks in the summary", f.job.Summary().GetStages()[0].GetFailedTasks(), failing)
	// A successor has seen none of the attempts.
	listed := f.successor(p).job.Report().GetStages()[0].GetFailedTasks()
	equal(t, "failed tasks in the report", len(listed), failing)
	equal(t, "the last one's input", listed[failing-1].GetInput(), "/in/299")
}

func TestARunningTaskShowsItsRecordsAndStatusAndIsNotDone(t *testing.T) {
	f := start(t, plan(nil, 0, 2))
	w := f.grant("a")
	f.succeed(w, func(s *mrpb.Success) { s.InputRecords = 30 })
	f.report(w, &mrpb.WorkerReport{Report: &mrpb.WorkerReport_Progress{
		Progress: &mrpb.Progress{Attempt: w.attempt, Fraction: 1, InputRecords: 70, Status: "joining"},
	}})
	report := f.job.Report()
	equal(t, "records", fmt.Sprint(report.GetStages()[1].GetInputRecords()), "[30 70]")
	equal(t, "status", report.GetAttempts()[0].GetStatus(), "joining")
	equal(t, "progress", f.job.Summary().GetStages()[1].GetProgress(), 0.95)
}
