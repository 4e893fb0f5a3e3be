package mapreducetest_test

import (
	"iter"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/heddle/heddle/mapreduce"
	"github.com/heddle/heddle/mapreduce/mapreducetest"
)

type (
	job     = mapreduce.Job[string, float64]
	reducer = func(*mapreduce.Task, string, iter.Seq[float64], func(string, float64)) error
)

var numbers = mapreducetest.Files{"in": "0.1\n0.2\n0.3\n7.7\n"}

func folding(combine func(a, b float64) float64, reduce reducer) job {
	return job{Name: "fold", Combine: combine, Reduce: reduce, Map: func(_ *mapreduce.Task, line []byte, emit func(string, float64)) error {
		n, err := strconv.ParseFloat(string(line), 64)
		emit("all", n)
		return err
	}}
}

func count(_ *mapreduce.Task, key string, values iter.Seq[float64], emit func(string, float64)) error {
	emit(key, float64(len(slices.Collect(values))))
	return nil
}

func TestACombineThatChangesTheResultIsNoticed(t *testing.T) {
	mean := func(a, b float64) float64 { return (a + b) / 2 }
	runs := 0.0
	unsteady := func(_ *mapreduce.Task, key string, _ iter.Seq[float64], emit func(string, float64)) error {
		runs++
		emit(key, runs)
		return nil
	}
	for name, c := range map[string]struct {
		job  job
		want string
	}{
		"a sum, but for rounding":  {folding(mapreduce.Sum, nil), ""},
		"a maximum":                {folding(func(a, b float64) float64 { return max(a, b) }, nil), ""},
		"a job that is not steady": {folding(mapreduce.Sum, unsteady), ""},
		"a mean":                   {folding(mean, nil), "opposite order"},
		"the first":                {folding(func(a, _ float64) float64 { return a }, nil), `has "all\t7.7" in place of "all\t0.1"`},
		"a reducer that counts":    {folding(mapreduce.Sum, count), `the maps do not combine, part-00000 has "all\t4" in place of "all\t1"`},
		"a mean in a stage":        {mapreduce.StageOf(folding(mean, nil)).To(mapreduce.Output[string, float64]{}), "the Combine of fold"},
	} {
		result, err := mapreducetest.Try(t, c.job, numbers)
		if got := result.CombineWarning; err != nil || !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: want %q, got %q, %v", name, c.want, got, err)
		}
	}
	result, err := mapreducetest.Try(t, folding(func(a, _ float64) float64 { return a + 1 }, nil), mapreducetest.Files{"in": "1\n1\n1\n"})
	if err != nil || !strings.Contains(result.CombineWarning, "swapped") {
		t.Errorf("a Combine that counts its calls: got %q, %v", result.CombineWarning, err)
	}
}

type recorder struct {
	testing.TB
	errors int
}

func (r *recorder) Error(...any) { r.errors++ }

func TestRunShowsTheWarning(t *testing.T) {
	r := &recorder{TB: t}
	if result := mapreducetest.Run(r, folding(mapreduce.Sum, count), numbers); r.errors != 1 ||
		!slices.Equal(result.Lines(), []string{"all\t1"}) {
		t.Errorf("%d errors, and the lines %q", r.errors, result.Lines())
	}
}

func TestNamedInputs(t *testing.T) {
	source := mapreduce.MapFrom(mapreduce.Lines(), func(_ *mapreduce.Task, lines iter.Seq[[]byte], emit func(string, float64)) error {
		for line := range lines {
			emit(string(line), 1)
		}
		return nil
	})
	union := job{Source: mapreduce.Union(source.Named("left"), source.Named("right")), Combine: mapreduce.Sum[float64]}
	if got := mapreducetest.Run(t, union, mapreducetest.Files{"left=in": "a\nb", "right=in": "b"}).Lines(); !slices.Equal(got,
		[]string{"a\t1", "b\t2"}) {
		t.Errorf("got %q", got)
	}
}

func TestFailuresAreReturned(t *testing.T) {
	for want, c := range map[string]struct {
		job   job
		files mapreducetest.Files
		args  []string
	}{
		"in, offset 2: strconv.ParseFloat": {folding(nil, nil), mapreducetest.Files{"in": "1\nx\n"}, nil},
		"needs a Map":                      {job{}, numbers, nil},
		"unknown flag":                     {folding(nil, nil), numbers, []string{"--nonsense"}},
		"IN... is missing":                 {folding(nil, nil), nil, nil},
		"relative path":                    {folding(nil, nil), mapreducetest.Files{"../in": ""}, nil},
	} {
		if _, err := mapreducetest.Try(t, c.job, c.files, c.args...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
