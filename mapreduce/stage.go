package mapreduce

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/heddle/heddle/internal/mr/task"
)

// A Stage is a job whose pairs go to other jobs, and not to files. A job that
// reads one with [MapStage] is the end of a pipeline, all of which runs under
// one ApplicationMaster. However many jobs read a stage, it runs once.
//
// The pairs stay on the nodes. If they are lost, they are computed again.
type Stage[K, V any] struct{ vertex *vertex }

// A vertex is a job in a pipeline. Its address tells it from any equal job.
type vertex struct {
	job        AnyJob
	checkpoint bool
	invalid    error
}

// StageOf makes a stage of the pairs that a job would write.
func StageOf[K, V any](job Job[K, V]) Stage[K, V] {
	stage := Stage[K, V]{new(vertex)}
	if job.Sink.run != nil || !job.Output.isZero() {
		stage.vertex.invalid = errors.New("a stage has no Output or Sink: reduce with ReduceStage, and write its pairs with To")
	}
	job.Output.forward = stage
	stage.vertex.job = job
	return stage
}

// ReduceStage makes a stage of the pairs that a reducer emits, which may be of
// any types. It takes the place of the job's Reduce, and is called as by [ReduceTo].
func ReduceStage[K, V, OutK, OutV any](
	job Job[K, V],
	reducer func(t *Task, groups iter.Seq2[K, iter.Seq[V]], emit func(OutK, OutV)) error,
) Stage[OutK, OutV] {
	stage := Stage[OutK, OutV]{new(vertex)}
	if job.Sink.run != nil || job.Reduce != nil || !job.Output.isZero() {
		stage.vertex.invalid = errors.New("ReduceStage takes the place of Reduce, Output and Sink")
	}
	job.Sink = ReduceTo(Output[OutK, OutV]{forward: stage}, reducer)
	stage.vertex.job = job
	return stage
}

// Checkpoint has what the stage hands on stored beside the output as well, until
// the pipeline ends. The loss of a node then repeats neither it nor the stages
// before it. It returns s.
func (s Stage[K, V]) Checkpoint() Stage[K, V] {
	if s.vertex != nil {
		s.vertex.checkpoint = true
	}
	return s
}

// MapStage maps each pair of a stage. The mapper runs in that stage's tasks, and
// is called as the pair is emitted. It must neither change nor keep what the pair
// refers to, which other mappers get too.
func MapStage[K, V, OutK, OutV any](
	stage Stage[K, V], mapper func(t *Task, key K, value V, emit func(OutK, OutV)) error,
) Source[OutK, OutV] {
	return listenTo(stage, func(t *Task, emit func(OutK, OutV)) func(K, V) {
		return func(key K, value V) {
			if err := mapper(t, key, value, emit); err != nil {
				t.attempt.Fail(task.Own(fmt.Errorf("the mapper of stage %s: %w", t.stage, err)))
			}
		}
	})
}

func listenTo[K, V, OutK, OutV any](stage Stage[K, V], taker func(t *Task, emit func(OutK, OutV)) func(K, V)) Source[OutK, OutV] {
	from := origin{stage: stage.vertex}
	if stage.vertex == nil {
		from.invalid = errors.New("it reads a Stage that was not made yet: make each before the jobs that read it")
	}
	return Source[OutK, OutV]{[]mappedInput[OutK, OutV]{{from, func(t *Task, emit func(OutK, OutV)) error {
		t.listeners[stage.vertex] = append(stage.listeners(t), listener[K, V]{t, taker(t, emit)})
		return nil
	}}}}
}

// Pairs is the source that passes the stage's pairs on as they are.
func (s Stage[K, V]) Pairs() Source[K, V] {
	return listenTo(s, func(_ *Task, emit func(K, V)) func(K, V) { return emit })
}

// To is the job that writes the stage's pairs, in a part for each of its tasks.
func (s Stage[K, V]) To(output Output[K, V]) Job[K, V] {
	return Job[K, V]{Source: s.Pairs(), MapOnly: true, Output: output}
}

// listeners holds, for each Stage[K, V], the []listener[K, V] that take its pairs in
// one attempt.
type listeners map[*vertex]any

type listener[K, V any] struct {
	task *Task
	take func(K, V)
}

func (s Stage[K, V]) listeners(t *Task) []listener[K, V] {
	listening, _ := t.listeners[s.vertex].([]listener[K, V])
	return listening
}

// handOn is [Output.write] for a stage.
func (s Stage[K, V]) handOn(t *Task, counter string, produce func(emit func(K, V)) error) error {
	a, listening := t.attempt, s.listeners(t)
	var emitted int64
	err := produce(func(key K, value V) {
		if a.Stopped() {
			return
		}
		emitted++
		a.Progress()
		for _, l := range listening {
			l.task.handed++
			l.take(key, value)
		}
	})
	a.Count(task.EngineGroup, counter, emitted)
	return cmp.Or(a.Err(), task.Own(err))
}
