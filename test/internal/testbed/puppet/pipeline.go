package main

import (
	"errors"
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/heddle/heddle/mapreduce"
)

// pipeline writes the lines of its input, but only if every stage saw the same
// run of every task before it:
//
//	map → deal ─→ left (checkpoint) ─→ join
//	          └─→ right ─────────────┘
//
// Each stage sends lines to reducers chosen by chance, anew in each attempt. deal
// also gives each line a ticket by chance, for which join must find it on both sides.
func pipeline() mapreduce.Program {
	deal := deal()
	return mapreduce.Job[int64, mapreduce.Either[string, string]]{
		Name:   "join",
		Source: mapreduce.Join(detour("left", deal).Checkpoint().Pairs(), detour("right", deal).Pairs()),
		Sink:   mapreduce.ReduceTo(mapreduce.Output[string, nothing]{}, pairUp),
	}
}

// checkpointed is the left branch alone, and then a last stage that copies.
func checkpointed() mapreduce.Program {
	last := mapreduce.ReduceStage(mapreduce.Job[int64, string]{Name: "last", Source: detour("left", deal()).Checkpoint().Pairs()},
		steered("last", func(line string, emit func(int64, string)) { emit(0, line) }))
	return mapreduce.Job[string, nothing]{MapOnly: true,
		Source: mapreduce.MapStage(last, func(_ *mapreduce.Task, _ int64, line string, emit func(string, nothing)) error {
			emit(line, nothing{})
			return nil
		})}
}

func deal() mapreduce.Stage[int64, []byte] {
	byChance := func(line []byte, emit func(int64, []byte)) { emit(rand.Int64(), line) }
	return mapreduce.ReduceStage(mapreduce.Job[int64, []byte]{Name: "deal", Source: mapLines(byChance)}, steered("deal", byChance))
}

// detour hands the lines on under their tickets.
func detour(name string, from mapreduce.Stage[int64, []byte]) mapreduce.Stage[int64, string] {
	type ticketed = mapreduce.Pair[int64, string]
	scatter := mapreduce.MapStage(from, func(_ *mapreduce.Task, ticket int64, line []byte, emit func(int64, ticketed)) error {
		emit(rand.Int64(), ticketed{Key: ticket, Value: string(line)})
		return nil
	})
	return mapreduce.ReduceStage(mapreduce.Job[int64, ticketed]{Name: name, Source: scatter},
		steered(name, func(line ticketed, emit func(int64, string)) { emit(line.Key, line.Value) }))
}

// steered is a reducer that obeys the test, and then takes each value in turn.
func steered[V, OutV any](
	stage string, take func(V, func(int64, OutV)),
) func(*mapreduce.Task, iter.Seq2[int64, iter.Seq[V]], func(int64, OutV)) error {
	return func(t *mapreduce.Task, groups iter.Seq2[int64, iter.Seq[V]], emit func(int64, OutV)) error {
		if err := obey(t, stage); err != nil {
			return err
		}
		for _, values := range groups {
			for value := range values {
				take(value, emit)
			}
		}
		return nil
	}
}

// pairUp fails if the sides disagree, which not even an attempt that is later undone may see.
func pairUp(t *mapreduce.Task, tickets iter.Seq2[int64, iter.Seq[mapreduce.Either[string, string]]], emit func(string, nothing)) error {
	if err := obey(t, "join"); err != nil {
		return err
	}
	for _, sides := range tickets {
		left, right := mapreduce.Sides(sides)
		if !slices.Equal(left, slices.Collect(right)) {
			return errors.New("the branches come from different runs of one task")
		}
		for _, line := range left {
			emit(line, nothing{})
		}
	}
	return nil
}
