package server

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/failover"
	"github.com/heddle/heddle/internal/cluster/rpc"
	"github.com/heddle/heddle/resourcemanager/internal/history"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/listing"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

// The calls here look in memory before the history. Applications move from the one
// to the other, so none can slip between.

func isNotFound(err error) bool { return status.Code(err) == codes.NotFound }

func (s clientService) GetApplication(ctx context.Context, request *heddlev1.GetApplicationRequest) (*heddlev1.Application, error) {
	type known struct {
		app       *heddlev1.Application
		forgotten bool
		queues    []*heddlev1.QueueSpec
	}
	caller := rpc.Caller(ctx)
	found, err := replica.Read(ctx, s.Replica, func(l *leader.Leader) (known, error) {
		app, err := l.Application(caller.Name, request)
		return known{app, err != nil || l.State().ByID(app.GetId()).OnlyHoldsKey, l.State().Queues()}, err
	})
	if id := cmp.Or(found.app.GetId(), request.GetId()); found.forgotten && id != "" {
		if whole, historyErr := s.archivedStatus(ctx, id); historyErr == nil || found.app == nil {
			found.app, err = whole, historyErr
		}
	}
	return s.shownTo(caller, found.queues, found.app), err
}

func (s clientService) KillApplication(ctx context.Context, request *heddlev1.KillApplicationRequest) (*heddlev1.Application, error) {
	app, err := replica.Call(ctx, s.Replica, func(l *leader.Leader, reply func(*heddlev1.Application, error)) {
		l.Kill(rpc.Caller(ctx).Name, request.GetId(), reply)
	})
	if !isNotFound(err) {
		return app, err
	}
	app, err = s.archivedStatus(ctx, request.GetId())
	if app.GetState() == heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED {
		return nil, status.Errorf(codes.FailedPrecondition, "%s has already succeeded", app.GetId())
	}
	return app, err
}

func (s clientService) ListApplications(
	ctx context.Context, request *heddlev1.ListApplicationsRequest,
) (*heddlev1.ListApplicationsResponse, error) {
	query, err := listing.Parse(request)
	if err != nil {
		return nil, err
	}
	var queues []*heddlev1.QueueSpec
	var h *history.History
	page, err := replica.Read(ctx, s.Replica, func(l *leader.Leader) (listing.Page, error) {
		queues, h = l.State().Queues(), s.historyOf(l)
		return l.Applications(query), nil
	})
	if err != nil {
		return nil, err
	}
	if request.GetIncludeHistory() && slices.ContainsFunc(endStates, query.Filter.MatchesState) {
		older, err := h.List(ctx, query)
		if err != nil {
			return nil, storeError(ctx, err)
		}
		page = listing.Merge(query, page, older)
	}
	response, caller := page.Response(), rpc.Caller(ctx)
	for i, app := range response.Applications {
		response.Applications[i] = s.shownTo(caller, queues, app)
	}
	return response, nil
}

var endStates = []heddlev1.ApplicationState{
	heddlev1.ApplicationState_APPLICATION_STATE_SUCCEEDED,
	heddlev1.ApplicationState_APPLICATION_STATE_FAILED, heddlev1.ApplicationState_APPLICATION_STATE_KILLED,
}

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
