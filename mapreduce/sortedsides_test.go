package mapreduce_test

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/mapreduce"
)

func TestAJoinHasEveryValueOfRunsOfOneKey(t *testing.T) {
	type (
		either = mapreduce.Either[string, string]
		job    = mapreduce.Job[string, either]
	)
	random := rand.New(rand.NewPCG(5, 5))
	var pairs [2][]mapreduce.Pair[string, string]
	values := map[string][2][]string{}
	for range 300 {
		// Each key is the start of another, and so could be taken for it with a side.
		key, side := "a\x00\x01\x00\x01 long key"[:random.IntN(15)], min(1, random.IntN(5))
		sides := values[key]
		for range 1 + random.IntN(12) {
			value := strings.Repeat("v", random.IntN(1<<random.IntN(9)))
			pairs[side], sides[side] = append(pairs[side], pair(key, value)), append(sides[side], value)
		}
		values[key] = sides
	}
	// The reducer leaves the values of some keys unread.
	spell := func(key string, left []string, right iter.Seq[string]) string {
		if len(key)%3 == 0 {
			return fmt.Sprintf("%q", slices.Sorted(slices.Values(left)))
		}
		return fmt.Sprintf("%q %q", slices.Sorted(slices.Values(left)), slices.Sorted(right))
	}
	var want []string
	for key, sides := range values {
		want = append(want, key+"\t"+spell(key, sides[0], slices.Values(sides[1]))+"\n")
	}
	slices.Sort(want)

	source, total := mapreduce.Join(emitting(pairs[0]...), emitting(pairs[1]...)), int64(len(pairs[0])+len(pairs[1]))
	sink := mapreduce.ReduceTo(mapreduce.Output[string, string]{},
		func(_ *mapreduce.Task, groups iter.Seq2[string, iter.Seq[either]], emit func(string, string)) error {
			for key, values := range groups {
				left, right := mapreduce.Sides(values)
				emit(key, spell(key, left, right))
			}
			return nil
		})
	for name, j := range map[string]job{
		"hash":         {Source: source},
		"own order":    {Source: source, TotalOrder: true, Order: descending},
		"own group":    {Source: source, TotalOrder: true, Group: cmp.Compare[string]},
		"own codec":    {Source: source, KeyCodec: plainCodec{}},
		"from a stage": {Source: mapreduce.StageOf(job{Source: source}).Pairs()},
	} {
		j.Sink = sink
		r := mustRun(t, j, "", "--reducers=3", "--split-size=50KiB")
		if got := r.sortedLines(); !slices.Equal(got, want) {
			t.Errorf("%s: got %.200q", name, got)
		}
		if name != "from a stage" {
			equal(t, r.Counter(task.EngineGroup, task.MapOutputRecords), total)
			equal(t, r.Counter(task.EngineGroup, task.ReduceInputRecords), total)
		}
	}
}

func TestTheSidesOfAnEarlierKeyStayAsTheyWere(t *testing.T) {
	type either = mapreduce.Either[int, int]
	r := runOn(t, mapreduce.Job[int, either]{
		Source: mapreduce.Join(emitting(pair(1, 10), pair(2, 20)), emitting(pair(1, 11), pair(2, 21))), Reducers: 1,
		Sink: mapreduce.ReduceTo(mapreduce.Output[int, int]{},
			func(_ *mapreduce.Task, groups iter.Seq2[int, iter.Seq[either]], _ func(int, int)) error {
				var firstLeft []int
				var firstRight iter.Seq[int]
				for key, values := range groups {
					left, right := mapreduce.Sides(values)
					if key == 1 {
						firstLeft, firstRight = left, right
					} else if firstLeft[0] != 10 {
						return fmt.Errorf("the left side became %v", firstLeft)
					}
					_ = slices.Collect(firstRight)
				}
				return nil
			}),
	}, nil)
	contains(t, r.Failure.GetMessage(), "the right side of a join can be ranged over only once")
}
