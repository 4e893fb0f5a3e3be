package mapreduce_test

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/mr/task/tasktest"
	"github.com/heddle/heddle/mapreduce"
)

type (
	numbers     = mapreduce.Job[int, int]
	numberPair  = mapreduce.Pair[int, int]
	numberStage = mapreduce.Stage[int, int]
)

// runOn is attempt for several inputs.
func runOn(t testing.TB, program mapreduce.Program, inputs []string, args ...string) run {
	t.Helper()
	out := filepath.Join(t.TempDir(), "out")
	job, loaded, err := mapreduce.Ship(program, mapreduce.Options{Inputs: inputs, Output: out, Args: args})
	must(t, err)
	job.Container = units.Resources(256*units.MiB, units.CPU)
	return run{tasktest.Run(t, job, loaded), t, out}
}

func (r run) in(folder string) run {
	r.t.Helper()
	if r.Failure != nil {
		r.t.Fatal(r.Failure.GetMessage())
	}
	r.dir = filepath.Join(r.dir, folder)
	return r
}

func (r run) stages() (stages []string) {
	for _, stage := range r.Plan.GetStages() {
		stages = append(stages, fmt.Sprint(stage.GetName(), stage.GetSources()))
	}
	return stages
}

// stir is a different mapper for each salt. It drops some pairs.
func stir(salt int, p numberPair, emit func(int, int)) {
	if (p.Key+salt)%11 != 0 {
		emit((p.Key*7+p.Value+salt)%23, p.Value%100+salt)
	}
}

func readNumbers(salt int) mapreduce.Source[int, int] {
	return mapreduce.MapFrom(mapreduce.Lines(), func(_ *mapreduce.Task, lines iter.Seq[[]byte], emit func(int, int)) error {
		for line := range lines {
			var p numberPair
			if _, err := fmt.Sscan(string(line), &p.Key, &p.Value); err != nil {
				return err
			}
			stir(salt, p, emit)
		}
		return nil
	})
}

// A model is a stage, and the pairs that it should give.
type model struct {
	stage numberStage
	pairs []numberPair
}

// randomStage reads files or earlier stages, the same one twice too.
func randomStage(random *rand.Rand, files map[string][]numberPair, earlier []model) model {
	var sources []mapreduce.Source[int, int]
	var pairs []numberPair
	for range 1 + random.IntN(3) {
		salt, name := random.IntN(50), []string{"a", "b"}[random.IntN(2)]
		source, read := readNumbers(salt).Named(name), files[name]
		if len(earlier) > 0 && random.IntN(4) > 0 {
			from := earlier[random.IntN(len(earlier))]
			source, read = mapreduce.MapStage(from.stage, func(_ *mapreduce.Task, key, value int, emit func(int, int)) error {
				stir(salt, numberPair{Key: key, Value: value}, emit)
				return nil
			}), from.pairs
		}
		for _, p := range read {
			stir(salt, p, func(key, value int) { pairs = append(pairs, numberPair{Key: key, Value: value}) })
		}
		sources = append(sources, source)
	}
	job := numbers{Source: mapreduce.Union(sources...), Reducers: 1 + random.IntN(3)}
	switch random.IntN(5) {
	case 0, 1:
		job.MapOnly, job.Reducers = true, 0
	case 2:
		job.Order = func(a, b int) int { return b - a }
	default:
		job.Combine = mapreduce.Sum[int]
		sums := map[int]int{}
		for _, p := range pairs {
			sums[p.Key] += p.Value
		}
		pairs = nil
		for key, sum := range sums {
			pairs = append(pairs, numberPair{Key: key, Value: sum})
		}
	}
	stage := mapreduce.StageOf(job)
	if random.IntN(3) == 0 {
		stage.Checkpoint()
	}
	return model{stage, pairs}
}

func linesOf(pairs []numberPair) (lines []string) {
	for _, p := range pairs {
		lines = append(lines, fmt.Sprintf("%d\t%d\n", p.Key, p.Value))
	}
	slices.Sort(lines)
	return lines
}

