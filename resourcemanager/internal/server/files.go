package server

import (
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/rpc"
	"github.com/heddle/heddle/internal/units"
	"github.com/heddle/heddle/resourcemanager/internal/clusterstore"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

// requireLead keeps files with the leader, which alone knows which ones to keep.
func (s *Server) requireLead(ctx context.Context) error {
	_, err := replica.Peek(ctx, s.Replica, (*leader.Leader).Term)
	return err
}

func (s clientService) HasFile(ctx context.Context, request *heddlev1.HasFileRequest) (*heddlev1.HasFileResponse, error) {
	if err := leader.CheckDigest(request.GetDigest()); err != nil {
		return nil, err
	}
	if err := s.requireLead(ctx); err != nil {
		return nil, err
	}
	present, err := s.Store.HasFile(ctx, rpc.Caller(ctx).Name, request.GetDigest())
	return &heddlev1.HasFileResponse{Present: present}, storeError(ctx, err)
}

func (s clientService) requireFiles(ctx context.Context, files []*heddlev1.File) error {
	for _, file := range files {
		stored, err := s.HasFile(ctx, &heddlev1.HasFileRequest{Digest: file.GetDigest()})
		if err != nil {
			return err
		}
		if !stored.GetPresent() {
			return status.Errorf(codes.FailedPrecondition, "the file %s is not in the cluster store; upload it first", file.GetName())
		}
	}
	return nil
}

func (s clientService) UploadFile(stream grpc.ClientStreamingServer[heddlev1.UploadFileRequest, heddlev1.UploadFileResponse]) error {
	ctx := stream.Context()
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if err := leader.CheckDigest(first.GetDigest()); err != nil {
		return err
	}
	if err := cmp.Or(s.requireLead(ctx), s.checkFileSize(first.GetSize())); err != nil {
		return err
	}
	if err := stream.SendHeader(metadata.MD{}); err != nil {
		return err
	}
	received := int64(len(first.GetData()))
	err = s.Store.PutFile(ctx, rpc.Caller(ctx).Name, first.GetDigest(), func(w io.Writer) error {
		if _, err := w.Write(first.GetData()); err != nil {
			return err
		}
		return rpc.ReceiveChunks(w, func() (*heddlev1.UploadFileRequest, error) {
			next, err := stream.Recv()
			received += int64(len(next.GetData()))
			return next, cmp.Or(s.checkFileSize(received), err)
		})
	})
	if err != nil {
		return cmp.Or(s.checkFileSize(received), storeError(ctx, err))
	}
	return stream.SendAndClose(new(heddlev1.UploadFileResponse))
}

func (s *Server) checkFileSize(size int64) error {
	if units.Bytes(size) > s.MaxFileSize {
		return status.Errorf(codes.ResourceExhausted, "the file is larger than the cluster's maxFileSize of %s", s.MaxFileSize)
	}
	return nil
}

// storeError is final, so that a user hears of a full or missing store instead
// of waiting on it.
func storeError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	case errors.Is(err, clusterstore.ErrWrongDigest):
		return status.Error(codes.InvalidArgument, err.Error())
	default:
		return status.Errorf(codes.Internal, "the cluster store failed: %v", err)
	}
}
