package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

// A chart has room for at least fewestColumns, so that two tasks do not fill it.
const fewestColumns, skewColumns = 12, 100

// A skew chart ranks a stage's tasks by the size of their input.
type skew struct {
	Stage string
	// Ranked of its Tasks have an input whose size is known.
	Ranked, Tasks   int
	Median, Largest string
	LargestTask     string
	Columns         []column
}

// A column is placed as shares of its chart.
type column struct {
	X, Y, Width, Height float64
	Title               string
}

func skewsOf(report *heddlev1.Report) (skews []skew) {
	inputs := inputSizes(report)
	for i, stage := range report.GetStages() {
		sizes, spell := inputs[i], func(n int64) string { return units.Bytes(n).String() }
		if len(stage.GetInputRecords()) > 0 {
			spell = func(n int64) string {
				return humanize.Comma(n) + " " + english.PluralWord(int(min(n, 2)), "record", "")
			}
		}
		tasks := slices.SortedFunc(maps.Keys(sizes), func(a, b uint32) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
		if len(tasks) < 2 || sizes[tasks[0]] <= 0 {
			continue
		}
		s := skew{
			Stage: stage.GetName(), Ranked: len(tasks), Tasks: int(stage.GetTasks()),
			Median: spell(sizes[tasks[len(tasks)/2]]), Largest: spell(sizes[tasks[0]]), LargestTask: taskName(stage, tasks[0]),
		}
		count := min(len(tasks), skewColumns)
		for n := range count {
			// Each column shows the largest of the tasks that it stands for.
			task, pitch := tasks[n*len(tasks)/count], 1/float64(max(count, fewestColumns))
			height := max(share(sizes[task], sizes[tasks[0]]), 0.01)
			s.Columns = append(s.Columns, column{
				X: (float64(n) + 0.1) * pitch, Width: 0.8 * pitch, Y: 1 - height, Height: height,
				Title: fmt.Sprintf("%s: %s", taskName(stage, task), spell(sizes[task])),
			})
		}
		skews = append(skews, s)
	}
	return skews
}

// inputSizes gives, by stage and task, the records that have arrived if the stage counts
// those, and else the bytes of a task that has succeeded. Shuffled bytes are compressed,
// so a key that is repeated adds few.
func inputSizes(report *heddlev1.Report) []map[uint32]int64 {
	sizes := make([]map[uint32]int64, len(report.GetStages()))
	for i, stage := range report.GetStages() {
		sizes[i] = map[uint32]int64{}
		for task, records := range stage.GetInputRecords() {
			if records > 0 {
				sizes[i][uint32(task)] = records
			}
		}
	}
	for _, a := range report.GetAttempts() {
		switch stage := at(report.GetStages(), a.GetStage()); {
		case len(stage.GetInputRecords()) > 0:
			sizes[a.GetStage()][a.GetTask()] = at(stage.GetInputRecords(), a.GetTask())
		case stage != nil && a.GetState() == succeeded:
			sizes[a.GetStage()][a.GetTask()] = a.GetInputBytes()
		}
	}
	return sizes
}
