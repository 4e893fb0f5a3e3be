package server

import (
	"context"

	"github.com/heddle/heddle/api/heddlev1"
)

var unimplemented heddlev1.UnimplementedClientServiceServer

func (clientService) ListQueues(ctx context.Context, request *heddlev1.ListQueuesRequest) (*heddlev1.ListQueuesResponse, error) {
	return unimplemented.ListQueues(ctx, request)
}

func (clientService) ApplyQueues(ctx context.Context, request *heddlev1.ApplyQueuesRequest) (*heddlev1.ApplyQueuesResponse, error) {
	return unimplemented.ApplyQueues(ctx, request)
}

func (clientService) UpdateApplication(ctx context.Context, request *heddlev1.UpdateApplicationRequest) (*heddlev1.Application, error) {
	return unimplemented.UpdateApplication(ctx, request)
}

func (clientService) UpdateNode(ctx context.Context, request *heddlev1.UpdateNodeRequest) (*heddlev1.Node, error) {
	return unimplemented.UpdateNode(ctx, request)
}
