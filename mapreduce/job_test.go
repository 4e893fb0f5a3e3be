package mapreduce_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
	"github.com/heddle/heddle/mapreduce"
)

func sortsNaturally[K cmp.Ordered](t *testing.T, keys ...K) {
	t.Helper()
	job := mapreduce.Job[K, K]{Source: mapreduce.MapFrom(mapreduce.Rows(int64(len(keys))),
		func(_ *mapreduce.Task, rows iter.Seq[int64], emit func(K, K)) error {
			for row := range rows {
				emit(keys[row], keys[row])
			}
			return nil
		})}
	var want strings.Builder
	for _, key := range slices.Sorted(slices.Values(keys)) {
		fmt.Fprintf(&want, "%v\t%[1]v\n", key)
	}
	equal(t, mustRun(t, job, "").output(), want.String())
}

func TestBuiltInCodecsKeepValuesAndOrder(t *testing.T) {
	sortsNaturally(t, "b", "", "a\x00", "a", "\xff")
	sortsNaturally(t, 1, -1, 0, math.MinInt, math.MaxInt, 256)
	sortsNaturally[int32](t, 1, -1, math.MinInt32, math.MaxInt32)
	sortsNaturally[int64](t, 1, -1, math.MinInt64, math.MaxInt64)
	sortsNaturally[uint](t, 1, 0, math.MaxUint, 1<<63)
	sortsNaturally[uint32](t, 1, 0, math.MaxUint32)
	sortsNaturally[uint64](t, 1, 0, math.MaxUint64, 1<<63)
	sortsNaturally[float32](t, 0.1, -0.1, 0, math.MaxFloat32)
	sortsNaturally(t, 0.1, -0.1, -2, 0, math.Inf(1), math.Inf(-1), math.NaN(), math.SmallestNonzeroFloat64)
}

func TestTaskKnowsItsPlaceAndCounts(t *testing.T) {
	input := folder(t, "a", "one\ntwo\n", "b", "three\n")
	r := mustRun(t, mapreduce.Job[string, string]{
		MapOnly: true,
		Source: mapreduce.MapFrom(mapreduce.Lines(), func(t *mapreduce.Task, lines iter.Seq[[]byte], emit func(string, string)) error {
			emit("setup", t.Property("greeting"))
			for line := range lines {
				path, offset := t.Position()
				emit(fmt.Sprint(filepath.Base(path), offset), string(line))
				t.Counter("mine", "letters").Add(int64(len(line)))
			}
			emit("cleanup", "")
			side, err := t.Create(fmt.Sprintf("notes/%d", t.Index()))
			if err == nil {
				_, err = io.WriteString(side, "aside")
			}
			return err
		}),
	}, input)
	equal(t, r.output(), "setup\thello\na0\tone\na4\ttwo\nb0\tthree\ncleanup\t\n")
	equal(t, r.file("notes/0"), "aside")
	equal(t, r.Counter("mine", "letters"), 11)
	equal(t, r.engine(task.MapOutputRecords), 5)
	equal(t, r.engine(task.InputBytes), 14)
}

func TestSamplingLeavesNoTrace(t *testing.T) {
	r := mustRun(t, mapreduce.Job[[]byte, nothing]{
		TotalOrder: true, Reducers: 2,
		Map: func(t *mapreduce.Task, line []byte, emit func([]byte, nothing)) error {
			t.Counter("mine", "lines").Add(1)
			emit(line, nothing{})
			_, err := t.Create("side-" + string(line))
			return err
		},
	}, text(t, "b\na\n"))
	equal(t, r.names(), []string{"_SUCCESS", "part-00000", "part-00001", "side-a", "side-b"})
	equal(t, r.Counter("mine", "lines"), 2)
}

func TestReducerMaySkipValuesAndTheHeavyKeyIsNamed(t *testing.T) {
	r := mustRun(t, mapreduce.Job[int, string]{
		Map: func(_ *mapreduce.Task, line []byte, emit func(int, string)) error {
			emit(len(line), string(line))
			return nil
		},
		Partition: func(key, reducers int) int { return key % reducers },
		Reduce: func(_ *mapreduce.Task, key int, values iter.Seq[string], emit func(int, string)) error {
			for value := range values {
				emit(key, value)
				break
			}
			return nil
		},
	}, text(t, "a\nbb\nccc\nddd\neee\n"), "--reducers=2")
	equal(t, r.file("part-00000"), "2\tbb\n")
	equal(t, r.file("part-00001"), "1\ta\n3\tccc\n")
	last := r.Successes[2]
	equal(t, string(last.GetHeaviestKey()), "3")
	equal(t, []int64{last.GetHeaviestKeyRecords(), last.GetInputRecords()}, []int64{3, 4})
}

