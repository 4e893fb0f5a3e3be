package worker

import (
	"context"
	"errors"
	"io"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/mr/engine/shuffle"
)

// transport fetches shuffle outputs from the NodeManagers that serve them.
type transport struct{ container *api.Container }

func (t transport) ReadRanges(ctx context.Context, name, address string, ranges []shuffle.Range, receive func(shuffle.Chunk) error) error {
	node, err := t.container.Node(&heddlev1.NodeRef{Name: name, Address: address})
	if err != nil {
		return err
	}
	request := &heddlev1.ReadFilesRequest{Ranges: make([]*heddlev1.FileRange, len(ranges))}
	for i, r := range ranges {
		request.Ranges[i] = &heddlev1.FileRange{Name: r.File, Offset: r.Offset, Length: r.Length}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chunks, err := node.ReadFiles(ctx, request)
	if err != nil {
		return err
	}
	for {
		chunk, err := chunks.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := receive(shuffle.Chunk{Range: int(chunk.GetRange()), Data: chunk.GetData(), Missing: chunk.GetProblem() != ""}); err != nil {
			return err
		}
	}
}
