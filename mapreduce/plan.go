package mapreduce

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/mr/task"
)

const (
	rowBytes = 100
	maxRows  = 1 << 50
)

// Plan implements [task.Program].
func (p *pipeline) Plan(ctx context.Context, planning *task.Planning) (*mrpb.Plan, error) {
	// A folder that is listed twice might not hold the same files.
	listed := map[string][]input.File{}
	for _, name := range p.inputNames() {
		var err error
		if listed[name], err = planning.Files(ctx, name, input.ListOptions{}); err != nil {
			return nil, err
		}
	}
	sizes, ownBytes := make([]task.Sizes, len(p.nodes)), make([]int64, len(p.nodes))
	for i, n := range p.nodes {
		size := &sizes[i]
		var inputs []wholeInput
		for _, from := range n.origins() {
			whole := from.wholeInput(listed[from.name])
			splits, err := whole.split(ctx, planning, n.sortedInputs())
			if err != nil {
				return nil, err
			}
			inputs, size.Splits, ownBytes[i] = append(inputs, whole), append(size.Splits, splits), ownBytes[i]+whole.bytes
		}
		if n.mapOnly() {
			continue
		}
		// What a stage will emit is unknown, so the files behind it stand for that.
		var behind int64
		for upstream, marked := range p.graph.Upstream(i) {
			if marked {
				behind += ownBytes[upstream]
			}
		}
		size.Reducers = cmp.Or(n.reducers(), planning.Reducers(behind))
		var err error
		if size.Boundaries, err = n.boundaries(ctx, planning, inputs, size.Reducers); err != nil {
			return nil, err
		}
	}
	return planning.Plan(p.graph, sizes)
}

// A wholeInput is all the files or rows of one input. That of a stage is empty.
type wholeInput struct {
	layout
	files []input.File
	bytes int64
}

func (o origin) wholeInput(files []input.File) wholeInput {
	if o.stage != nil || o.generated {
		return wholeInput{layout: o.layout, bytes: o.rows * rowBytes}
	}
	s := wholeInput{layout: o.layout, files: slices.Clone(files)}
	for i, file := range files {
		s.files[i].Whole = file.Whole || !o.splittable
		s.bytes += file.Size
	}
	return s
}

// split gives each map its share.
func (s wholeInput) split(ctx context.Context, p *task.Planning, sortedInputs int) ([]*mrpb.Split, error) {
	if n := s.linesPerMap; n > 0 {
		return input.NLines(ctx, p.Stores, s.files, n)
	}
	return s.cut(p.SplitBytes(s.bytes, sortedInputs))
}

// cut makes splits of about size bytes.
func (s wholeInput) cut(size int64) (splits []*mrpb.Split, err error) {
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