func TestRandomGraphsGiveWhatTheirStagesWouldInTurn(t *testing.T) {
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		files, inputs := map[string][]numberPair{}, []string(nil)
		for _, name := range []string{"a", "b"} {
			for range 1 + random.IntN(40) {
				files[name] = append(files[name], numberPair{Key: random.IntN(100), Value: random.IntN(100)})
			}
			inputs = append(inputs, name+"="+text(t, strings.Join(linesOf(files[name]), "")))
		}
		both := numbers{Source: mapreduce.Union(readNumbers(0).Named("a"), readNumbers(0).Named("b")), MapOnly: true}
		outputs, want := map[string]mapreduce.AnyJob{"both": both}, map[string][]string{}
		var stages []model
		for i := range 6 {
			stages = append(stages, randomStage(random, files, stages))
			if name := fmt.Sprint("out", i); i == 5 || random.IntN(2) == 0 {
				outputs[name], want[name] = stages[i].stage.To(mapreduce.Output[int, int]{}), linesOf(stages[i].pairs)
			}
		}
		r := runOn(t, mapreduce.Pipeline{Outputs: outputs}, inputs, "--split-size=128B", "--sort-buffer=16MiB")
		for name, lines := range want {
			if got := r.in(name).sortedLines(); !slices.Equal(got, lines) {
				t.Fatalf("seed %d, %s of %q: got %q, want %q", seed, name, r.stages(), got, lines)
			}
		}
		equal(t, r.names(), append([]string{"_SUCCESS"}, slices.Sorted(maps.Keys(outputs))...))
		if left, err := os.ReadDir(filepath.Dir(r.dir)); err != nil || len(left) != 1 {
			t.Errorf("seed %d: beside the output are %v, %v", seed, left, err)
		}
	}
}

func TestJoinHasKeysOfEitherSideAndOfBoth(t *testing.T) {
	type either = mapreduce.Either[string, string]
	read := mapreduce.MapFrom(mapreduce.KeyValues(" "),
		func(_ *mapreduce.Task, rows iter.Seq[mapreduce.Pair[[]byte, []byte]], emit func(string, string)) error {
			for row := range rows {
				emit(string(row.Key), string(row.Value))
			}
			return nil
		})
	job := mapreduce.Job[string, either]{
		Source: mapreduce.Join(read.Named("left"), read), TotalOrder: true, Reducers: 2, SortValues: true,
		Sink: mapreduce.ReduceTo(mapreduce.Output[string, string]{},
			func(_ *mapreduce.Task, groups iter.Seq2[string, iter.Seq[either]], emit func(string, string)) error {
				for key, values := range groups {
					left, right := mapreduce.Sides(values)
					emit(key, fmt.Sprint(left, slices.Collect(right)))
				}
				return nil
			}),
	}
	r := runOn(t, job, []string{
		text(t, "both 2\nright 3\n"), "left=" + text(t, "both z\nleft x\nboth y\n"), filepath.Join(folder(t, "day=1", "both 1\n"), "day=1"),
	}).in("")
	equal(t, r.output(), "both\t[y z] [1 2]\nleft\t[x] []\nright\t[] [3]\n")
	equal(t, r.stages(), []string{"map:left[]", "map[]", "reduce[0 1]"})
}

func TestAGroupThatMixesTheSidesOfAJoinFails(t *testing.T) {
	type either = mapreduce.Either[int, int]
	r := runOn(t, mapreduce.Job[int, either]{
		Source: mapreduce.Join(emitting(pair(2, 20)), emitting(pair(1, 10))), Reducers: 1, Group: func(_, _ int) int { return 0 },
		Reduce: func(_ *mapreduce.Task, _ int, values iter.Seq[either], _ func(int, either)) error {
			left, right := mapreduce.Sides(values)
			return fmt.Errorf("got %v and %v", left, slices.Collect(right))
		},
	}, nil)
	contains(t, r.Failure.GetMessage(), "a left value of a join came after a right one")
}

func TestEachStageHasItsOwnSideFilesAndNumbers(t *testing.T) {
	note := func(t *mapreduce.Task, key, value int, emit func(int, int)) error {
		emit(key, value)
		file, err := t.Create(fmt.Sprint("note-", t.Index(), "-", key))
		if err == nil {
			_, err = io.WriteString(file, "seen")
		}
		return err
	}
	first := mapreduce.StageOf(numbers{Name: "first", Source: readNumbers(0)})
	inner := mapreduce.StageOf(numbers{Name: "inner", Source: mapreduce.MapStage(first, note), MapOnly: true})
	r := runOn(t, numbers{Source: mapreduce.Union(readNumbers(1), mapreduce.MapStage(inner, note)), MapOnly: true},
		[]string{text(t, "1 1\n")}).in("")
	equal(t, r.names(), []string{"_SUCCESS", "_inner", "note-0-8", "part-00000", "part-00001"})
	equal(t, r.file("_inner/note-0-8")+r.output(), "seen8\t1\n9\t2\n")
	equal(t, r.stages(), []string{"first/map[]", "first/reduce[0]", "stage3/map[]"})
}

