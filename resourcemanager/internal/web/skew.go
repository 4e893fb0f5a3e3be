package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
)

const skewColumns = 100

// A skew chart ranks a stage's finished tasks by the size of their input.
type skew struct {
	Stage           string
	Median, Largest *heddlev1.TaskAttempt
	Columns         []column
}

// A column is placed as shares of its chart.
type column struct {
	X, Y, Width, Height float64
	Title               string
}

func skewsOf(report *heddlev1.Report) (skews []skew) {
	winners := map[uint32]map[uint32]*heddlev1.TaskAttempt{}
	for _, a := range report.GetAttempts() {
		if a.GetState() == succeeded {
			if winners[a.GetStage()] == nil {
				winners[a.GetStage()] = map[uint32]*heddlev1.TaskAttempt{}
			}
			winners[a.GetStage()][a.GetTask()] = a
		}
	}
	for i, stage := range report.GetStages() {
		tasks := slices.SortedFunc(maps.Values(winners[uint32(i)]), func(a, b *heddlev1.TaskAttempt) int {
			return cmp.Or(cmp.Compare(b.GetInputBytes(), a.GetInputBytes()), cmp.Compare(a.GetTask(), b.GetTask()))
		})
		if len(tasks) < 2 || tasks[0].GetInputBytes() <= 0 {
			continue
		}
		s := skew{Stage: stage.GetName(), Largest: tasks[0], Median: tasks[len(tasks)/2]}
		count := min(len(tasks), skewColumns)
		for n := range count {
			// Each column shows the largest of the tasks that it stands for.
			a, pitch := tasks[n*len(tasks)/count], 1/float64(count)
			height := max(share(a.GetInputBytes(), s.Largest.GetInputBytes()), 0.01)
			s.Columns = append(s.Columns, column{
				X: (float64(n) + 0.1) * pitch, Width: 0.8 * pitch, Y: 1 - height, Height: height,
				Title: fmt.Sprintf("%s %d: %v in %s", s.Stage, a.GetTask(), units.Bytes(a.GetInputBytes()), millis(a.GetDurationMillis())),
			})
		}
		skews = append(skews, s)
	}
	return skews
}
