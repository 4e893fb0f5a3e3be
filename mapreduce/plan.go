package mapreduce

import (
	"context"
	"fmt"

	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
)

const (
	rowBytes = 100
	maxRows  = 1 << 50
)

// Plan implements [task.Program].
func (j *typedJob[K, V]) Plan(ctx context.Context, p *task.Planning) (*mrpb.Plan, error) {
	whole, err := j.Source.layout.survey(ctx, p)
	if err != nil {
		return nil, err
	}
	var splits []*mrpb.Split
	if n := whole.linesPerMap; n > 0 {
		splits, err = input.NLines(ctx, p.Stores, whole.files, n)
	} else {
		splits, err = whole.cut(p.SplitBytes(whole.bytes))
	}
	if err != nil {
		return nil, err
	}
	reducers := j.Reducers
	if reducers == 0 && !j.MapOnly {
		reducers = p.Reducers(whole.bytes)
	}
	plan, err := p.MapReduce(splits, reducers)
	if err == nil && j.TotalOrder && reducers > 1 {
		plan.Stages[0].Boundaries, err = j.boundaries(ctx, p, whole, reducers)
	}
	return plan, err
}

// A survey is the whole of a job's input.
type survey struct {
	layout
	files []input.File
	bytes int64
}

func (l layout) survey(ctx context.Context, p *task.Planning) (survey, error) {
	if l.generated {
		return survey{layout: l, bytes: l.rows * rowBytes}, nil
	}
	files, err := p.Files(ctx, false)
	s := survey{layout: l, files: files}
	for i := range files {
		files[i].Whole = files[i].Whole || !l.splittable
		s.bytes += files[i].Size
	}
	return s, err
}

// cut makes splits of about size bytes.
func (s survey) cut(size int64) (splits []*mrpb.Split, err error) {
	if s.bytes/size > input.MaxSplits {
		return nil, fmt.Errorf("%w: raise --split-size", input.ErrTooManySplits)
	}
	if !s.generated {
		return input.Pack(s.files, size), nil
	}
	step := (size-1)/rowBytes + 1
	for row := int64(0); row < s.rows; row += step {
		splits = append(splits, &mrpb.Split{Chunks: []*mrpb.Chunk{{Offset: row, Length: min(step, s.rows-row)}}})
	}
	return splits, nil
}
