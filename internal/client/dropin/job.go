package dropin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/streamjob"
	"github.com/heddle/heddle/internal/hadoop/yarn"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
	"github.com/heddle/heddle/internal/mr/format/seqfile"
	"github.com/heddle/heddle/internal/mr/streaming"
	"github.com/heddle/heddle/internal/mr/task"
)

var jobActions = []action{
	{"-list", 0, 1, nil, listJobs},
	{"-status", 1, 1, nil, showJob},
	{"-kill", 1, 1, nil, killJob},
	{"-counter", 3, 3, nil, showCounter},
}

func listJobs(ctx context.Context, s session, words []string) error {
	if len(words) > 0 && words[0] != "all" {
		return errors.New(`job -list takes only the word "all"`)
	}
	apps, err := s.applications(ctx)
	if err != nil {
		return err
	}
	apps = slices.DeleteFunc(apps, func(app *heddlev1.Application) bool {
		return yarnterms.ApplicationType(app) != "MAPREDUCE" || len(words) == 0 && ended(app)
	})
	s.row("Total jobs:%s", fmt.Sprint(len(apps)))
	const format = "%23s\t%20s\t%10s\t%14s\t%12s\t%12s\t%10s\t%15s\t%15s\t%8s\t%8s\t%10s\t%10s"
	s.row(format, "JobId", "JobName", "State", "StartTime", "UserName", "Queue", "Priority",
		"UsedContainers", "RsvdContainers", "UsedMem", "RsvdMem", "NeededMem", "AM info")
	for _, app := range apps {
		priority, memory := "DEFAULT", mebibytes(app.GetHeld())+"M"
		if app.GetPriority() != 0 {
			priority = fmt.Sprint(app.GetPriority())
		}
		s.row(format, streaming.JobID(app.GetId()), app.GetName(), jobState(app), millis(app.GetSubmitted()), app.GetUser(),
			app.GetQueue(), priority, fmt.Sprint(app.GetContainers()), "0", memory, "0M", memory, "N/A")
	}
	return nil
}

// A phase is all of a job's maps or all its reduces, of which a pipeline has several sets.
type phase struct {
	tasks            uint32
	progress, weight float64
}

func phasesOf(summary *heddlev1.Summary) (maps, reduces phase) {
	for _, stage := range summary.GetStages() {
		p, weight := &maps, float64(max(1, stage.GetTasks()))
		if len(stage.GetSources()) > 0 {
			p = &reduces
		}
		*p = phase{p.tasks + stage.GetTasks(), p.progress + weight*stage.GetProgress(), p.weight + weight}
	}
	return maps, reduces
}

func (p phase) completion() string {
	return string(seqfile.AppendJavaFloat(nil, p.progress/max(1, p.weight), 32))
}

// askItsMaster leaves a running Java job to Hadoop's client. Heddle learns its tasks and counters only at its end.
func askItsMaster(app *heddlev1.Application, flag string) error {
	if app.GetFront() != "" && !ended(app) {
		return unsupported("job", flag, "of a running Java job")
	}
	return nil
}

func showJob(ctx context.Context, s session, words []string) error {
	app, err := s.application(ctx, words[0])
	if err != nil {
		return err
	}
	if err := askItsMaster(app, "-status"); err != nil {
		return err
	}
	maps, reduces := phasesOf(app.GetSummary())
	s.row("\nJob: %s", streaming.JobID(app.GetId()))
	s.row("Number of maps: %s", fmt.Sprint(maps.tasks))
	s.row("Number of reduces: %s", fmt.Sprint(reduces.tasks))
	s.row("map() completion: %s", maps.completion())
	s.row("reduce() completion: %s", reduces.completion())
	s.row("Job state: %s", jobState(app))
	s.row("reason for failure: %s", app.GetDiagnostics())
	fmt.Fprintln(s.out, streamjob.CounterBlock(app.GetSummary().GetCounters()))
	return nil
}

func killJob(ctx context.Context, s session, words []string) error {
	app, err := s.application(ctx, words[0])
	switch state := jobState(app); {
	case err != nil:
		return err
	case state == "KILLED":
		return fmt.Errorf("the job %s has already been killed", words[0])
	case ended(app):
		return fmt.Errorf("could not kill the job %s, as it has already %s", words[0], strings.ToLower(state))
	}
	if err := s.kill(ctx, app); err != nil {
		return err
	}
	s.row("Killed job %s", words[0])
	return nil
}

// showCounter gives zero for a counter that was never touched, as Hadoop does.
func showCounter(ctx context.Context, s session, words []string) error {
	app, err := s.application(ctx, words[0])
	if err != nil {
		return err
	}
	if err := askItsMaster(app, "-counter"); err != nil {
		return err
	}
	summary := app.GetSummary()
	if app.GetFront() != "" && (len(summary.GetStages()) == 0 || slices.Contains(summary.GetNotices(), yarn.CountersLeftOut)) {
		return fmt.Errorf("the counters of %s are not known", words[0])
	}
	group, name := words[1], words[2]
	if app.GetFront() == "" && strings.HasPrefix(group, "org.apache.hadoop.") {
		group = task.EngineGroup
		name = frameworkCounters()[name]
		if name == "" {
			return fmt.Errorf("Heddle keeps no counter %s: job -status lists those it does", words[2]) //nolint:staticcheck // a name
		}
	}
	var value int64
	for _, counter := range summary.GetCounters() {
		if cmp.Or(counter.GetGroupKey(), counter.GetGroup()) == group && cmp.Or(counter.GetKey(), counter.GetName()) == name {
			value = counter.GetValue()
		}
	}
	s.row("%s", fmt.Sprint(value))
	return nil
}

// frameworkCounters maps the constants of Hadoop's TaskCounter to their titles.
func frameworkCounters() map[string]string {
	return map[string]string{
		"MAP_INPUT_RECORDS":             task.MapInputRecords,
		"MAP_OUTPUT_RECORDS":            task.MapOutputRecords,
		"MAP_OUTPUT_BYTES":              task.MapOutputBytes,
		"MAP_OUTPUT_MATERIALIZED_BYTES": task.MapOutputStoredBytes,
		"COMBINE_INPUT_RECORDS":         task.CombineInputRecords,
		"COMBINE_OUTPUT_RECORDS":        task.CombineOutputRecords,
		"SPILLED_RECORDS":               task.SpilledRecords,
		"SHUFFLED_MAPS":                 task.ShuffledMaps,
		"FAILED_SHUFFLE":                task.FailedShuffles,
		"REDUCE_SHUFFLE_BYTES":          task.ShuffleBytes,
		"REDUCE_INPUT_GROUPS":           task.ReduceInputGroups,
		"REDUCE_INPUT_RECORDS":          task.ReduceInputRecords,
		"REDUCE_OUTPUT_RECORDS":         task.ReduceOutputRecords,
	}
}

// jobState is an application's state in MapReduce's words.
func jobState(app *heddlev1.Application) string {
	switch {
	case ended(app):
		return yarnterms.FinalStatus(app)
	case app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_RUNNING:
		return "RUNNING"
	default:
		return "PREP"
	}
}
