package streaming

import (
	"context"
	"fmt"
	"io"

	"github.com/heddle/heddle/internal/mr/engine/runs"
	"github.com/heddle/heddle/internal/mr/engine/sorter"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/streaming/aggregate"
	"github.com/heddle/heddle/internal/mr/streaming/spec"
	"github.com/heddle/heddle/internal/mr/task"
)

// skippedRecords counts the input records that were over the user's length limit.
const skippedRecords = "Skipped long records"

// collect sends what the stage's mappers emit to its reducers, or else its output.
func (r *run) collect(ctx context.Context, produce func(emitFunc) error) error {
	if r.Reducers == 0 {
		return r.output(task.MapOutputRecords, produce)
	}
	partition, err := partitioner(r.Shuffle, r.Reducers)
	if err != nil {
		return task.Permanent(err)
	}
	sorted, err := r.attempt.Branches[r.program.graph.Branch(r.layout, r.node)].NewSorter(nil, r.combiner(ctx))
	if err != nil {
		return err
	}
	var sortKey []byte
	return produce(func(key, value []byte) error {
		if order := r.Shuffle.Order; order != nil {
			sortKey = order.AppendSortKey(sortKey[:0], key)
			return sorted.Add(partition(key), sortKey, value)
		}
		return sorted.Add(partition(key), key, value)
	})
}

// mapTo passes the split through the mapper.
func (r *run) mapTo(ctx context.Context, emit emitFunc) (err error) {
	in := &reader{Input: r.Input, attempt: r.attempt, textOnly: r.Mapper.Kind == spec.Identity}
	if r.Mapper.Kind == spec.Identity {
		err = r.readSplit(func(source *input.Source) error {
			return in.read(source, func(key, value []byte) error {
				r.attempt.Progress()
				return emit(key, value)
			})
		})
	} else {
		err = r.pipe(ctx, mapperRole, r.Mapper, func(stdin io.Writer) error { return r.feedMapper(in, stdin) }, emit)
	}
	r.attempt.Count(task.EngineGroup, task.MapInputRecords, in.records)
	if in.skipped > 0 {
		r.attempt.Count(task.EngineGroup, skippedRecords, in.skipped)
		r.attempt.Warn(fmt.Sprintf(
			"input lines of %d bytes or more were skipped, as mapreduce.input.linerecordreader.line.maxlength asks; the counter %q tells how many",
			r.Input.Text.MaxLength, skippedRecords))
	}
	return err
}

func (r *run) feedMapper(in *reader, stdin io.Writer) error {
	if in.Records == spec.RawBytes {
		return r.readSplit(func(source *input.Source) error {
			in.records++
			_, err := io.Copy(stdin, source)
			return err
		})
	}
	if r.Mapper.In.ValueOnly && in.Records == spec.Lines {
		return r.readSplit(func(source *input.Source) error { return in.copyLines(source, stdin) })
	}
	lines := &lineWriter{w: stdin, wire: r.Mapper.In}
	if err := r.readSplit(func(source *input.Source) error { return in.read(source, lines.write) }); err != nil {
		return err
	}
	return lines.flush()
}

func (r *run) readSplit(read func(*input.Source) error) error {
	return r.attempt.ReadSplit(func(_ *mrpb.Chunk, source *input.Source) error { return read(source) })
}

func (r *run) combiner(ctx context.Context) sorter.Combiner {
	if r.Combiner.Kind == spec.Identity {
		return nil
	}
	return func(records runs.Iterator, emit emitFunc) error {
		records = originalKeys(r.Shuffle.Order, records)
		if r.Combiner.Kind == spec.Aggregate {
			return aggregate.Combine(records, sortKeys(r.Shuffle.Order, emit))
		}
		ordered := &inOrder{emit: emit}
		if err := r.pipe(ctx, combinerRole, r.Combiner, r.feedRecords(r.Combiner, records), sortKeys(r.Shuffle.Order, ordered.add)); err != nil {
			return err
		}
		return ordered.flush()
	}
}