func TestOrderThatTiesKeepsKeysApart(t *testing.T) {
	r := mustRun(t, mapreduce.Job[string, int]{
		Map: eachWord(func(string) int { return 1 }), Combine: mapreduce.Sum[int],
		Order: func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) },
	}, text(t, "b A\na B\nA b\n"), "--split-size=4B")
	equal(t, r.output(), "A\t2\na\t1\nB\t1\nb\t2\n")
}

var longAgo = time.Unix(1, 0)

type brokenCodec struct{}

func (brokenCodec) Append(dst []byte, _ nothing) []byte { return dst }
func (brokenCodec) Decode([]byte) (nothing, error)      { return nothing{}, errors.New("no good") }

func TestFailuresNameTheirCause(t *testing.T) {
	type job = mapreduce.Job[[]byte, nothing]
	type emitter = func([]byte, nothing)
	onSecondLine := func(act func(*mapreduce.Task, emitter) error) job {
		return job{TotalOrder: true, Map: func(t *mapreduce.Task, line []byte, emit emitter) error {
			if string(line) == "two" {
				return act(t, emit)
			}
			return nil
		}}
	}
	input := text(t, "one\ntwo\nthree\n")
	for name, c := range map[string]struct {
		job      job
		blame    mrpb.Blame
		message  []string
		position string
	}{
		"error": {
			job:   onSecondLine(func(*mapreduce.Task, emitter) error { return errors.New("boom") }),
			blame: mrpb.Blame_BLAME_TASK, message: []string{"boom"}, position: input + ", offset 4",
		},
		"panic": {
			job:   onSecondLine(func(*mapreduce.Task, emitter) error { panic("boom") }),
			blame: mrpb.Blame_BLAME_TASK, message: []string{"panic: boom\n", "job_test.go:"}, position: input + ", offset 4",
		},
		"huge record": {
			job: onSecondLine(func(_ *mapreduce.Task, emit emitter) error {
				emit(make([]byte, 1<<20), nothing{})
				return nil
			}),
			blame: mrpb.Blame_BLAME_JOB, message: []string{"record too large", "more memory"},
		},
		"counters from data": {
			job: onSecondLine(func(t *mapreduce.Task, _ emitter) error {
				for i := range 501 {
					t.Counter("ids", fmt.Sprint(i))
				}
				return nil
			}),
			blame: mrpb.Blame_BLAME_JOB, message: []string{"more than 500 counters"},
		},
		"partition out of range": {
			job:   job{Map: keyOnly, Partition: func(_ []byte, n int) int { return n }},
			blame: mrpb.Blame_BLAME_TASK, message: []string{"partition 2, outside 0 to 1"}, position: input + ", offset 0",
		},
		"panic in Order": {
			job:   job{Map: keyOnly, Reducers: 1, Order: func(_, _ []byte) int { panic("boom") }},
			blame: mrpb.Blame_BLAME_TASK, message: []string{"panic: boom\n", "job_test.go:"}, position: input,
		},
		"codec": {
			job:   job{Map: keyOnly, ValueCodec: brokenCodec{}},
			blame: mrpb.Blame_BLAME_TASK, message: []string{"codec of struct {}", "no good"},
		},
		"values read twice": {
			job: job{Map: keyOnly, Reduce: func(_ *mapreduce.Task, _ []byte, values iter.Seq[nothing], _ emitter) error {
				return fmt.Errorf("got %v, then %v", slices.Collect(values), slices.Collect(values))
			}},
			blame: mrpb.Blame_BLAME_TASK, message: []string{"only once"},
		},
		"input changed": {
			job: job{Map: func(*mapreduce.Task, []byte, emitter) error {
				return os.Chtimes(input, longAgo, longAgo)
			}},
			blame: mrpb.Blame_BLAME_JOB, message: []string{input, "modified"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			failure := attempt(t, c.job, input, "--reducers=2", "--sort-buffer=1MiB").Failure
			equal(t, failure.GetBlame(), c.blame)
			equal(t, failure.GetPosition(), c.position)
			contains(t, failure.GetMessage(), c.message...)
			// Tasks with the same fault must give the same words, to be told once.
			for _, noise := range []string{"goroutine", "0x", "/internal/", "offset"} {
				if strings.Contains(failure.GetMessage(), noise) {
					t.Errorf("%q holds %q", failure.GetMessage(), noise)
				}
			}
		})
	}
}
