package streaming

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/heddle/heddle/internal/mr/graph"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
	"github.com/heddle/heddle/internal/mr/task"
)

// mapStages maps what the stages that this one reads emit while upstream runs.
// Each mapper gets the lines that a text part of its stage would hold.
func (r *run) mapStages(ctx context.Context, upstream func() error) error {
	var inputs []int
	for i, input := range r.Inputs {
		if input.From != graph.Files && r.program.graph.Emits(r.layout, input.From) {
			inputs = append(inputs, i)
		}
	}
	return r.collect(ctx, func(emit emitFunc) error {
		if len(inputs) > 1 {
			emit = oneAtATime(emit)
		}
		work := upstream
		for _, i := range inputs {
			inner := work
			work = func() error { return r.mapStage(ctx, i, inner, emit) }
		}
		return work()
	})
}

func (r *run) mapStage(ctx context.Context, input int, upstream func() error, emit emitFunc) error {
	a, from, mapper := r.attempt, r.Inputs[input].From, r.specs[input].Mapper
	// A failure stops the attempt at once. Upstream would otherwise run to its
	// end, and a command that is cut off would be blamed before the cause.
	failing := func(err error) error {
		if err != nil {
			a.Fail(err)
		}
		return err
	}
	feed := func(stdin io.Writer) error {
		deferred := &deferredErrorWriter{w: stdin}
		lines := textLines(r.program.stages[from].specs[0], deferred)
		var records int64
		r.listeners[from] = append(r.listeners[from], func(key, value []byte) error {
			records++
			if err := lines.write(key, value); err != nil || !a.Stopped() {
				return err
			}
			return a.Err()
		})
		if err := failing(upstream()); err != nil {
			return err
		}
		a.Count(task.EngineGroup, task.MapInputRecords, records)
		if err := lines.flush(); err != nil {
			return err
		}
		return deferred.err
	}
	take := func(key, value []byte) error { return failing(emit(key, value)) }
	if r.Inputs[input].Direct {
		return feed(lineCutter{mapper.Out, take})
	}
	return r.pipe(ctx, mapperRole, mapper, feed, take)
}

// A deferredErrorWriter holds back its first error and drops all that follows. A mapper
// may stop reading early, and the others that read its stage must not notice.
type deferredErrorWriter struct {
	w   io.Writer
	err error
}

func (p *deferredErrorWriter) Write(data []byte) (int, error) {
	if p.err == nil {
		_, p.err = p.w.Write(data)
	}
	return len(data), nil
}

// A lineCutter takes whole lines, and emits the records that cat would print.
type lineCutter struct {
	wire spec.Wire
	emit emitFunc
}

func (c lineCutter) Write(lines []byte) (int, error) {
	for line := range bytes.Lines(lines) {
		if err := c.emit(cutLine(line[:len(line)-1], &c.wire)); err != nil {
			return 0, err
		}
	}
	return len(lines), nil
}

// oneAtATime is for the commands of several inputs, each of which is drained on
// a goroutine of its own.
func oneAtATime(emit emitFunc) emitFunc {
	var mu sync.Mutex
	return func(key, value []byte) error {
		mu.Lock()
		defer mu.Unlock()
		return emit(key, value)
	}
}

// toAll emits each record to every one of some.
func toAll(emits []emitFunc) emitFunc {
	if len(emits) == 1 {
		return emits[0]
	}
	return func(key, value []byte) error {
		for _, emit := range emits {
			if err := emit(key, value); err != nil {
				return err
			}
		}
		return nil
	}
}
