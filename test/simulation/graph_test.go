//go:build simulation

package simulation

import (
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/mr/mrpb"
)

// A shape is a graph without its sizes.
type shape []stageShape

type stageShape struct {
	sources []uint32
	// saved stages write part files, whether or not others read them.
	saved, checkpoint bool
}

func (s *scenario) newShape() (stages shape) {
	switch kind := s.Rand().IntN(10); {
	case kind == 0:
		stages = shape{{}}
	case kind < 5:
		stages = shape{{}, {sources: []uint32{0}}}
	default:
		stages = s.randomShape(3 + s.Rand().Uint32N(7))
	}
	for i := range stages {
		stages[i].saved = stages[i].saved ||
			!slices.ContainsFunc(stages, func(other stageShape) bool { return slices.Contains(other.sources, uint32(i)) })
	}
	return stages
}

// randomShape favours long chains, with forks, joins and further inputs.
func (s *scenario) randomShape(length uint32) shape {
	stages := make(shape, length)
	for i := range length {
		stage := &stages[i]
		stage.saved, stage.checkpoint = s.chance(15), s.chance(25)
		for source := range i {
			if source == i-1 && s.chance(80) || source < i-1 && s.chance(15) {
				stage.sources = append(stage.sources, source)
			}
		}
	}
	return stages
}

// plan gives another plan each time, as if input kept arriving.
func (j *modelJob) plan() *mrpb.Plan {
	plan := new(mrpb.Plan)
	j.plans = append(j.plans, plan)
	for _, form := range j.shape {
		stage := &mrpb.Stage{
			Name: "reduce", Tasks: 1 + j.Rand().Uint32N(4), Sources: form.sources, Checkpoint: form.checkpoint, Policy: j.policy, Output: j.output,
		}
		if len(form.sources) == 0 {
			stage.Name, stage.Tasks = "map", 2+j.Rand().Uint32N(5)
			for range stage.GetTasks() {
				split := &mrpb.Split{Chunks: []*mrpb.Chunk{{Offset: int64(len(j.plans))}}}
				if j.chance(20) {
					split.Hosts = []string{fmt.Sprint("node-", 1+j.Rand().IntN(4))}
				}
				stage.Splits = append(stage.Splits, split)
			}
		}
		plan.Stages = append(plan.Stages, stage)
	}
	return plan
}

// behind lists every task whose records reach a stage.
func behind(plan *mrpb.Plan, stage uint32) (tasks []taskKey) {
	reached := map[uint32]bool{stage: true}
	for i, spec := range slices.Backward(plan.GetStages()) {
		if !reached[uint32(i)] {
			continue
		}
		for _, source := range spec.GetSources() {
			reached[source] = true
		}
		for task := range spec.GetTasks() {
			if uint32(i) != stage {
				tasks = append(tasks, taskKey{uint32(i), task})
			}
		}
	}
	return tasks
}
