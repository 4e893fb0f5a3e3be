package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/client/display"
)

// appView is the JSON form of an application. Listings have no stages, counters or notices.
type appView struct {
	ID          string           `json:"id"`
	Name        string           `json:"name"`
	State       string           `json:"state"`
	Framework   string           `json:"framework"`
	User        string           `json:"user"`
	Queue       string           `json:"queue"`
	Priority    int32            `json:"priority"`
	SubmitKey   string           `json:"submitKey,omitempty"`
	Tags        []string         `json:"tags,omitempty"`
	Page        string           `json:"page,omitempty"`
	Progress    float64          `json:"progress"`
	Waiting     string           `json:"waiting,omitempty"`
	CleaningUp  bool             `json:"cleaningUp,omitempty"`
	Diagnostics string           `json:"diagnostics,omitempty"`
	Submitted   time.Time        `json:"submitted"`
	Started     time.Time        `json:"started,omitzero"`
	Ended       time.Time        `json:"ended,omitzero"`
	Attempt     uint32           `json:"attempt"`
	MasterNode  string           `json:"masterNode,omitempty"`
	Containers  uint32           `json:"containers"`
	Held        resourcesView    `json:"held"`
	Usage       resourceTimeView `json:"usage"`
	Stages      []stageView      `json:"stages,omitempty"`
	// Counters are by group, and then by name.
	Counters map[string]map[string]int64 `json:"counters,omitempty"`
	Notices  []string                    `json:"notices,omitempty"`
}

type stageView struct {
	Name            string  `json:"name"`
	Progress        float64 `json:"progress"`
	Tasks           uint32  `json:"tasks"`
	Running         uint32  `json:"running"`
	Done            uint32  `json:"done"`
	Attempts        uint32  `json:"attempts"`
	FailedAttempts  uint32  `json:"failedAttempts"`
	StoppedAttempts uint32  `json:"stoppedAttempts"`
	// Reads names the stages whose output it takes.
	Reads      []string `json:"reads,omitempty"`
	Checkpoint bool     `json:"checkpoint,omitempty"`
	// FailedTasks are those among Done whose failure the job tolerates.
	FailedTasks uint32 `json:"failedTasks,omitempty"`
}

func viewApp(app *heddlev1.Application) appView {
	summary := app.GetSummary()
	return appView{
		ID: app.GetId(), Name: app.GetName(), State: cli.Enum(app.GetState()), Framework: app.GetFramework(),
		User: app.GetUser(), Queue: app.GetQueue(), Priority: app.GetPriority(), SubmitKey: app.GetSubmitKey(),
		Tags: app.GetTags(), Page: summary.GetEndpoint().GetUrl(),
		Progress: summary.GetProgress(), Waiting: cmp.Or(display.Waiting(app), app.GetShortfall()),
		CleaningUp: app.GetCleaningUp(), Diagnostics: app.GetDiagnostics(),
		Submitted: timeOf(app.GetSubmitted()), Started: timeOf(app.GetStarted()), Ended: timeOf(app.GetEnded()),
		Attempt: app.GetAttempt(), MasterNode: app.GetMasterNode(), Containers: app.GetContainers(), Held: viewResources(app.GetHeld()),
		Usage: viewUsage(app.GetUsage()),
		Stages: viewsOf(summary.GetStages(), func(s *heddlev1.StageSummary) stageView {
			return stageView{
				s.GetName(), s.GetProgress(), s.GetTasks(), s.GetRunning(), s.GetDone(), s.GetAttempts(), s.GetFailedAttempts(), s.GetStoppedAttempts(),
				display.Sources(summary, s), s.GetCheckpoint(), s.GetFailedTasks(),
			}
		}),
		Counters: display.Counters(summary), Notices: summary.GetNotices(),
	}
}

func timeOf(stamp *timestamppb.Timestamp) time.Time {
	if stamp == nil {
		return time.Time{}
	}
	return stamp.AsTime()
}

func (v appView) percent() string { return fmt.Sprintf("%d%%", display.Percent(v.Progress)) }

func (v appView) elapsed() string {
	if v.Ended.IsZero() {
		return cli.Duration(max(0, time.Since(v.Submitted)))
	}
	return cli.Duration(v.Ended.Sub(v.Submitted))
}

func printApps(w io.Writer, apps []*heddlev1.Application) error {
	rows := [][]string{{"ID", "NAME", "USER", "QUEUE", "STATE", "PROGRESS", "CONTAINERS", "TIME", "WAITING"}}
	for _, v := range viewsOf(apps, viewApp) {
		waiting := briefReason(v.Waiting)
		rows = append(rows, []string{v.ID, v.Name, v.User, v.Queue, v.State, v.percent(), fmt.Sprint(v.Containers), v.elapsed(), waiting})
	}
	return cli.Table(w, rows)
}

// briefReason ends a long reason for waiting at a clause, to fit a table. The application's status has all of it.
func briefReason(reason string) string {
	const width = 80
	if len(reason) <= width {
		return reason
	}
	head := reason[:width]
	if end := strings.LastIndexAny(head, ";:"); end > 0 {
		head = head[:end]
	}
	return strings.ToValidUTF8(head, "") + " ..."
}

func printApp(w io.Writer, app *heddlev1.Application) error {
	v := viewApp(app)
	state, master, held := v.State, "", ""
	if v.CleaningUp {
		state += ", cleaning up"
	}
	if v.MasterNode != "" {
		master = fmt.Sprintf("attempt %d, on %s", v.Attempt, v.MasterNode)
	}
	if v.Containers > 0 {
		held = fmt.Sprintf("%d, with %s", v.Containers, units.Describe(app.GetHeld()))
	}
	rows := [][]string{
		{"ID", v.ID}, {"Name", v.Name}, {"State", state}, {"Waiting", v.Waiting}, {"Progress", v.percent()},
		{"User", v.User}, {"Queue", v.Queue}, {"Priority", fmt.Sprint(v.Priority)}, {"Submit key", v.SubmitKey},
		{"Tags", strings.Join(v.Tags, ", ")}, {"Page", v.Page},
		{"Submitted", localTime(v.Submitted)}, {"Time", v.elapsed()},
		{"ApplicationMaster", master}, {"Containers", held},
		{"Granted", units.DescribeGranted(app.GetUsage())}, {"Used", units.DescribeUsed(app.GetUsage())},
	}
	if err := cli.Table(w, slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })); err != nil {
		return err
	}
	var summary strings.Builder
	if err := display.WriteSummary(&summary, app.GetSummary()); err != nil {
		return err
	}
	for _, paragraph := range slices.Concat([]string{summary.String()}, v.Notices, display.Diagnoses(app), []string{v.Diagnostics}) {
		if paragraph == "" {
			continue
		}
		if err := printf(w, "\n%s\n", cli.Text(strings.TrimRight(paragraph, "\n"))); err != nil {
			return err
		}
	}
	return nil
}
