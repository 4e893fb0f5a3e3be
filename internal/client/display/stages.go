package display

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
)

// maxStageLines keeps the block that is redrawn within a terminal's height.
const maxStageLines = 12

// isGraph reports whether there is more to a job than its map and its reduce.
func isGraph(summary *heddlev1.Summary) bool { return len(summary.GetStages()) > 2 }

// Sources names the stages that one of a summary's stages reads.
func Sources(summary *heddlev1.Summary, stage *heddlev1.StageSummary) (names []string) {
	for _, source := range stage.GetSources() {
		// Any program can write a summary.
		if stages := summary.GetStages(); uint64(source) < uint64(len(stages)) {
			names = append(names, stages[source].GetName())
		}
	}
	return names
}

// stagesToShow picks at most limit stages, those that run before those that
// wait, and accounts for the others in a line.
func stagesToShow(summary *heddlev1.Summary, limit int) (shown []*heddlev1.StageSummary, others string) {
	all := summary.GetStages()
	if len(all) <= limit {
		return all, ""
	}
	isDone := func(s *heddlev1.StageSummary) bool { return s.GetDone() == s.GetTasks() }
	shown = slices.DeleteFunc(slices.Clone(all), isDone)
	others = fmt.Sprintf("%d of %d stages done", len(all)-len(shown), len(all))
	for i, stage := range slices.Backward(shown) {
		if len(shown) > limit && stage.GetRunning() == 0 {
			shown = slices.Delete(shown, i, i+1)
		}
	}
	return shown[:min(len(shown), limit)], others
}

func progressLine(app *heddlev1.Application) string {
	const maxStages = 4
	shown, others := stagesToShow(app.GetSummary(), maxStages)
	var parts []string
	for _, stage := range shown {
		parts = append(parts, fmt.Sprintf("%s %d%% (%d/%d)",
			cli.Line(stage.GetName()), Percent(stage.GetProgress()), stage.GetDone(), stage.GetTasks()))
	}
	return strings.TrimSpace(strings.Join(append(parts, others), "  "))
}

func stageBars(summary *heddlev1.Summary) (lines []string) {
	shown, others := stagesToShow(summary, maxStageLines)
	width := len("reduce ")
	for _, stage := range summary.GetStages() {
		width = max(width, len([]rune(cli.Line(stage.GetName()))))
	}
	for _, stage := range shown {
		percent := Percent(stage.GetProgress())
		filled := percent * barWidth / 100
		line := fmt.Sprintf("%-*s [%s%s] %3d%%  ",
			width, cli.Line(stage.GetName()), strings.Repeat("=", filled), strings.Repeat(" ", barWidth-filled), percent)
		if sources := Sources(summary, stage); isGraph(summary) && len(sources) > 0 && stage.GetAttempts() == 0 && stage.GetDone() == 0 {
			line += "after " + cli.Line(strings.Join(sources, ", "))
		} else {
			line += fmt.Sprintf("%d/%d done, %d running", stage.GetDone(), stage.GetTasks(), stage.GetRunning())
		}
		if failed := stage.GetFailedTasks(); failed > 0 {
			line += ", " + english.Plural(int(failed), "failed task", "")
		}
		if failed := stage.GetFailedAttempts(); failed > 0 {
			line += ", " + english.Plural(int(failed), "failed attempt", "")
		}
		lines = append(lines, line)
	}
	if others != "" {
		lines = append(lines, others)
	}
	return lines
}

// stageTable says what each stage did and, in a graph, what it read.
func stageTable(summary *heddlev1.Summary) (rows [][]string) {
	if len(summary.GetStages()) == 0 {
		return nil
	}
	rows = [][]string{{"STAGE", "TASKS", "DONE", "ATTEMPTS", "FAILED ATTEMPTS", "STOPPED ATTEMPTS"}}
	if isGraph(summary) {
		rows[0] = append(rows[0], "READS")
	}
	for _, stage := range summary.GetStages() {
		row := []string{stage.GetName()}
		if stage.GetCheckpoint() {
			row[0] += " (checkpoint)"
		}
		for _, count := range []uint32{
			stage.GetTasks(), stage.GetDone(), stage.GetAttempts(), stage.GetFailedAttempts(), stage.GetStoppedAttempts(),
		} {
			row = append(row, fmt.Sprint(count))
		}
		if isGraph(summary) {
			row = append(row, strings.Join(Sources(summary, stage), ", "))
		}
		rows = append(rows, row)
	}
	return rows
}
