package mapreduce

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/heddle/heddle/internal/mr/graph"
)

// A Source is what a job reads: one input or several, each with its mapper.
type Source[K, V any] struct{ mappedInputs []mappedInput[K, V] }

// A mappedInput is one input with its mapper.
type mappedInput[K, V any] struct {
	origin
	// run maps a task's share of the files. If the input is a stage, run has the
	// mapper listen to it and returns at once.
	run func(t *Task, emit func(K, V)) error
}

// An origin is where a mappedInput's records come from: a stage, or else files.
type origin struct {
	stage *vertex
	name  string
	layout
}

// MapFrom maps records of any type. The mapper is called once for each task,
// with all its records, so what it does before and after its loop is the task's
// setup and cleanup. If the input fails, the loop ends early and the task fails.
func MapFrom[R, K, V any](input Input[R], mapper func(t *Task, records iter.Seq[R], emit func(K, V)) error) Source[K, V] {
	return Source[K, V]{[]mappedInput[K, V]{{
		origin: origin{layout: input.layout()},
		run:    func(t *Task, emit func(K, V)) error { return mapper(t, input.records(t), emit) },
	}}}
}

// Named gives a source paths of its own. They stand among the job's inputs as
// "name=PATH", and sources of one name read the same files.
func (s Source[K, V]) Named(name string) Source[K, V] {
	mappedInputs := slices.Clone(s.mappedInputs)
	for i := range mappedInputs {
		in := &mappedInputs[i]
		switch err := graph.CheckName(name); {
		case err != nil:
			in.invalid = fmt.Errorf("its input's %w", err)
		case in.stage != nil || in.generated:
			in.invalid = fmt.Errorf("its input %q reads no files, so it takes no name", name)
		}
		in.name = name
	}
	return Source[K, V]{mappedInputs}
}

// Union gives a job several inputs. The pairs of all their mappers are sorted
// and reduced together.
func Union[K, V any](sources ...Source[K, V]) Source[K, V] {
	var union Source[K, V]
	for _, source := range sources {
		union.mappedInputs = append(union.mappedInputs, source.inputsOrInvalid()...)
	}
	return union
}

// Join brings together the values that two sources have for each key. The
// reducer parts them with [Sides].
func Join[K, L, R any](left Source[K, L], right Source[K, R]) Source[K, Either[L, R]] {
	return Union(
		convertEmit(left, func(emit func(K, Either[L, R])) func(K, L) {
			return func(key K, value L) { emit(key, Either[L, R]{left: value}) }
		}),
		convertEmit(right, func(emit func(K, Either[L, R])) func(K, R) {
			return func(key K, value R) { emit(key, Either[L, R]{isRight: true, right: value}) }
		}))
}

func convertEmit[K, V, W any](source Source[K, V], convert func(func(K, W)) func(K, V)) (converted Source[K, W]) {
	for _, in := range source.inputsOrInvalid() {
		converted.mappedInputs = append(converted.mappedInputs, mappedInput[K, W]{in.origin, func(t *Task, emit func(K, W)) error {
			return in.run(t, convert(emit))
		}})
	}
	return converted
}

// inputsOrInvalid keeps a Source that was never set from passing for an empty input.
func (s Source[K, V]) inputsOrInvalid() []mappedInput[K, V] {
	if len(s.mappedInputs) > 0 {
		return s.mappedInputs
	}
	var unset mappedInput[K, V]
	unset.invalid = errors.New("one of its sources was never set")
	return []mappedInput[K, V]{unset}
}
