package server

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/resourcemanager/internal/leader"
	"github.com/heddle/heddle/resourcemanager/internal/policy"
	"github.com/heddle/heddle/resourcemanager/internal/replica"
)

func (s clientService) ListQueues(ctx context.Context, _ *heddlev1.ListQueuesRequest) (*heddlev1.ListQueuesResponse, error) {
	return replica.Read(ctx, s.Replica, func(l *leader.Leader) (*heddlev1.ListQueuesResponse, error) {
		return l.Queues(), nil
	})
}

func (s clientService) ApplyQueues(ctx context.Context, request *heddlev1.ApplyQueuesRequest) (*heddlev1.ApplyQueuesResponse, error) {
	if err := policy.CheckQueues(request.GetQueues()); err != nil {
		return nil, err
	}
	return replica.Change(ctx, s.Replica, (*leader.Leader).ApplyQueues, request)
}

func (s clientService) UpdateApplication(ctx context.Context, request *heddlev1.UpdateApplicationRequest) (*heddlev1.Application, error) {
	app, err := replica.Change(ctx, s.Replica, (*leader.Leader).UpdateApplication, request)
	if isNotFound(err) {
		if _, err := s.archived(ctx, request.GetId()); err == nil {
			return nil, status.Errorf(codes.FailedPrecondition, "%s has ended", request.GetId())
		}
	}
	return app, err
}

func (s clientService) UpdateNode(ctx context.Context, request *heddlev1.UpdateNodeRequest) (*heddlev1.Node, error) {
	return replica.Change(ctx, s.Replica, (*leader.Leader).UpdateNode, request)
}

func (s clientService) GetNode(ctx context.Context, request *heddlev1.GetNodeRequest) (*heddlev1.GetNodeResponse, error) {
	return replica.Ask(ctx, s.Replica, (*leader.Leader).Node, request.GetName())
}

func (s clientService) RemoveNode(ctx context.Context, request *heddlev1.RemoveNodeRequest) (*heddlev1.RemoveNodeResponse, error) {
	return replica.Change(ctx, s.Replica, (*leader.Leader).RemoveNode, request)
}
