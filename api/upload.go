package api

import (
	"context"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/peer"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/hashcopy"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/cluster/uploadstream"
)

type uploadStream = grpc.ClientStreamingClient[heddlev1.UploadFileRequest, heddlev1.UploadFileResponse]

// Upload puts content in the cluster store, unless it is there already, so that
// a launch can name file. It sets the file's size, and its digest if that is empty.
func (c *Client) Upload(ctx context.Context, file *heddlev1.File, content *io.SectionReader) error {
	file.Size = content.Size()
	if file.GetDigest() == "" {
		_, digest, err := hashcopy.Copy(io.Discard, fromStart(content))
		if err != nil {
			return fmt.Errorf("upload %s: %w", file.GetName(), err)
		}
		file.Digest = digest
	}
	// A direct call cannot name a user to act for.
	if file.GetSize() >= uploadstream.WorthwhileSize && c.credentials.ActFor == "" && c.uploadDirectly(ctx, file, fromStart(content)) == nil {
		return nil
	}
	for {
		err := c.uploadIfAbsent(ctx, file, fromStart(content))
		if err == nil {
			return nil
		}
		if !failover.Retryable(err) || ctx.Err() != nil {
			return fmt.Errorf("upload %s: %w", file.GetName(), plain(err))
		}
	}
}

func fromStart(content *io.SectionReader) io.Reader {
	return io.NewSectionReader(content, 0, content.Size())
}

// uploadDirectly is the fast way, which gives no reason for a failure.
func (c *Client) uploadDirectly(ctx context.Context, file *heddlev1.File, content io.Reader) error {
	// This is nil if the leader has the file.
	leader, err := failover.Call(ctx, c.leader, func(ctx context.Context, conn grpc.ClientConnInterface) (*peer.Peer, error) {
		leader := new(peer.Peer)
		stored, err := heddlev1.NewClientServiceClient(conn).HasFile(ctx, &heddlev1.HasFileRequest{Digest: file.GetDigest()}, grpc.Peer(leader))
		if stored.GetPresent() {
			return nil, nil
		}
		return leader, err
	})
	if err != nil || leader == nil {
		return err
	}
	return uploadstream.Send(ctx, c.credentials, leader, file, content)
}

func (c *Client) uploadIfAbsent(ctx context.Context, file *heddlev1.File, content io.Reader) error {
	stored, err := c.service.HasFile(ctx, &heddlev1.HasFileRequest{Digest: file.GetDigest()})
	if err != nil || stored.GetPresent() {
		return err
	}
	stream, closeStream, err := failover.Open(ctx, c.leader, 0,
		func(ctx context.Context, conn grpc.ClientConnInterface) (uploadStream, error) {
			return offerUpload(ctx, conn, file)
		})
	defer closeStream()
	if err != nil || stream == nil {
		return err
	}
	err = rpc.SendChunks(content, func(chunk []byte) error {
		return stream.Send(&heddlev1.UploadFileRequest{Data: chunk})
	})
	// After io.EOF the cause comes from the receiving side.
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	_, err = stream.CloseAndRecv()
	return err
}

// offerUpload returns a stream that the leader has accepted, or none if the
// leader needs no content.
func offerUpload(ctx context.Context, conn grpc.ClientConnInterface, file *heddlev1.File) (uploadStream, error) {
	stream, err := heddlev1.NewClientServiceClient(conn).UploadFile(ctx)
	if err != nil {
		return nil, err
	}
	if err := stream.Send(&heddlev1.UploadFileRequest{Digest: file.GetDigest(), Size: file.GetSize()}); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if header, err := stream.Header(); err == nil && header != nil {
		return stream, nil
	}
	_, err = stream.CloseAndRecv()
	return nil, err
}
