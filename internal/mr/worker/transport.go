package worker

import (
	"context"
	"errors"
	"io"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/filestream"
	"github.com/heddle/heddle/internal/cluster/identity"
	"github.com/heddle/heddle/internal/mr/engine/shuffle"
)

// minDirect is the size of a request that saves more by a direct call than its handshake costs.
const minDirect = 1 << 20

// transport fetches shuffle outputs from the NodeManagers that serve them.
type transport struct {
	container   *api.Container
	credentials *identity.Credentials
}

func (t transport) ReadRanges(ctx context.Context, name, address string, ranges []shuffle.Range, receive func(shuffle.Chunk) error) error {
	node := &heddlev1.NodeRef{Name: name, Address: address}
	request := &heddlev1.ReadFilesRequest{Ranges: make([]*heddlev1.FileRange, len(ranges))}
	var size int64
	for i, r := range ranges {
		request.Ranges[i] = &heddlev1.FileRange{Name: r.File, Offset: r.Offset, Length: r.Length}
		size += r.Length
	}
	pass := func(chunk *heddlev1.FileChunk) error {
		return receive(shuffle.Chunk{Range: int(chunk.GetRange()), Data: chunk.GetData(), Missing: chunk.GetProblem() != ""})
	}
	if size >= minDirect {
		if err := filestream.Read(ctx, t.credentials, node, request, pass); !errors.Is(err, filestream.ErrNoAnswer) {
			return err
		}
	}
	return t.readByGRPC(ctx, node, request, pass)
}

func (t transport) readByGRPC(
	ctx context.Context, node *heddlev1.NodeRef, request *heddlev1.ReadFilesRequest, receive func(*heddlev1.FileChunk) error,
) error {
	client, err := t.container.Node(node)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chunks, err := client.ReadFiles(ctx, request)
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
		if err := receive(chunk); err != nil {
			return err
		}
	}
}
