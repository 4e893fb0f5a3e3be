package server

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
)

func (s clientService) GetReport(ctx context.Context, request *heddlev1.GetReportRequest) (*heddlev1.Report, error) {
	if err := s.requireOwner(ctx, request.GetApplicationId()); err != nil {
		return nil, err
	}
	app, err := s.GetApplication(ctx, failover.ByID(request.GetApplicationId()))
	if err != nil {
		return nil, err
	}
	report, err := s.Store.Report(ctx, app.GetId(), request.GetMasterAttempt())
	if err == nil && report == nil {
		return nil, status.Errorf(codes.NotFound, "%s has no such report", app.GetId())
	}
	return report, storeError(ctx, err)
}
