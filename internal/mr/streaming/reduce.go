package streaming

import (
	"context"
	"io"

	"github.com/heddle/heddle/internal/mr/engine/merge"
	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/streaming/aggregate"
	"github.com/heddle/heddle/internal/mr/streaming/keyfield"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
	"github.com/heddle/heddle/internal/mr/task"
)

func (r *run) reduce(ctx context.Context) error {
	if r.Shuffle.Order != nil {
		r.attempt.SpellKey = keyfield.Spell
	}
	groups, err := r.attempt.Gather(nil, nil)
	if err != nil {
		return err
	}
	_, hasInput := groups.NextGroup()
	records := originalKeys(r.Shuffle.Order, ungrouped{groups})
	return r.output(task.ReduceOutputRecords, func(emit emitFunc) error {
		switch {
		case r.Reducer.Kind == spec.Identity:
			return emitAll(records, emit)
		case r.Reducer.Kind == spec.Aggregate:
			return aggregate.Reduce(records, emit)
		case !hasInput:
			return r.runIdleReducer(ctx)
		default:
			return r.pipe(ctx, reducerRole, r.Reducer, r.feedRecords(r.Reducer, records), emit)
		}
	})
}

// runIdleReducer runs a reducer that has no input. Hadoop heeds its exit status
// and drops all that it prints, its counters too.
func (r *run) runIdleReducer(ctx context.Context) error {
	command, err := r.command(reducerRole, r.Reducer)
	if err != nil {
		return err
	}
	command.Reporter = uncounted{r.attempt}
	return command.Run(ctx, func(io.Writer) error { return nil }, func(stdout io.Reader) error {
		_, err := io.Copy(io.Discard, stdout)
		return err
	})
}

type uncounted struct{ *task.Attempt }

func (uncounted) Count(string, string, int64) {}

// feedRecords returns what writes the map's output to a combiner or reducer.
func (r *run) feedRecords(step spec.Step, records runs.Iterator) func(io.Writer) error {
	return func(stdin io.Writer) error {
		lines := &lineWriter{w: stdin, wire: step.In}
		write := lines.write
		if r.Valueless(r.Mapper) {
			null := []byte("(null)") // how Java spells the lack of a value
			write = func(key, _ []byte) error { return lines.write(key, null) }
		}
		if err := emitAll(records, write); err != nil {
			return err
		}
		return lines.flush()
	}
}

// ungrouped reads on from one group into the next.
type ungrouped struct{ *merge.Groups }

func (u ungrouped) Next() (key, value []byte, ok bool) {
	if key, value, ok = u.Groups.Next(); ok {
		return key, value, true
	}
	u.NextGroup()
	return u.Groups.Next()
}
