package yarnhistory

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/reports"
	"github.com/heddle/heddle/internal/hadoop/yarn"
)

const header = "Avro-Json\n{}\n"

func line(kind, fields string, values ...any) string {
	return fmt.Sprintf(`{"type":%q,"event":{"Record":{%s}}}`+"\n", kind, fmt.Sprintf(fields, values...))
}

func inited(maps, reduces int) string {
	return header + line("JOB_INITED", `"launchTime":1000,"totalMaps":%d,"totalReduces":%d`, maps, reduces)
}

func mapFinished(task, records, memory int) string {
	return line("TASK_FINISHED", `"taskid":"task_1_1_m_%d","counters":{"groups":[{"name":%q,"displayName":"Tasks","counts":[`+
		`{"name":"RECORDS","displayName":"Records","value":%d},{"name":"MEMORY_MAX","displayName":"Peak","value":%d}]}]}`,
		task, taskCounters, records, memory)
}

func mustParse(t *testing.T, history string) (*heddlev1.Summary, *heddlev1.Report) {
	t.Helper()
	summary, report, err := parse(t.Context(), strings.NewReader(history))
	if err != nil {
		t.Fatal(err)
	}
	return summary, report
}

// Hadoop 3.4.2 wrote these for its word count. The second had a damaged file among its two, and two attempts for each.
// Their lines with the schema are cut.
func TestHistoriesThatHadoopWrote(t *testing.T) {
	for name, want := range map[string][]string{
		"succeeded": {
			"map: 1 of 1 in 1 attempts", "reduce: 1 of 1 in 1 attempts",
			"TaskCounter/MAP_OUTPUT_RECORDS Map output records=3", "JobCounter/TOTAL_LAUNCHED_MAPS Launched map tasks=1",
			"map 0.0 in 2: SUCCEEDED, 2 phases, 6 bytes", "reduce 0.0 in 3: SUCCEEDED, 3 phases, 22 bytes",
		},
		"failed": {
			"map: 1 of 2 in 3 attempts", "reduce: 0 of 1 in 1 attempts", "TaskCounter/MAP_INPUT_RECORDS Map input records=1000",
			"JobCounter/NUM_FAILED_MAPS Failed map tasks=2", "JobCounter/NUM_KILLED_REDUCES Killed reduce tasks=1",
			"map 0.0 in 5: SUCCEEDED, 2 phases, 3893 bytes", "map 1.0 in 6: FAILED", "map 1.1 in 8: FAILED", "reduce 0.0 in 7: STOPPED",
			"on 127.0.0.1:41647 Error: java.io.IOException: not a gzip file",
			"notice: map 1 failed on its last attempt, in container 8: Error: java.io.IOException: not a gzip file.\n",
		},
	} {
		summary, report, err := Read(t.Context(), filepath.Join("testdata", name))
		if err != nil {
			t.Fatal(err)
		}
		got := describe(summary, report)
		for _, text := range want {
			if !strings.Contains(got, text) {
				t.Errorf("the job that %s lacks %q:\n%s", name, text, got)
			}
		}
		for _, a := range report.GetAttempts() {
			if a.GetStartMillis() < 0 || a.GetDurationMillis() <= 0 || a.GetStartMillis()+a.GetDurationMillis() > report.GetElapsedMillis() {
				t.Errorf("%v is not within the job's %d ms", a, report.GetElapsedMillis())
			}
		}
	}
}

func describe(summary *heddlev1.Summary, report *heddlev1.Report) string {
	var text strings.Builder
	for _, s := range summary.GetStages() {
		fmt.Fprintf(&text, "%s: %d of %d in %d attempts\n", s.GetName(), s.GetDone(), s.GetTasks(), s.GetAttempts())
	}
	for _, c := range summary.GetCounters() {
		fmt.Fprintf(&text, "%s/%s %s=%d\n", c.GetGroupKey(), c.GetKey(), c.GetName(), c.GetValue())
	}
	for _, notice := range summary.GetNotices() {
		fmt.Fprintf(&text, "notice: %s.\n", notice)
	}
	causes := append([]string{""}, report.GetCauses()...)
	for _, a := range report.GetAttempts() {
		fmt.Fprintf(&text, "%s %d.%d in %d: %s, %d phases, %d bytes, on %s %.60s\n",
			report.GetStages()[a.GetStage()].GetName(), a.GetTask(), a.GetNumber(), a.GetContainerId(),
			strings.TrimPrefix(a.GetState().String(), "TASK_ATTEMPT_STATE_"), 1+len(a.GetPhaseStartMillis()), a.GetInputBytes(),
			report.GetNodes()[a.GetNode()], causes[a.GetCause()])
	}
	return text.String()
}

