package dropin

import (
	"fmt"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestAPipelinesStagesCountAsMapsOrReduces(t *testing.T) {
	for want, stages := range map[string][]*heddlev1.StageSummary{
		"0 0.0, 0 0.0":  nil,
		"0 1.0, 0 0.0":  {{Progress: 1}},
		"4 0.25, 2 0.5": {{Tasks: 1, Progress: 1}, {Tasks: 3}, {Tasks: 2, Progress: 0.5, Sources: []uint32{0, 1}}},
	} {
		maps, reduces := phasesOf(&heddlev1.Summary{Stages: stages})
		if got := fmt.Sprintf("%d %s, %d %s", maps.tasks, maps.completion(), reduces.tasks, reduces.completion()); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
