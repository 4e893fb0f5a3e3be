package api

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"google.golang.org/grpc"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

type uploadStream = grpc.ClientStreamingClient[heddlev1.UploadFileRequest, heddlev1.UploadFileResponse]

// Upload puts content in the cluster store, unless it is there already, so that
// a launch can name file. It sets the file's size, and its digest if that is empty.
func (c *Client) Upload(ctx context.Context, file *heddlev1.File, content *io.SectionReader) error {
	file.Size = content.Size()
	fromStart := func() io.Reader { return io.NewSectionReader(content, 0, content.Size()) }
	if file.GetDigest() == "" {
		hash := sha256.New()
		if _, err := io.Copy(hash, fromStart()); err != nil {
			return fmt.Errorf("upload %s: %w", file.GetName(), err)
		}
		file.Digest = hex.EncodeToString(hash.Sum(nil))
	}
	for {
		err := c.uploadIfAbsent(ctx, file, fromStart())
		if err == nil {
			return nil
		}
		if !failover.Retryable(err) || ctx.Err() != nil {
			return fmt.Errorf("upload %s: %w", file.GetName(), plain(err))
		}
	}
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
