package display

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/reports"
	"github.com/heddle/heddle/internal/mr/task"
)

const barWidth = 24

// Waiting says what an application waits for, if anything.
func Waiting(app *heddlev1.Application) string {
	if api.Ended(app) && !app.GetCleaningUp() {
		return ""
	}
	return cmp.Or(app.GetWaiting(), app.GetSummary().GetWaiting())
}

func waitingLine(reason string) string { return "Waiting: " + cli.Line(reason) }

// Percent rounds a share down, so that 100% means done.
func Percent(share float64) int {
	if share > 0 {
		return int(min(share, 1) * 100)
	}
	return 0
}

func progressBlock(app *heddlev1.Application) []string {
	lines := stageBars(app.GetSummary())
	if reason := Waiting(app); reason != "" {
		lines = append(lines, waitingLine(reason))
	}
	if app.GetCleaningUp() {
		lines = append(lines, "Cleaning up")
	}
	return lines
}

// fold breaks lines that are longer than width.
func fold(lines []string, width int) []string {
	var folded []string
	for _, line := range lines {
		for piece := range slices.Chunk([]rune(line), width) {
			folded = append(folded, string(piece))
		}
	}
	return folded
}

// WriteSummary prints a job's counters, but for the engine's zeros, and what its stages did.
func WriteSummary(w io.Writer, summary *heddlev1.Summary) error {
	var counters [][]string
	group := ""
	for _, counter := range summary.GetCounters() {
		if counter.GetValue() == 0 && counter.GetGroup() == task.EngineGroup {
			continue
		}
		row := []string{"", counter.GetName(), humanize.Comma(counter.GetValue())}
		if counter.GetGroup() != group {
			group, row[0] = counter.GetGroup(), counter.GetGroup()
		}
		counters = append(counters, row)
	}
	if err := cli.Table(w, counters); err != nil {
		return err
	}
	return cli.Table(w, stageTable(summary))
}

// Diagnoses says, a line each, what made an application slow or wasteful.
func Diagnoses(app *heddlev1.Application) (lines []string) {
	for _, d := range reports.Diagnoses(app, time.Now()) {
		lines = append(lines, cli.Line(fmt.Sprintf("%s: %s. Advice: %s.", d.GetTitle(), d.GetEvidence(), d.GetAdvice())))
	}
	return lines
}

// Counters returns a job's counters by group, and then by name.
func Counters(summary *heddlev1.Summary) map[string]map[string]int64 {
	counters := map[string]map[string]int64{}
	for _, counter := range summary.GetCounters() {
		if counters[counter.GetGroup()] == nil {
			counters[counter.GetGroup()] = map[string]int64{}
		}
		counters[counter.GetGroup()][counter.GetName()] = counter.GetValue()
	}
	return counters
}
