package mapreduce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/heddle/heddle/internal/mr/task"
)

// A compiled job has been checked, and runs in terms of bytes.
type compiled interface {
	task.Program
	outline() outline
}

// An outline is what a job's client needs to know of it.
type outline struct {
	generated bool
	// reducers is nil if the user may choose.
	reducers *uint32
}

// A typedJob is a Job in its general form, with the defaults filled in.
type typedJob[K, V any] struct {
	Job[K, V]
	keys   coder[K]
	values coder[V]
}

func (j Job[K, V]) command() Command {
	return Command{Name: j.Name, NoInput: j.Input.generated || j.Source.layout.generated, Define: always(j)}
}

func (j Job[K, V]) compile() (compiled, error) {
	if err := j.check(); err != nil {
		return nil, err
	}
	typed := &typedJob[K, V]{Job: j}
	if j.Map != nil {
		typed.Source = j.mapEach()
	}
	if j.Sink.run == nil {
		typed.Sink = j.reduceEach()
	}
	if err := cmp.Or(typed.Source.layout.invalid, typed.Sink.invalid); err != nil || j.MapOnly {
		return typed, err
	}
	return typed, typed.setCoders()
}

// check finds the mistakes that the compiler cannot.
func (j Job[K, V]) check() error {
	source, sink := j.Source.run != nil, j.Sink.run != nil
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
		default:
			groups.copy(emit)
		}
		return nil
	})
}

func (j *typedJob[K, V]) outline() outline {
	o := outline{generated: j.Source.layout.generated}
	if j.MapOnly || j.Reducers > 0 {
		o.reducers = new(uint32(j.Reducers))
	}
	return o
}

// Run implements [task.Program].
func (j *typedJob[K, V]) Run(ctx context.Context, attempt *task.Attempt) error {
	t := newTask(ctx, attempt)
	switch {
	case len(attempt.Stage.GetSources()) > 0:
		return j.reduce(t)
	case j.MapOnly:
		return j.Output.write(t, task.MapOutputRecords, func(emit func(K, V)) error { return j.Source.run(t, emit) })
	}
	emit, err := j.collector(t)
	if err != nil {
		return err
	}
	return task.Own(j.Source.run(t, emit))
}
