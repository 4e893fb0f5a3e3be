package mapreduce

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/heddle/heddle/internal/mr/task"
)

// A node is a job of any types that has been checked.
type node interface {
	origins() []origin
	mapOnly() bool
	// sortedInputs counts its inputs if its maps sort every pair, with none combined.
	sortedInputs() int
	// reducers is zero if the user may choose.
	reducers() int
	boundaries(ctx context.Context, p *task.Planning, inputs []wholeInput, reducers int) ([][]byte, error)

	// mapFiles maps the task's split of one of the job's inputs.
	mapFiles(t *Task, input int) error
	// mapStages maps what the job's stages emit while upstream runs.
	mapStages(t *Task, upstream func()) error
	reduce(t *Task) error

	variations() []variation
}

// A typedJob is a Job in its general form, with the defaults filled in.
type typedJob[K, V any] struct {
	Job[K, V]
	keys   coder[K]
	values coder[V]
	// folds says that Combine also does the reducing.
	folds bool
	// sortsSides says that the values are those of a join, in no order but left before right.
	sortsSides bool
}

func (j Job[K, V]) command() Command { return commandOf(j.Name, j) }

func (j Job[K, V]) compile() (*pipeline, error) { return link(map[string]AnyJob{"": j}) }

func (j Job[K, V]) name() string { return j.Name }

func (j Job[K, V]) typed() (node, error) {
	if err := j.check(); err != nil {
		return nil, err
	}
	typed := &typedJob[K, V]{Job: j}
	if j.Map != nil {
		typed.Source = j.mapEach()
	}
	if j.Sink.run == nil {
		typed.Sink, typed.folds = j.reduceEach(), j.Reduce == nil && j.Combine != nil
	}
	for _, in := range typed.Source.mappedInputs {
		if in.invalid != nil {
			return nil, in.invalid
		}
	}
	if typed.Sink.invalid != nil || j.MapOnly {
		return typed, typed.Sink.invalid
	}
	return typed, typed.setCoders()
}

// check finds the mistakes that the compiler cannot.
func (j Job[K, V]) check() error {
	source, sink := len(j.Source.mappedInputs) > 0, j.Sink.run != nil
	shuffles := sink || j.Reduce != nil || j.Combine != nil || j.Reducers != 0 ||
		j.Partition != nil || j.TotalOrder || j.Order != nil || j.Group != nil || j.SortValues
	switch {
	case !source && j.Map == nil:
		return errors.New("it needs a Map or a Source")
	case source && (j.Map != nil || !j.Input.isZero()):
		return errors.New("a Source takes the place of Map and Input: set one or the other")
	case sink && (j.Reduce != nil || !j.Output.isZero()):
		return errors.New("a Sink takes the place of Reduce and Output: set one or the other")
	case j.MapOnly && shuffles:
		return errors.New("MapOnly leaves nothing to combine, partition, order or reduce")
	case j.Reducers < 0 || j.Reducers > task.MaxReducers:
		return fmt.Errorf("it has %d Reducers, outside 0 to %d", j.Reducers, task.MaxReducers)
	case j.TotalOrder && j.Partition != nil:
		return errors.New("TotalOrder takes the place of Partition: set one or the other")
	case j.TotalOrder && j.Reducers > 1 && j.readsStage():
		return errors.New("a Stage cannot be sampled for TotalOrder: leave Reducers unset, for one, or give ranges with a Partition")
	case j.Group != nil && j.Partition == nil && !j.TotalOrder && j.Reducers != 1:
		return errors.New("with Group it needs a Partition that keeps each group together, or TotalOrder, or one reducer")
	default:
		return nil
	}
}

func (j Job[K, V]) mapEach() Source[K, V] {
	input := j.Input
	if input.isZero() {
		input = Lines()
	}
	return MapFrom(input, func(t *Task, records iter.Seq[[]byte], emit func(K, V)) error {
		for record := range records {
			if err := j.Map(t, record, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

func (j Job[K, V]) reduceEach() Sink[K, V] {
	return sinkOf(j.Output, func(t *Task, groups *groups[K, V], emit func(K, V)) error {
		switch {
		case j.Reduce != nil:
			for key, values := range groups.all {
				if err := j.Reduce(t, key, values, emit); err != nil {
					return err
				}
			}
		case j.Combine != nil:
			groups.fold(j.Combine, emit)
		case groups.packed:
			groups.copyPacked(emit)
		default:
			groups.copy(emit)
		}
		return nil
	})
}

func (j Job[K, V]) readsStage() bool {
	return slices.ContainsFunc(j.Source.mappedInputs, func(in mappedInput[K, V]) bool { return in.stage != nil })
}

func (j *typedJob[K, V]) origins() []origin {
	origins := make([]origin, len(j.Source.mappedInputs))
	for i, in := range j.Source.mappedInputs {
		origins[i] = in.origin
	}
	return origins
}

func (j *typedJob[K, V]) mapOnly() bool { return j.MapOnly }

func (j *typedJob[K, V]) sortedInputs() int {
	if j.MapOnly || j.Combine != nil {
		return 0
	}
	return len(j.origins())
}

func (j *typedJob[K, V]) reducers() int {
	if j.TotalOrder && j.readsStage() {
		return 1
	}
	return j.Reducers
}

func (j *typedJob[K, V]) mapFiles(t *Task, input int) error {
	t.attempt.SetOffset(func() int64 { return t.offset })
	return j.collect(t, func(emit func(K, V)) error { return j.Source.mappedInputs[input].run(t, emit) })
}

func (j *typedJob[K, V]) mapStages(t *Task, upstream func()) error {
	return j.collect(t, func(emit func(K, V)) error {
		for _, in := range j.Source.mappedInputs {
			if in.stage == nil {
				continue
			}
			if err := in.run(t, emit); err != nil {
				return err
			}
		}
		upstream()
		t.attempt.Count(task.EngineGroup, task.MapInputRecords, t.handed)
		return t.attempt.Err()
	})
}

// collect sends what the job's mappers emit to its reducers, or else its output.
func (j *typedJob[K, V]) collect(t *Task, produce func(emit func(K, V)) error) error {
	if j.MapOnly {
		return j.Output.write(t, task.MapOutputRecords, produce)
	}
	emit, err := j.collector(t)
	if err != nil {
		return err
	}
	return task.Own(produce(emit))
}