func TestAFailedJobHasTheCountersOfItsFinishedTasksOnceEach(t *testing.T) {
	summary, _ := mustParse(t, inited(4, 0)+mapFinished(0, 5, 70)+mapFinished(1, 6, 30)+mapFinished(0, 5, 70)+
		line("TASK_FAILED", `"taskid":"task_1_1_m_2","status":"FAILED"`)+line("JOB_FAILED", `"finishTime":2000`))
	want := &heddlev1.Summary{
		Progress: 0.5, Stages: []*heddlev1.StageSummary{{Name: "map", Tasks: 4, Done: 2, Progress: 0.5}},
		Counters: []*heddlev1.Counter{
			{Group: "Tasks", GroupKey: taskCounters, Name: "Records", Key: "RECORDS", Value: 11},
			{Group: "Tasks", GroupKey: taskCounters, Name: "Peak", Key: "MEMORY_MAX", Value: 70},
		},
	}
	if !proto.Equal(summary, want) {
		t.Errorf("got %v, want %v", summary, want)
	}
}

func TestATaskThatAJobSucceedsWithoutIsNamed(t *testing.T) {
	summary, report := mustParse(t, inited(2, 0)+mapFinished(0, 5, 70)+
		line("TASK_FAILED", `"taskid":"task_1_1_m_1","status":"FAILED"`)+line("JOB_FINISHED", `"finishTime":2000`))
	stage, lacking := summary.GetStages()[0], report.GetStages()[0].GetFailedTasks()
	if stage.GetDone() != 2 || stage.GetFailedTasks() != 1 || len(lacking) != 1 || lacking[0].GetTask() != 1 {
		t.Errorf("the stage is %v, and lacks %v", stage, lacking)
	}
}

func TestWhatIsNoWholeHistoryIsRefused(t *testing.T) {
	for history, words := range map[string]string{
		"":                      "not JSON",
		"Avro-Binary\n{}\n\x00": "jhist.format",
		inited(1, 0):            "job's end",
		inited(1, 0) + "{":      "line 4",
		inited(1, 0) + `{"type":"JOB_FINISHED","event":{"a":null}}`: "not one event",
		inited(1, 0) + mapFinished(1, 1, 1):                         "none of the job's tasks",
		inited(1, 0) + strings.Repeat(" ", longestEvent+1):          "too long",
	} {
		if _, _, err := parse(t.Context(), strings.NewReader(history)); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%.200q gives the error %v, not %q", history, err, words)
		}
	}
	if _, _, err := Read(t.Context(), filepath.Join(t.TempDir(), "none")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("no history gives %v", err)
	}
}

func TestAHugeJobFitsASummaryAndAReport(t *testing.T) {
	const tasks = maxAttempts + 7
	j := newJob()
	add := func(kind string, e event) {
		if err := j.add(kind, &e); err != nil {
			t.Fatal(err)
		}
	}
	add("JOB_INITED", event{LaunchTime: 1, TotalMaps: tasks})
	longHost, longError := strings.Repeat("h", longestNode), strings.Repeat("e", longestCause)
	for i := range tasks {
		e := event{
			AttemptID: fmt.Sprintf("attempt_1_1_m_%d_1000", i), ContainerID: "container_1_1_01_1099511627775",
			TrackerName: fmt.Sprint(i, longHost), StartTime: 1 << 33, FinishTime: 1 << 34, Error: "the same",
		}
		if i < 2*maxCauses {
			e.Error = fmt.Sprint(i, longError)
		}
		add("MAP_ATTEMPT_STARTED", e)
		add("MAP_ATTEMPT_FAILED", e)
	}
	counts := make([]string, 5000)
	for i := range counts {
		counts[i] = fmt.Sprintf(`{"name":"counter %d","value":-1}`, i)
	}
	finished := line("JOB_FINISHED", `"finishTime":2,"totalCounters":{"groups":[{"name":"g","counts":[%s]}]}`, strings.Join(counts, ","))
	if err := j.addLine([]byte(finished)); err != nil {
		t.Fatal(err)
	}
	summary, report := j.result()
	if proto.Size(summary) > 60<<10 || !slices.Contains(summary.GetNotices(), yarn.CountersLeftOut) {
		t.Errorf("the summary takes %d bytes, with the notices %q", proto.Size(summary), summary.GetNotices())
	}
	failures := summary.GetStages()[0].GetFailedAttempts()
	if proto.Size(report) > int(reports.MaxSize) || report.GetOmittedAttempts() != 7 || failures != tasks {
		t.Errorf("the report takes %d bytes, and omits %d of %d failures", proto.Size(report), report.GetOmittedAttempts(), failures)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(inited(2, 1) + mapFinished(1, 2, 3) + line("REDUCE_ATTEMPT_STARTED", `"attemptId":"attempt_1_1_r_0_0","startTime":5`) +
		line("REDUCE_ATTEMPT_FAILED", `"attemptId":"attempt_1_1_r_0_0","error":"e","port":1`) + line("JOB_KILLED", `"finishTime":9`))
	f.Fuzz(func(t *testing.T, history string) {
		summary, report, err := parse(t.Context(), strings.NewReader(history))
		if err != nil {
			return
		}
		for _, message := range []proto.Message{summary, report} {
			if _, err := proto.Marshal(message); err != nil {
				t.Errorf("%v cannot be sent: %v", message, err)
			}
		}
		for _, a := range report.GetAttempts() {
			if int(a.GetNode()) >= len(report.GetNodes()) || int(a.GetCause()) > len(report.GetCauses()) {
				t.Errorf("%v refers to nothing in %v", a, report)
			}
		}
	})
}
