package display

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/heddle/heddle/api/heddlev1"
)

func TestAGraphShowsWhatEachStageReads(t *testing.T) {
	summary := &heddlev1.Summary{Stages: []*heddlev1.StageSummary{
		{Name: "map:users", Tasks: 1, Done: 1, Attempts: 1, Progress: 1, Checkpoint: true},
		{Name: "map:orders", Tasks: 2, Running: 2, Attempts: 2, Progress: 0.5},
		{Name: "reduce", Tasks: 3, Sources: []uint32{0, 1, 9}},
	}}
	var table strings.Builder
	if err := WriteSummary(&table, summary); err != nil {
		t.Fatal(err)
	}
	got := strings.Join(stageBars(summary), "\n") + "\n" + table.String()
	want := `map:users  [========================] 100%  1/1 done, 0 running
map:orders [============            ]  50%  0/2 done, 2 running
reduce     [                        ]   0%  after map:users, map:orders
STAGE                   TASKS  DONE  ATTEMPTS  FAILED ATTEMPTS  STOPPED ATTEMPTS  READS
map:users (checkpoint)  1      1     1         0                0
map:orders              2      0     2         0                0
reduce                  3      0     0         0                0                 map:users, map:orders
`
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestALongPipelineShowsWhatRuns(t *testing.T) {
	summary := new(heddlev1.Summary)
	for i := range 100 {
		summary.Stages = append(summary.Stages, &heddlev1.StageSummary{Name: fmt.Sprint("s", i), Tasks: 1, Done: uint32(max(0, min(1, 30-i)))})
	}
	summary.Stages[90].Running = 1
	want := "s30 0% (0/1)  s31 0% (0/1)  s32 0% (0/1)  s90 0% (0/1)  30 of 100 stages done"
	if got := progressLine(&heddlev1.Application{Summary: summary}); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if lines := stageBars(summary); len(lines) != maxStageLines+1 || !strings.HasPrefix(lines[maxStageLines-1], "s90 ") {
		t.Errorf("the block is %q", lines)
	}
}
