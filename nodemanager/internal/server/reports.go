package server

import (
	"bytes"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/cluster/reports"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/internal/storage"
)

// PutReport stores a report among the application's logs, so that it expires with them.
func (s *service) PutReport(ctx context.Context, report *heddlev1.Report) (*heddlev1.PutReportResponse, error) {
	caller := rpc.Caller(ctx)
	if !s.Containers.Hosts(caller.Name) {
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
