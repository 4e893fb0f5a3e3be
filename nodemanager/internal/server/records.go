package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/clip"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/reports"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/storage"
)

const (
	maxRecordName = 200
	maxRecordSize = units.GiB
	recordLetters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789.-_"
)

// isRecordName refuses a leading dot, which the stores keep for unfinished files.
func isRecordName(name string) bool {
	return name != "" && name[0] != '.' && len(name) <= maxRecordName && strings.Trim(name, recordLetters) == ""
}

func (s *service) recordPath(ctx context.Context, name string) (storage.Path, error) {
	if !isRecordName(name) {
		return storage.Path{}, status.Errorf(codes.InvalidArgument,
			"%.200q cannot name a record: use up to %d letters, digits, dots, dashes and underscores, with no dot first", name, maxRecordName)
	}
	return s.Records.Join(rpc.Caller(ctx).Name, name), nil
}

func (s *service) PutRecord(stream grpc.ClientStreamingServer[heddlev1.PutRecordRequest, heddlev1.PutRecordResponse]) error {
	ctx := stream.Context()
	message, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	path, err := s.recordPath(ctx, message.GetName())
	if err != nil {
		return err
	}
	// A record written after its application's end would never be removed.
	if application := rpc.Caller(ctx).Name; !s.Containers.Hosts(application) {
		return status.Errorf(codes.Aborted, "%s does not run on node %s", application, s.Credentials.Name)
	}
	record, err := s.createRecord(ctx, path)
	if err != nil {
		return storeError(ctx, err)
	}
	defer record.Abort()
	for size := units.Bytes(0); !errors.Is(err, io.EOF); message, err = stream.Recv() {
		if err != nil {
			return err
		}
		size += units.Bytes(len(message.GetData()))
		if size > maxRecordSize {
			return status.Errorf(codes.ResourceExhausted, "a record can hold at most %s", maxRecordSize)
		}
		if _, err := record.Write(message.GetData()); err != nil {
			return storeError(ctx, err)
		}
	}
	if err := record.Close(); err != nil {
		return storeError(ctx, err)
	}
	return stream.SendAndClose(&heddlev1.PutRecordResponse{})
}

func (s *service) createRecord(ctx context.Context, path storage.Path) (storage.Writer, error) {
	record, err := s.Store.Create(ctx, path)
	if !errors.Is(err, fs.ErrNotExist) {
		return record, err
	}
	if err := storage.MkdirAll(ctx, s.Store, path.Dir()); err != nil {
		return nil, err
	}
	return s.Store.Create(ctx, path)
}

func (s *service) GetRecord(request *heddlev1.GetRecordRequest, stream grpc.ServerStreamingServer[heddlev1.GetRecordResponse]) error {
	ctx := stream.Context()
	path, err := s.recordPath(ctx, request.GetName())
	if err != nil {
		return err
	}
	record, err := s.Store.Open(ctx, path, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return status.Errorf(codes.NotFound, "there is no record %s", request.GetName())
	}
	if err != nil {
		return storeError(ctx, err)
	}
	defer record.Close()
	return storeError(ctx, rpc.SendChunks(record, func(chunk []byte) error {
		return stream.Send(&heddlev1.GetRecordResponse{Data: chunk})
	}))
}

func (s *service) ListRecords(ctx context.Context, _ *heddlev1.ListRecordsRequest) (*heddlev1.ListRecordsResponse, error) {
	entries, err := storage.ListIfExists(ctx, s.Store, s.Records.Join(rpc.Caller(ctx).Name))
	if err != nil {
		return nil, storeError(ctx, err)
	}
	listing := &heddlev1.ListRecordsResponse{}
	for _, entry := range entries {
		if isRecordName(entry.Path.Base()) {
			listing.Names = append(listing.Names, entry.Path.Base())
		}
	}
	return listing, nil
}

// storeError is UNAVAILABLE, which callers retry without end, only if the call
// was cut off, as by the node's restart.
func storeError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return status.Error(codes.Unavailable, "the call was cut off")
	default:
		return status.Error(codes.Internal, clip.Text("the cluster store failed: "+err.Error(), maxProblem))
	}
}

// PutReport stores a report among the application's logs, so that it expires with them.
func (s *service) PutReport(ctx context.Context, report *heddlev1.Report) (*heddlev1.PutReportResponse, error) {
	caller := rpc.Caller(ctx)
	// A master that cleans up after a failure sends its last report when the application has already ended.
	if !s.Containers.Runs(caller.Name) {
		return nil, status.Errorf(codes.Aborted, "%s does not run on node %s", caller.Name, s.Credentials.Name)
	}
	report.Format, report.MasterAttempt = reports.Format, caller.Attempt
	data, err := reports.Marshal(report)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	if units.Bytes(len(data)) > reports.MaxSize {
		return nil, status.Errorf(codes.ResourceExhausted, "a report can hold at most %s", reports.MaxSize)
	}
	dir := s.Logs.Join(caller.Name)
	if err = storage.MkdirAll(ctx, s.Store, dir); err == nil {
		err = storage.WriteFrom(ctx, s.Store, dir.Join(reports.FileName(caller.Attempt)), bytes.NewReader(data))
	}
	return &heddlev1.PutReportResponse{}, storeError(ctx, err)
}