func TestAFailingMapperNamesItsStage(t *testing.T) {
	first := mapreduce.StageOf(numbers{Name: "first", Source: readNumbers(0)})
	r := runOn(t, numbers{Name: "second", Source: mapreduce.MapStage(first, func(*mapreduce.Task, int, int, func(int, int)) error {
		return errors.New("no good")
	})}, []string{text(t, "1 1\n")})
	equal(t, r.Failure.GetMessage(), "the mapper of stage second: no good")
}

func TestMistakesInAPipelineAreRefusedBeforeSubmission(t *testing.T) {
	type outputs = map[string]mapreduce.AnyJob
	plain := numbers{Name: "plain", Source: readNumbers(0)}
	after := func(job numbers) numbers { return numbers{Source: mapreduce.StageOf(job).Pairs()} }
	// The nearest that a program can come to a cycle.
	var loop numberStage
	loop = mapreduce.StageOf(numbers{Name: "loop", Source: loop.Pairs()})
	long := plain
	for range 200 {
		long = after(long)
	}
	for want, program := range map[string]mapreduce.Program{
		"stage loop: it reads a Stage that was not made yet": numbers{Source: loop.Pairs()},
		`two stages are named "plain"`:                       mapreduce.Pipeline{Outputs: outputs{"a": after(plain), "b": plain}},
		"stage bare: it needs a Map":                         after(numbers{Name: "bare"}),
		`name "two words" must be`:                           after(numbers{Name: "two words", Source: plain.Source}),
		"a stage has no Output": after(
			numbers{Source: plain.Source, Output: mapreduce.Output[int, int]{Lazy: true}}),
		"cannot be sampled":  numbers{Source: after(plain).Source, TotalOrder: true, Reducers: 2},
		"was never set":      numbers{Source: mapreduce.Union(plain.Source, mapreduce.Source[int, int]{})},
		"takes no name":      numbers{Source: after(plain).Source.Named("x")},
		`input's name "a=b"`: numbers{Source: plain.Source.Named("a=b")},
		`"in" does not say which input it is: want x=IN...`: numbers{Source: plain.Source.Named("x")},
		"x=IN... is missing":         numbers{Source: mapreduce.Union(plain.Source, plain.Source.Named("x"))},
		"needs Outputs":              mapreduce.Pipeline{},
		`output name "../up"`:        mapreduce.Pipeline{Outputs: outputs{"../up": plain}},
		`output "a" has no job`:      mapreduce.Pipeline{Outputs: outputs{"a": nil}},
		"may have 128 sets of tasks": long,
	} {
		_, _, err := mapreduce.Ship(program, mapreduce.Options{Inputs: []string{"in"}, Output: "out"})
		contains(t, fmt.Sprint(err), want)
	}
	_, _, err := mapreduce.Ship(numbers{Source: plain.Source.Named("x")}, mapreduce.Options{Inputs: []string{"x=a"}, Output: "x=b"})
	contains(t, fmt.Sprint(err), "add OUT after it")
}

func TestTheLeftSideOutlastsItsKey(t *testing.T) {
	type either = mapreduce.Either[string, int]
	r := mustRun(t, mapreduce.Job[int, either]{
		Source:   mapreduce.Join(emitting(pair(-300, "a"), pair(7, "c"), pair(7, "b"), pair(1<<40, "")), emitting(pair(7, 1), pair(8, 2))),
		Reducers: 1,
		Sink: mapreduce.ReduceTo(mapreduce.Output[nothing, string]{},
			func(_ *mapreduce.Task, groups iter.Seq2[int, iter.Seq[either]], emit func(nothing, string)) error {
				kept := map[int][]string{}
				for key, values := range groups {
					kept[key], _ = mapreduce.Sides(values)
					slices.Sort(kept[key])
				}
				emit(nothing{}, fmt.Sprintf("%#v", kept))
				return nil
			}),
	}, "")
	equal(t, r.output(), `map[int][]string{-300:[]string{"a"}, 7:[]string{"b", "c"}, 8:[]string(nil), 1099511627776:[]string{""}}`+"\n")
}
